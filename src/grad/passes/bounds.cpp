#include <set>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/passes/bounds.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>
#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail {
namespace {

/// Where a node can be other than zero: on `support`, or where one of `inputs` is.
struct Bound {
  Support support;
  Terms inputs;
};

std::optional<Bound> pointwise_bound(const Node& x) {
  const term::Rule& rule = term::rule_of(x);
  if (rule.kind == term::Kind::adjoint || rule.kind == term::Kind::mask)
    return Bound{{}, {x.inputs[0]}};
  const auto a = term::constant_value(x.inputs.front());
  const auto b = term::constant_value(x.inputs.back());
  if (rule.kernel.on_host(a.value_or(0), b.value_or(0)) != 0) return std::nullopt;
  Bound variables;
  if (!a) variables.inputs.push_back(x.inputs.front());
  if (!b) variables.inputs.push_back(x.inputs.back());
  return variables;
}

std::optional<Bound> own_bound(const Context& ctx, const Node& x) {
  switch (x.op->code) {
    case Code::pointwise:
      return pointwise_bound(x);
    case Code::densify:
      return Bound{x.op->support(), {}};
    case Code::spmm:
      return Bound{{enclosing_rows(ctx, x.op->support(), x.cols)}, {}};
    case Code::transpose:
    case Code::stop_gradient:
    case Code::repeat:
    case Code::member_sum:
      return Bound{{}, x.inputs};
    default:
      if (const Support rows = bound_of_product_through_rows(ctx, x)) return Bound{rows, {}};
      return std::nullopt;
  }
}

}  // namespace

Support bound_of(const Setting& setting, const char* op, const Terms& parts) {
  const Term& x = parts[0];
  const Context& ctx = setting.ctx;
  std::vector<Support> supports;
  std::set<std::pair<Term, bool>> seen;
  std::vector<std::pair<Term, bool>> pending;
  for (const Term& own : parts) pending.emplace_back(own, false);
  while (!pending.empty()) {
    const auto [next, flipped] = pending.back();
    pending.pop_back();
    if (!seen.emplace(next, flipped).second || term::constant_value(next) == 0.0) continue;
    const std::optional<Bound> bound = own_bound(ctx, *next);
    if (!bound) return {};
    if (bound->support) supports.push_back(flipped ? bound->support.flipped() : bound->support);
    for (const Term& input : bound->inputs)
      pending.emplace_back(input, flipped != next->is(Code::transpose));
  }
  for (const Support& support : supports)
    setting.guard(op, "a dense array", 1, support.nnz(), static_cast<double>(support.nnz()));
  if (!supports.empty()) return union_of(ctx, supports.data(), supports.size());
  return {setting.patterns->fixed({"empty", {x->rows, x->cols}}, [&] {
    return Structure::coordinates(ctx, x->rows, x->cols, 0, ramp(ctx, 0, 0), ramp(ctx, 0, 0));
  })};
}

}  // namespace spadix::detail
