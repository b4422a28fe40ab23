#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/passes/factor.hpp>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/passes/simplify.hpp>

namespace spadix::detail {

Terms simplified(const Setting& setting, const Terms& graph) {
  return simplify(setting, factor(setting, graph));
}

Terms differentiated(const Setting& setting, Terms graph, bool* was_factored) {
  while (contain(graph, codes(Code::pullback))) {
    const Terms factored = factor(setting, graph);
    if (was_factored != nullptr && factored != graph) *was_factored = true;
    graph = differentiate(setting.ctx, simplify(setting, factored));
  }
  return graph;
}

}  // namespace spadix::detail
