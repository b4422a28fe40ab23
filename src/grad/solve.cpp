#include <cmath>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/rules/solves.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/supplied.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix {

using namespace detail;

namespace {

const char* solve_name(bool is_adjoint) { return is_adjoint ? "solve_adjoint" : "solve"; }

}  // namespace

Expr solve_triangular(const Expr& a, const Expr& b, Triangle triangle, Diagonal diagonal) {
  const char* op = "solve_triangular";
  const bool lower = triangle == Triangle::lower;
  const auto inverse = [=](const Context& ctx, const Operand& given, bool is_adjoint,
                           const Array& rhs, const Array& x) {
    const Operand matrix = in_row_order(ctx, given);
    if (diagonal == Diagonal::stored) {
      if (const Offset row = first_bad_pivot(ctx, matrix); row < matrix.rows()) {
        fail(op, "zero pivot: the diagonal entry of row ", row, " is absent, zero or NaN");
      }
    }
    const Array result = scratch_array(ctx, "spadix::solve::solution", x.type, x.rows, x.cols);
    solve_triangle(ctx, matrix, lower != is_adjoint ? Triangle::lower : Triangle::upper, diagonal,
                   rhs, result);
    if (!std::isfinite(largest_magnitude(ctx, result)))
      fail(op, is_adjoint ? "the adjoint solution" : "the solution", " holds NaN or infinity");
    copy(ctx, result, x);
  };
  return solve_expr(op, a, b, inverse, [=](const Context& ctx, const Support& all) {
    const Offset gap = diagonal == Diagonal::unit ? 1 : 0;
    return lower ? band_of(ctx, all, -max_extent, -gap) : band_of(ctx, all, gap, max_extent);
  });
}

Expr solve(const Expr& a, const Expr& b, const SolveOptions& options) {
  check_solve_options("solve", options);
  return solve_expr(
      "solve", a, b,
      [options](const Context& ctx, const Operand& matrix, bool is_adjoint, const Array& rhs,
                const Array& x) {
        const Operand rows = in_row_order(ctx, matrix);
        const VectorSpace space(ctx, x.type, x.rows);
        const SparseOperator product(ctx, rows);
        const LinearSystem system(space, product);
        const char* op = solve_name(is_adjoint);
        const auto preconditioner = make_preconditioner(op, system, rows, options);
        KrylovSolver(op, system, *preconditioner, false, options).solve(rhs, std::nullopt, x);
      });
}

Expr detail::solve_with(const Expr& a, const Expr& b, ScalarType type, Access access,
                        double tolerance, SolveCallback callback) {
  if (!(tolerance >= 0)) fail("solve", "the solver's tolerance is ", tolerance, ", below 0");
  return solve_expr(
      "solve", a, b,
      [=, callback = std::move(callback)](const Context& ctx, const Operand& matrix,
                                          bool is_adjoint, const Array& rhs, const Array& x) {
        if (type != x.type)
          fail("solve", "the operands hold ", name_of(x.type), " but the solver takes ",
               name_of(type));
        if (!ctx.can_access(access))
          fail("solve", "the execution space cannot reach the solver's memory space");
        const bool transposed = matrix.support.transposed;
        const Operand rows = in_row_order(ctx, transposed ? matrix.transposed() : matrix);
        const auto supplied = [&](const Array& given, const Array& result) {
          callback(ctx, rows, transposed, given, result);
        };
        solve_and_judge(ctx, solve_name(is_adjoint), matrix, supplied, tolerance, rhs, x);
      });
}

}  // namespace spadix
