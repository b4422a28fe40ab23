#include <cmath>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/solves.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/batch_solver.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/supplied.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix {

using namespace detail;

Expr solve_triangular(const Expr& a, const Expr& b, Triangle triangle, Diagonal diagonal) {
  const char* op = "solve_triangular";
  const bool lower = triangle == Triangle::lower;
  const auto inverse = [=](const Context& ctx, const SolveCall& call, const Array& x) {
    const bool is_adjoint = call.is_adjoint;
    Operand given = call.a;
    given.conjugated = is_complex(given.values.type) && given.support.transposed;
    const Operand matrix = in_row_order(ctx, given);
    const Offset n = matrix.rows();
    if (diagonal == Diagonal::stored) {
      if (const Offset row = first_bad_pivot(ctx, matrix); row < x.members * n) {
        fail(op, member_label(row / n, x.members), "zero pivot: the diagonal entry of row ",
             row % n, " is absent, zero or NaN");
      }
    }
    const Array result =
        scratch_array(ctx, "spadix::solve::solution", x.type, x.rows, x.cols, x.members);
    solve_triangle(ctx, matrix, lower != is_adjoint ? Triangle::lower : Triangle::upper, diagonal,
                   call.b, result);
    const auto is_finite = [&](const Array& y) { return std::isfinite(largest_magnitude(ctx, y)); };
    if (!is_finite(result.member(0).reshaped(x.members * x.rows, x.cols))) {
      Offset member = 0;
      while (is_finite(result.member(member))) ++member;
      fail(op, member_label(member, x.members),
           is_adjoint ? "the adjoint solution" : "the solution", " holds NaN or infinity");
    }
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
      slot.set_up = std::make_shared<BatchSolver>(
          ctx, call.op(), Operand{call.a.support.structure, call.a.values}, request,
          PreparedSolver::Use{slot.columns, slot.outlives_call});
    }
    static_cast<const BatchSolver*>(slot.set_up.get())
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
    if (const ScalarType given = call.a.values.type; type != given)
      fail("solve", "the operands hold ", name_of(given), " but the solver takes ", name_of(type));
    if (!ctx.can_access(access))
      fail("solve", "the execution space cannot reach the solver's memory space");
    for (Offset m = 0; m < x.members; ++m) {
      in_member(m, x.members, [&] {
        hand_over(ctx, call.op(), *shared, tolerance, {call.a.support, call.a.values.member(m)},
                  call.b.member(m), x.member(m));
      });
    }
  };
  const Expr matrix = is_complex(type) && is_complex(b) ? as_complex(a) : a;
  return solve_expr("solve", matrix, b, nullptr, [=] { return SolveMethod{inverse}; });
}

}  // namespace spadix
