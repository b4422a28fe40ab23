#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/reuse.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <unordered_map>

namespace spadix::detail {

Terms worth_keeping(const Term& early, const Terms& later, bool has_derivatives) {
  const auto is_kernel = [](const Term& x) {
    return x->op->kind == Op::Kind::kernel && !x->inputs.empty();
  };
  std::unordered_map<const Op*, Term> kernels;
  for (const Term& x : Ordered<Node>(Terms(1, early))) {
    if (is_kernel(x)) kernels.emplace(x->op.get(), x);
  }
  Terms kept;
  for (const Term& x :
       Ordered<Node>(later, [&](const Node& y) { return kernels.count(y.op.get()) > 0; })) {
    if (const auto found = kernels.find(x->op.get()); found != kernels.end())
      kept.push_back(found->second);
  }
  if (!has_derivatives) return kept;
  for (const Term& x :
       Ordered<Node>(Terms(1, early), [](const Node& y) { return y.is(Code::gate); })) {
    if (is_kernel(x) && !x->is(Code::pointwise)) kept.push_back(x);
  }
  return kept;
}

Terms reuse(const Computed& computed, const Terms& roots) {
  if (computed.empty()) return roots;
  return substitute(roots, [&](const Term& x) {
    const auto found = computed.find(x->op);
    return found != computed.end() ? term::input(found->second) : nullptr;
  });
}

}  // namespace spadix::detail
