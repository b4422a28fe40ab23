#include <spadix/error.hpp>
#include <spadix/grad/ir/formula.hpp>

namespace spadix {
namespace detail {

struct ExprAccess {
  template <class X>
  static auto& formula(X& x) {
    return x.formula_;
  }
};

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

int Expr::rank() const { return detail::shape_of(*this).rank; }

std::int64_t Expr::extent(int axis) const {
  const detail::Shape& shape = detail::shape_of(*this);
  const int own = detail::matrix_axis("extent", *this, axis);
  return own == detail::batch_axis ? shape.members : own == 0 ? shape.rows : shape.cols;
}

}  // namespace spadix
