#include <spadix/grad/passes/summations.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/scalings.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {
namespace {

using namespace term;

Term sum_in(bool extended, const Term& x, Axes axes) {
  return extended ? extended_sum(x, axes) : sum(x, axes);
}

bool is_scalar(const Term& x) { return is_one_number(unbroadcast(x)); }

/// Whether `x` is factored if and only if some of its inputs are.
bool inherits(const Term& x) {
  constexpr Codes linear =
      codes(Code::transpose, Code::stop_gradient, Code::cast, Code::repeat, Code::member_sum);
  if (!x->is(Code::pointwise)) return (codes(x->op->code) & linear) != 0;
  const Kind kind = rule_of(*x).kind;
  return kind == Kind::additive ||
         (kind != Kind::other && (is_scalar(x->inputs[0]) || is_scalar(x->inputs[1])));
}

Term densify_step(const Support& support, const Term& values, Axes axes, bool extended) {
  if (!extended) return sum_entries(support, values, axes);
  if ((axes.rows || support.rows() == 1) && (axes.cols || support.cols() == 1))
    return extended_sum(values, {true, true});
  if (axes.rows) return transpose(densify_step(support.flipped(), values, {false, true}, true));
  return term::extended_product(support, values, constant(1, values->scalar, support.cols(), 1));
}

Term broadcast_step(const Term& x, Axes axes, bool extended) {
  if (x->size() == 0) return nullptr;  // a constant would cut the path to the input
  const Term& least = x->inputs[0];
  const double copies = (axes.rows && least->rows == 1 ? static_cast<double>(x->rows) : 1) *
                        (axes.cols && least->cols == 1 ? static_cast<double>(x->cols) : 1);
  const Term once = sum_in(extended, least, axes);
  const Term all =
      extended ? term::extended(Arithmetic::multiply, once,
                                constant(copies, ScalarType::float64, once->rows, once->cols))
               : scale(once, copies);
  return broadcast(all, axes.rows ? 1 : x->rows, axes.cols ? 1 : x->cols);
}

Term member_sum_step(const Term& batch, Axes axes, bool extended) {
  const Term each = sum_in(extended, batch, axes);
  if (!extended) return member_sum(each, batch->members);
  // Only views may move extended numbers.
  const Term rows = exchange(axes.rows ? each : transpose(each));
  const Term all = extended_sum(rows, {true, false});
  return axes.rows ? all : transpose(all);
}

Term gemm_step(const Term& x, Axes axes, bool extended) {
  const Term a = sum_in(extended, x->inputs[0], {axes.rows, false});
  const Term b = sum_in(extended, x->inputs[1], {false, axes.cols});
  return extended ? term::extended_product({}, a, b) : gemm(a, b);
}

/// Only the dense factor is summed first: a zero sum of no entries would not ignore infinities.
Term spmm_step(const Term& x, Axes axes, bool extended) {
  const Support support = x->op->support();
  const Term column = sum_in(extended, x->inputs[1], {false, true});
  return sum_in(extended,
                extended ? term::extended_product(support, x->inputs[0], column)
                         : spmm(support, x->inputs[0], column),
                axes);
}

}  // namespace

Summations::Summations(const Setting& setting, bool keeps_derivatives)
    : setting_(setting), keeps_derivatives_(keeps_derivatives) {}

bool Summations::is_factored(const Term& x) {
  const auto known = [&](const Term& y) -> std::optional<bool> {
    if (y->is(Code::densify)) return true;
    if (y->is(Code::gemm) || y->is(Code::spmm))
      return y->size() > y->inputs[0]->size() + y->inputs[1]->size();
    if (!y->contains(codes(Code::densify, Code::gemm, Code::spmm)) || !inherits(y)) return false;
    const auto found = factored_.find(y);
    return found != factored_.end() ? std::optional(found->second) : std::nullopt;
  };
  for (Terms pending{x}; !known(x);) {
    const Term y = pending.back();
    const Term& a = y->inputs.front();
    const Term& b = y->inputs.back();
    if (!known(a) || !known(b)) {
      pending.push_back(known(a) ? b : a);
      continue;
    }
    bool factored = *known(a);
    if (y->is(Code::pointwise) && rule_of(*y).kind == Kind::additive) {
      // Beside an operand that is there whole, the result as written costs no more.
      const auto is_implied = [&](const Term& z) {
        return *known(z) || unrepeated(z)->is(Code::broadcast);
      };
      factored = (*known(a) || *known(b)) && is_implied(a) && is_implied(b);
    } else if (y->is(Code::pointwise)) {
      factored = (*known(a) && !*known(b) && is_scalar(b)) ||
                 (rule_of(*y).kind == Kind::product && *known(b) && !*known(a) && is_scalar(a));
    }
    factored_[y] = factored;
    pending.pop_back();
  }
  return *known(x);
}

Term Summations::pointwise_step(const Term& x, Axes axes, bool extended) {
  const Rule& rule = rule_of(*x);
  const std::size_t linear = is_factored(x->inputs[0]) ? 0 : 1;
  Terms inputs;
  for (const Term& input : x->inputs) {
    const bool is_factor = rule.kind != Kind::additive && inputs.size() != linear;
    inputs.push_back(
        is_factor ? broadcast(unbroadcast(input), axes.rows ? 1 : x->rows, axes.cols ? 1 : x->cols)
                  : sum_in(extended, input, axes));
  }
  if (!extended) return apply(rule, inputs);
  for (const auto& [kernel, arithmetic] : {std::pair(&pointwise::add, Arithmetic::add),
                                           {&pointwise::subtract, Arithmetic::subtract},
                                           {&pointwise::multiply, Arithmetic::multiply},
                                           {&pointwise::divide, Arithmetic::divide}}) {
    if (kernel == &rule.kernel) return term::extended(arithmetic, inputs[0], inputs[1]);
  }
  // The other ops are their first operand times a function of the second.
  return term::extended(Arithmetic::multiply_if_both, inputs[0],
                        apply(rule, {filled_like(inputs[1], 1), inputs[1]}));
}

Term Summations::step(const Term& x, Axes axes, bool extended) {
  switch (x->op->code) {
    case Code::transpose:
      return transpose(sum_in(extended, x->inputs[0], {axes.cols, axes.rows}));
    case Code::stop_gradient:
      return stop_gradient(sum_in(extended, x->inputs[0], axes));
    case Code::repeat:
      return sum_in(extended, x->inputs[0], axes);
    case Code::member_sum:
      return member_sum_step(x->inputs[0], axes, extended);
    case Code::cast:
      return extended ? extended_sum(x->inputs[0], axes)
                      : converted(sum(x->inputs[0], axes), x->scalar);
    case Code::broadcast:
      return broadcast_step(x, axes, extended);
    case Code::densify:
      return densify_step(x->op->support(), x->inputs[0], axes, extended);
    case Code::pointwise:
      return pointwise_step(x, axes, extended);
    case Code::gemm:
      return gemm_step(x, axes, extended);
    case Code::spmm:
      return spmm_step(x, axes, extended);
    default:
      return nullptr;
  }
}

bool Summations::is_small(const Term& x) const {
  const auto fits = [&](const Term& y) { return !is_worth_avoiding(setting_, *y); };
  return fits(x) && std::all_of(x->inputs.begin(), x->inputs.end(), fits);
}

bool Summations::always_needs_whole(const Term& sum) const {
  const Term& x = sum->inputs[0];
  return x->is(Code::pointwise) && is_small(x);
}

Term Summations::without_whole(const Term& sum, bool input_is_needed_anyway) {
  if (always_needs_whole(sum)) return nullptr;

  const Term& x = sum->inputs[0];
  const Axes axes{sum->rows != x->rows, sum->cols != x->cols};
  const bool extended = sum->scalar == ScalarType::extended;
  if (x->is(Code::pointwise) || x->is(Code::cast)) {
    if (!is_factored(x)) return nullptr;
  } else if (x->is(Code::gemm) || x->is(Code::spmm)) {
    const Term& dense = x->inputs[1];
    if (x->is(Code::spmm) && (!axes.cols || (x->rows < dense->rows && !is_factored(dense))))
      return nullptr;
  } else {
    return step(x, axes, extended);  // these add up the same terms as before
  }
  // An expanded sum is of elements that were never rounded, so it could disagree with the whole.
  if (is_small(x) || input_is_needed_anyway) return nullptr;
  Term precise = step(x, axes, true);
  if (extended) return precise;
  precise = rounded(precise, x->scalar);
  return keeps_derivatives_ ? surrogate(precise, step(x, axes, false)) : precise;
}

}  // namespace spadix::detail
