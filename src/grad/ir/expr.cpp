#include <spadix/error.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix {
namespace detail {

struct ExprAccess {
  template <class X>
  static auto& formula(X& x) {
    return x.formula_;
  }
};

namespace {

Expr number(const Term& stored) {
  return make_expr("Expr", {0, 1, 1}, {}, [stored](const Setting&, const Values&) {
    return Value{stored, {}};
  });
}

}  // namespace

Expr leaf(const Operand& operand) {
  if (operand.support) return assembled(operand.support, leaf({{}, operand.values, 1}));
  auto kept = std::make_shared<const Operand>(operand);
  const auto formula = make_formula("Expr", operand.shape(), {},
                                    [own = kept.get()](const Setting& setting, const Values&) {
                                      check_operands(setting.ctx, "Expr", {{"an operand", *own}});
                                      return Value{term::input(own->values), {}};
                                    });
  formula->operand = std::move(kept);
  formula->type = operand.values.type;
  formula->data = operand.values.data;
  formula->bytes = operand.values.bytes();
  return expr_of(formula);
}

Expr variable(double value) { return number(term::variable(value)); }

const std::shared_ptr<const Formula>& formula_of(const Expr& x) {
  const auto& formula = ExprAccess::formula(x);
  if (!formula) fail("Expr", "the expression is default-constructed or moved from: assign to it");
  return formula;
}

std::vector<std::shared_ptr<const Formula>> formulas_of(const Exprs& expressions) {
  std::vector<std::shared_ptr<const Formula>> formulas;
  formulas.reserve(expressions.size());
  for (const Expr& x : expressions) formulas.push_back(formula_of(x));
  return formulas;
}

Expr expr_of(std::shared_ptr<const Formula> formula) {
  Expr x;
  ExprAccess::formula(x) = std::move(formula);
  return x;
}

int matrix_axis(const char* op, const Expr& a, int axis) {
  const Shape& shape = shape_of(a);
  if (axis < -shape.rank || axis >= shape.rank) {
    fail(op, "the operand is ", to_string(shape), " and has no axis ", axis);
  }
  return axis < 0 ? axis + 2 : axis + 2 - shape.rank;
}

}  // namespace detail

Expr::Expr(double value) : Expr(detail::number(detail::term::constant(value, 1, 1))) {}

int Expr::rank() const { return detail::shape_of(*this).rank; }

std::int64_t Expr::extent(int axis) const {
  const detail::Shape& shape = detail::shape_of(*this);
  return detail::matrix_axis("extent", *this, axis) == 0 ? shape.rows : shape.cols;
}

}  // namespace spadix
