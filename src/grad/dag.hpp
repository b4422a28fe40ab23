// Walks over graphs whose nodes hold their `inputs` by shared pointer. None of them recurses, so a
// graph's depth is bounded by memory and not by the stack.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

namespace spadix::detail {

/// A number above all that were returned before. It only orders nodes by age.
inline std::int64_t next_serial() {
  static std::atomic<std::int64_t> count = 0;
  return ++count;
}

/// Every node that the roots reach, each once and after its inputs.
template <class Node>
class Ordered {
 public:
  using Pointer = std::shared_ptr<const Node>;

  /// Nodes with a serial up to `oldest` are listed without their inputs.
  explicit Ordered(const std::vector<Pointer>& roots, std::int64_t oldest = 0) {
    std::vector<std::pair<const Pointer*, std::size_t>> path;  // a node and its next input
    for (const Pointer& root : roots) {
      if (!contains(root)) path.emplace_back(&root, 0);
      while (!path.empty()) {
        const Pointer& node = *path.back().first;
        const std::size_t next = path.back().second++;
        if (next == node->inputs.size() || node->serial <= oldest) {
          index_.emplace(node.get(), nodes_.size());
          nodes_.push_back(node);
          path.pop_back();
        } else if (!contains(node->inputs[next])) {
          path.emplace_back(&node->inputs[next], 0);
        }
      }
    }
  }

  std::size_t size() const { return nodes_.size(); }
  const Pointer& operator[](std::size_t index) const { return nodes_[index]; }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }
  bool contains(const Pointer& node) const { return index_.count(node.get()) != 0; }
  std::size_t index(const Pointer& node) const { return index_.at(node.get()); }

  /// For each node, whether it is one of `sources` or is reached from one, along those inputs for
  /// which counts(node, input) holds.
  template <class Counts>
  std::vector<bool> depending_on(const std::vector<Pointer>& sources, const Counts& counts) const {
    std::vector<bool> depends(size());
    for (const Pointer& source : sources) {
      if (contains(source)) depends[index(source)] = true;
    }
    for (std::size_t k = 0; k < size(); ++k) {
      const Node& node = *nodes_[k];
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        if (depends[index(node.inputs[i])] && counts(node, i)) depends[k] = true;
      }
    }
    return depends;
  }

  /// The elements of `by_node` that belong to the given nodes.
  template <class T>
  std::vector<T> select(const std::vector<T>& by_node, const std::vector<Pointer>& nodes) const {
    std::vector<T> selected;
    selected.reserve(nodes.size());
    for (const Pointer& node : nodes) selected.push_back(by_node[index(node)]);
    return selected;
  }

 private:
  std::vector<Pointer> nodes_;
  std::unordered_map<const Node*, std::size_t> index_;
};

/// The nodes in the order in which they were made, but each after its inputs, and a leaf just
/// before its first reader. That takes a time loop one step at a time, forwards and backwards,
/// whatever the order of each op's operands, and so lets go of a step's arrays before the next.
template <class Node>
Ordered<Node> oldest_first(const std::vector<std::shared_ptr<const Node>>& roots) {
  const Ordered<Node> graph(roots);
  std::vector<std::shared_ptr<const Node>> nodes;
  std::copy_if(graph.begin(), graph.end(), std::back_inserter(nodes),
               [](const auto& x) { return !x->inputs.empty(); });
  std::stable_sort(nodes.begin(), nodes.end(),
                   [](const auto& a, const auto& b) { return a->serial < b->serial; });
  nodes.insert(nodes.end(), roots.begin(), roots.end());
  return Ordered<Node>(nodes);
}

/// For a node's destructor: takes over the inputs of each node that is about to go.
template <class Node>
void release(std::vector<std::shared_ptr<const Node>>& inputs) {
  while (!inputs.empty()) {
    const std::shared_ptr<const Node> last = std::move(inputs.back());
    inputs.pop_back();
    if (last.use_count() != 1) continue;
    auto& theirs = const_cast<Node&>(*last).inputs;
    inputs.insert(inputs.end(), std::make_move_iterator(theirs.begin()),
                  std::make_move_iterator(theirs.end()));
    theirs.clear();
  }
}

}  // namespace spadix::detail
