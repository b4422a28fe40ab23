// The expressions that start from the caller's matrices and numbers.
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix {
namespace detail {
namespace {

Expr literal(double value) {
  const auto formula =
      make_formula("Expr", {0, 1, 1}, {}, [value](const Setting& setting, const Values&) {
        return Value{term::constant(value, setting.type, 1, 1), {}};
      });
  formula->literal = value;
  return expr_of(formula);
}

}  // namespace

Expr leaf(const Operand& operand) {
  if (operand.conjugated) return conj_expr(leaf({operand.support, operand.values, operand.rank}));
  if (operand.support)
    return assembled(operand.support, leaf({{}, operand.values, operand.rank == 3 ? 3 : 1}));
  auto kept = std::make_shared<const Operand>(operand);
  const auto formula = make_formula(
      "Expr", operand.shape(), {},
      [own = kept.get()](const Setting& setting, const Values&) {
        check_operands(setting.ctx, "Expr", {{"an operand", *own}});
        const Array& all = own->values;
        if (!is_complex(all.type)) return Value{term::input(all), {}};
        const Term re = term::input(all.part(0));
        return Value{re, {}, nullptr, nullptr, term::input(all.part(1))};
      },
      Linearity::own);
  formula->operand = std::move(kept);
  formula->type = real_type(operand.values.type);
  formula->is_complex = is_complex(operand.values.type);
  formula->data = operand.values.data;
  formula->bytes = operand.values.bytes();
  return expr_of(formula);
}

Expr variable(double value) {
  return make_expr("Expr", {0, 1, 1}, {}, [value](const Setting& setting, const Values&) {
    return Value{term::variable(value, setting.type), {}};
  });
}

}  // namespace detail

Expr::Expr(double value) : Expr(detail::literal(value)) {}

}  // namespace spadix
