// Walks over graphs whose nodes hold their `inputs` by shared pointer. None of them recurses, so a
// graph's depth is bounded by memory and not by the stack.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <spadix/grad/ir/address_index.hpp>
#include <utility>
#include <vector>

namespace spadix::detail {

/// A number above all that were returned before.
inline std::int64_t next_tick() {
  static std::atomic<std::int64_t> count = 0;
  return ++count;
}

/// Every node that the roots reach, each once and after its inputs.
template <class Node>
class Ordered {
 public:
  using Pointer = std::shared_ptr<const Node>;

  explicit Ordered(const std::vector<Pointer>& roots)
      : Ordered(roots, [](const Node&) { return false; }) {}

  /// Nodes for which is_boundary(node) holds are listed as leaves.
  template <class IsBoundary>
  Ordered(const std::vector<Pointer>& roots, const IsBoundary& is_boundary) {
    std::vector<std::pair<const Pointer*, std::size_t>> path;  // a node and its next input
    std::vector<std::size_t> found;                            // the inputs so far, along the path
    constexpr std::size_t usual = 120;
    path.reserve(usual / 2);
    found.reserve(usual);
    nodes_.reserve(usual);
    inputs_.reserve(usual);
    first_inputs_.reserve(usual);
    const auto visit = [&](const Pointer& node) {
      const std::size_t number = numbers_.find(node.get());
      number == AddressIndex::none ? void(path.emplace_back(&node, 0)) : found.push_back(number);
    };
    for (const Pointer& root : roots) {
      for (visit(root); !path.empty();) {
        const Pointer& node = *path.back().first;
        const std::size_t next = path.back().second++;
        if (next < node->inputs.size() && (next > 0 || !is_boundary(*node))) {
          visit(node->inputs[next]);
          continue;
        }
        for (std::size_t k = found.size() - next; k < found.size(); ++k)
          inputs_.push_back(found[k]);
        found.resize(found.size() - next);
        found.push_back(numbers_.add(node.get()));
        first_inputs_.push_back(inputs_.size());
        nodes_.push_back(node);
        path.pop_back();
      }
    }
    number_at_.resize(size());
    std::iota(number_at_.begin(), number_at_.end(), 0);
    place_of_ = number_at_;
  }

  /// Puts the nodes in the order of their `age()`, but each after its inputs, and a leaf
  /// just before its first reader. That takes a time loop one step at a time, forwards and
  /// backwards, whatever the order of each op's operands, and so lets go of a step's arrays before
  /// the next.
  void sort_by_age() {
    using Age = decltype(nodes_[0]->age());
    std::vector<std::pair<Age, std::size_t>> starts;
    starts.reserve(size());
    for (std::size_t k = 0; k < size(); ++k) {
      if (arity(k) > 0) starts.emplace_back(nodes_[k]->age(), k);
    }
    if (!std::is_sorted(starts.begin(), starts.end()))
      std::stable_sort(starts.begin(), starts.end());
    for (std::size_t k = 0; k < size(); ++k) {
      if (arity(k) == 0) starts.emplace_back(Age{}, k);
    }

    std::vector<Pointer> sorted;
    sorted.reserve(size());
    std::vector<std::pair<std::size_t, std::size_t>> path;  // a number and its place in inputs_
    const auto visit = [&](std::size_t k) {
      if (nodes_[k]) path.emplace_back(k, first_inputs_[k]);
    };
    for (const auto& [age, start] : starts) {
      for (visit(start); !path.empty();) {
        const std::size_t k = path.back().first;
        if (const std::size_t next = path.back().second++; next < first_inputs_[k + 1]) {
          visit(inputs_[next]);
          continue;
        }
        number_at_[place_of_[k] = sorted.size()] = k;
        sorted.push_back(std::move(nodes_[k]));
        path.pop_back();
      }
    }
    nodes_ = std::move(sorted);
  }

  std::size_t size() const { return nodes_.size(); }
  const Pointer& operator[](std::size_t index) const { return nodes_[index]; }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }
  bool contains(const Pointer& node) const {
    return numbers_.find(node.get()) != AddressIndex::none;
  }
  std::size_t index(const Pointer& node) const { return place_of_.at(numbers_.find(node.get())); }
  /// How many inputs node k has here.
  std::size_t arity(std::size_t k) const {
    return first_inputs_[number_at_[k] + 1] - first_inputs_[number_at_[k]];
  }
  /// The index of the given input of node k, without a search.
  std::size_t input(std::size_t k, std::size_t which) const {
    return place_of_[inputs_[first_inputs_[number_at_[k]] + which]];
  }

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
      for (std::size_t i = 0; i < arity(k); ++i) {
        if (depends[input(k, i)] && counts(node, i)) depends[k] = true;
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
  // A node's number is its index before any sorting.
  AddressIndex numbers_;
  std::vector<std::size_t> number_at_;
  std::vector<std::size_t> place_of_;
  std::vector<std::size_t> first_inputs_ = std::vector<std::size_t>(1);  // by number, into inputs_
  std::vector<std::size_t> inputs_;                                      // as numbers
};

template <class Node>
Ordered<Node> oldest_first(const std::vector<std::shared_ptr<const Node>>& roots) {
  Ordered<Node> graph(roots);
  graph.sort_by_age();
  return graph;
}

/// For a node's destructor: lets go of its inputs, and of theirs if they go too. The nodes wait in
/// a list through their own `next_to_go`, since a destructor must not fail for want of memory.
template <class Node>
void release(std::vector<std::shared_ptr<const Node>>& inputs) noexcept {
  std::shared_ptr<const Node> waiting;
  const auto take = [&](std::vector<std::shared_ptr<const Node>>& nodes) {
    for (; !nodes.empty(); nodes.pop_back()) {
      if (nodes.back().use_count() != 1) continue;
      std::atomic_thread_fence(std::memory_order_acquire);  // after other threads' last reads
      nodes.back()->next_to_go = std::move(waiting);
      waiting = std::move(nodes.back());
    }
  };
  take(inputs);
  while (waiting) {
    const std::shared_ptr<const Node> node = std::move(waiting);
    waiting = std::move(node->next_to_go);
    take(const_cast<Node&>(*node).inputs);
  }
}

}  // namespace spadix::detail
