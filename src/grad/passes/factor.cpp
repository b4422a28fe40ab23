#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/chains.hpp>
#include <spadix/grad/passes/factor.hpp>
#include <spadix/grad/passes/squares.hpp>

namespace spadix::detail {

Terms factor(const Setting& setting, const Terms& roots) {
  if (!setting.options.rewrite) return roots;
  Terms graph = rewrite(roots, codes(Code::rewritten), [](const Term& x) {
    return x->is(Code::rewritten) ? x->inputs[0] : nullptr;
  });
  if (!contain(graph, product_codes)) return graph;
  Uses uses(graph, small_bytes(setting.options));
  if (uses.is_empty()) return graph;

  const Terms reordered = rewrite(graph, product_codes, [&](const Term& x) {
    return is_product(x) ? reassociated(setting, uses, x) : nullptr;
  });
  if (reordered != graph) uses = Uses(reordered, small_bytes(setting.options));
  return rewrite(reordered, codes(Code::gemm),
                 [&](const Term& x) { return without_squares(setting, uses, x); });
}

}  // namespace spadix::detail
