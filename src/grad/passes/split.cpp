#include <set>
#include <spadix/grad/passes/split.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {

Terms read_by_backward(const Terms& gradients, const Terms& seeds) {
  const Ordered<Node> graph(gradients);
  Terms sources = seeds;
  std::copy_if(graph.begin(), graph.end(), std::back_inserter(sources),
               [](const Term& x) { return x->is_recomputed; });
  const std::vector<bool> backward = graph.depending_on(sources, [](auto&&...) { return true; });
  Terms saved;
  std::set<Term> seen;
  const auto note = [&](const Terms& terms) {
    for (const Term& x : terms) {
      const Term& base = viewed(x);
      if (!backward[graph.index(x)] && !term::constant_value(base) && seen.insert(base).second) {
        saved.push_back(base);
      }
    }
  };
  for (std::size_t k = 0; k < graph.size(); ++k) {
    if (backward[k]) note(graph[k]->inputs);
  }
  note(gradients);
  return saved;
}

}  // namespace spadix::detail
