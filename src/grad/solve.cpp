#include <cmath>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/rules/solves.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/supplied.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix {

using namespace detail;

Expr solve_triangular(const Expr& a, const Expr& b, Triangle triangle, Diagonal diagonal) {
  const char* op = "solve_triangular";
  const bool lower = triangle == Triangle::lower;
  const auto inverse = [=](const Context& ctx, const SolveCall& call, const Array& x) {
    const bool is_adjoint = call.is_adjoint;
    const Operand matrix = in_row_order(ctx, call.a);
    if (diagonal == Diagonal::stored) {
      if (const Offset row = first_bad_pivot(ctx, matrix); row < matrix.rows()) {
        fail(op, "zero pivot: the diagonal entry of row ", row, " is absent, zero or NaN");
      }
    }
    const Array result = scratch_array(ctx, "spadix::solve::solution", x.type, x.rows, x.cols);
    solve_triangle(ctx, matrix, lower != is_adjoint ? Triangle::lower : Triangle::upper, diagonal,
                   call.b, result);
    if (!std::isfinite(largest_magnitude(ctx, result)))
      fail(op, is_adjoint ? "the adjoint solution" : "the solution", " holds NaN or infinity");
    copy(ctx, result, x);
  };
  const auto used = [=](const Context& ctx, const Support& all) {
    const Offset gap = diagonal == Diagonal::unit ? 1 : 0;
    return lower ? band_of(ctx, all, -max_extent, -gap) : band_of(ctx, all, gap, max_extent);
  };
  return solve_expr(op, a, b, nullptr, [=] { return SolveMethod{inverse, {}, nullptr, used}; });
}

Expr solve(const Expr& a, const Expr& b) { return solve_as(a, b, Automatic{}, nullptr); }

Expr solve(const Expr& a, const Expr& b, const SolveOptions& options) {
  return solve_as(a, b, options, nullptr);
}

Expr detail::solve_as(const Expr& a, const Expr& b, const SolveRequest& request,
                      const Expr* guess) {
  check_request("solve", request);
  const auto inverse = [request](const Context& ctx, const SolveCall& call, const Array& x) {
    SetUpSlot& slot = *call.slot;
    if (!slot.set_up) {
      slot.set_up = std::make_shared<PreparedSolver>(
          ctx, call.op(), Operand{call.a.support.structure, call.a.values}, request,
          PreparedSolver::Use{slot.columns, slot.outlives_call});
    }
    static_cast<const PreparedSolver*>(slot.set_up.get())
        ->solve(ctx, call.op(), request, call.a.support.transposed, call.b, call.guess, x);
  };
  SetUpKey key = key_of(request.options);
  key.push_back(static_cast<std::uint64_t>(request.kind));
  return solve_expr("solve", a, b, guess, [=] {
    return SolveMethod{inverse, key, request.options.report};
  });
}

Expr detail::solve_with(const Expr& a, const Expr& b, ScalarType type, Access access,
                        double tolerance, SolveCallback callback) {
  if (!(tolerance >= 0)) fail("solve", "the solver's tolerance is ", tolerance, ", below 0");
  // All calls use the one object, which may have state.
  const auto shared = std::make_shared<const SolveCallback>(std::move(callback));
  const auto inverse = [=](const Context& ctx, const SolveCall& call, const Array& x) {
    if (type != x.type)
      fail("solve", "the operands hold ", name_of(x.type), " but the solver takes ", name_of(type));
    if (!ctx.can_access(access))
      fail("solve", "the execution space cannot reach the solver's memory space");
    const bool transposed = call.a.support.transposed;
    const Operand rows = in_row_order(ctx, transposed ? call.a.transposed() : call.a);
    const auto supplied = [&](const Array& given, const Array& result) {
      (*shared)(ctx, rows, transposed, given, result);
    };
    const VectorSpace space(ctx, x.type, x.rows);
    const SparseOperator product(ctx, call.a);
    solve_and_judge(call.op(), LinearSystem(space, product), supplied, tolerance, call.b, x);
  };
  return solve_expr("solve", a, b, nullptr, [=] { return SolveMethod{inverse}; });
}

}  // namespace spadix
