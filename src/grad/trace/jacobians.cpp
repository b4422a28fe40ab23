#include <spadix/error.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/runtime/jacobian_terms.hpp>
#include <spadix/grad/trace/derivatives.hpp>
#include <spadix/grad/trace/jacobians.hpp>

namespace spadix::detail {
namespace {

bool is_vector_or_column(const Shape& shape) {
  return shape.rank == 1 || (shape.rank == 2 && shape.cols == 1);
}

Expr matrix_of_slopes(const char* op, const Expr& y, const Expr& x,
                      decltype(&jacobian_value) find) {
  const Shape shape{2, shape_of(y).rows * shape_of(y).cols, shape_of(x).rows * shape_of(x).cols};
  check_sparse_extents(op, shape.rows, shape.cols);
  const auto formula =
      make_formula(op, shape, {y, x}, [=](const Setting& setting, const Values& in) {
        if (in[1].support)
          fail(op, "the argument is sparse: pass its values(), or to_dense() of it");
        return find(setting, op, dense_term(in[0]), in[1].term);
      });
  formula->differentiated = 2;
  return expr_of(formula);
}

}  // namespace

void check_unknowns(const char* op, const Expr& x) {
  if (!is_vector_or_column(shape_of(x))) {
    fail(op, "the argument is ", to_string(shape_of(x)), " but must be a vector or one column: ",
         "pass reshape(x, {-1}), and reshape it back in the function");
  }
  if (is_complex(x)) {
    fail(op, "the argument is complex: pass its real and imaginary parts as one real vector, and ",
         "join them with make_complex in the function");
  }
}

Expr jacobian_expr(const Expr& y, const Expr& x) {
  const char* op = "jacobian";
  if (shape_of(y).rank != 0 && !is_vector_or_column(shape_of(y))) {
    fail(op, "the result is ", to_string(shape_of(y)), " but must be a vector, one column or a ",
         "scalar: return reshape(y, {-1})");
  }
  if (is_complex(y)) fail(op, "the result is complex: return concat_rows(real(y), imag(y))");
  return matrix_of_slopes(op, y, x, jacobian_value);
}

Expr hessian_expr(const Expr& loss, const Expr& x) {
  const char* op = "hessian";
  return matrix_of_slopes(op, derive_gradient(op, {loss}, {x})[1], x, hessian_value);
}

}  // namespace spadix::detail
