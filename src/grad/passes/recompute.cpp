#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/recompute.hpp>
#include <spadix/grad/rules/gate.hpp>
#include <unordered_map>

namespace spadix::detail {
namespace {

struct Segment {
  std::int64_t id;
  int parent;                        // -1 for none
  std::vector<std::size_t> members;  // with those of the segments inside it, last first
};

/// Each segment comes after its parent. `owners` gets each node's innermost one.
std::vector<Segment> find_segments(const Ordered<Node>& graph, std::vector<int>& owners) {
  std::vector<Segment> segments;
  std::map<std::pair<std::int64_t, int>, int> known;
  for (std::size_t k = graph.size(); k-- > 0;) {
    const int owner = owners[k];
    for (int s = owner; s >= 0; s = segments[s].parent) segments[s].members.push_back(k);
    int of_inputs = owner;
    if (const auto* gate = graph[k]->is(Code::gate) ? op_as<term::Gate>(graph[k]) : nullptr;
        gate != nullptr && gate->is_exit) {
      const auto [found, is_new] =
          known.try_emplace({gate->checkpoint, owner}, static_cast<int>(segments.size()));
      if (is_new) segments.push_back({gate->checkpoint, owner, {}});
      of_inputs = found->second;
    } else if (gate != nullptr && owner >= 0 && segments[owner].id == gate->checkpoint) {
      of_inputs = segments[owner].parent;
    }
    for (std::size_t i = 0; i < graph.arity(k); ++i) owners[graph.input(k, i)] = of_inputs;
  }
  return segments;
}

}  // namespace

std::vector<int> checkpoints_of(const Ordered<Node>& graph) {
  std::vector<int> owners(graph.size(), -1);
  find_segments(graph, owners);
  return owners;
}

Terms with_recomputation(const Ordered<Node>& forward, const Terms& gradients) {
  const auto is_gate = [](const Term& x) { return x->is(Code::gate); };
  if (std::none_of(forward.begin(), forward.end(), is_gate)) return gradients;
  std::vector<int> owners(forward.size(), -1);
  const std::vector<Segment> segments = find_segments(forward, owners);
  if (segments.empty()) return gradients;

  Terms read(forward.begin(), forward.end());  // what the gradients read in each node's place
  for (std::size_t s = 0; s < segments.size(); ++s) {
    std::unordered_map<const Node*, Term> copies;
    const std::vector<std::size_t>& members = segments[s].members;
    for (auto k = members.rbegin(); k != members.rend(); ++k) {
      const Term& node = forward[*k];
      Terms inputs;
      for (std::size_t i = 0; i < forward.arity(*k); ++i) {
        const Term& input = node->inputs[i];
        const auto found = copies.find(input.get());
        inputs.push_back(found != copies.end() ? found->second : read[forward.index(input)]);
      }
      Term copy = node;
      if (node->is(Code::gate)) {
        copy = inputs[0];
      } else if (!term::is_source(node) && inputs.size() == node->inputs.size()) {
        const auto again = copy_on(node, inputs);
        again->is_recomputed = true;
        copy = again;
      }
      copies[node.get()] = copy;
      if (owners[*k] == static_cast<int>(s)) read[*k] = copy;
    }
  }
  return substitute(gradients, [&](const Term& x) {
    return forward.contains(x) ? read[forward.index(x)] : nullptr;
  });
}

}  // namespace spadix::detail
