#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/fuse.hpp>
#include <spadix/grad/rules/products.hpp>
#include <unordered_map>

namespace spadix::detail {
namespace {

bool are_adjoints_of_one_product(const Term& sddmm, const Term& spmm) {
  return sddmm->is(Code::sddmm) && spmm->is(Code::spmm) && (spmm->cols > 1 || sddmm->members > 1) &&
         spmm->op->support() == sddmm->op->support().flipped() &&
         spmm->inputs[1] == sddmm->inputs[0] && viewed(spmm->inputs[0]) != sddmm &&
         common_members(spmm->inputs) == common_members(sddmm->inputs);
}

}  // namespace

Terms fuse(const Terms& roots) {
  if (!contain(roots, codes(Code::sddmm)) || !contain(roots, codes(Code::spmm))) return roots;
  // Only kernels that would run one after the other are joined, so no array lives longer for it.
  std::unordered_map<const Node*, Term> outputs;
  const Ordered<Node> steps = oldest_first(roots);
  const Term* last = nullptr;
  for (const Term& step : steps) {
    if (step->is_view()) continue;
    if (last != nullptr && are_adjoints_of_one_product(*last, step)) {
      const Term both = term::sddmm_and_spmm(*last, step);
      outputs[last->get()] = output_of(both, 0);
      outputs[step.get()] = output_of(both, 1);
    }
    last = &step;
  }
  if (outputs.empty()) return roots;
  return rewrite(roots, codes(Code::sddmm, Code::spmm), [&](const Term& x) {
    const auto found = outputs.find(x.get());
    return found != outputs.end() ? found->second : nullptr;
  });
}

}  // namespace spadix::detail
