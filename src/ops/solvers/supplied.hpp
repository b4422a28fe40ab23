// Judging the answers of a solver that does not judge them itself.
#pragma once

#include <functional>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {

template <class... Parts>
[[noreturn]] void fail_solve(const char* op, const Parts&... parts) {
  throw SolveFailure(join("spadix::", op, ": ", parts...));
}

/// Sets x, which is contiguous and starts at 0, to the solution for the contiguous b.
using SuppliedSolve = std::function<void(const Array& b, const Array& x)>;

/// One column of a solution, with its residual.
struct Answer {
  Offset column;
  Array b;
  Array x;
  Array r;
  double relative_residual;
  /// For a message: empty, or a sentence that starts with "; ".
  std::string remark;
};

/// Hands each column of the contiguous x to `check`, which may throw, and then to the Verdict. For
/// those in doubt, `solve` is called once if it is set, and x may take its correction. Throws
/// SolveFailure, which names `solver`. Returns the largest relative residual.
double judge(const char* op, const char* solver, const LinearSystem& system,
             const SuppliedSolve& solve, const std::function<void(const Answer&)>& check,
             const Array& b, const Array& x);

/// x = A^-1 b by the application's solver. Throws SolveFailure, and leaves x as it was, unless each
/// column has |b - A x| <= tolerance |b| and passes the Verdict.
void solve_and_judge(const char* op, const LinearSystem& system, const SuppliedSolve& solve,
                     double tolerance, const Array& b, const Array& x);

using SolverCallback =
    std::function<void(const Context&, const Operand&, bool, const Array&, const Array&)>;

/// Calls the application's solver for one matrix, which is `in_row_order`. If that is complex, b
/// and x are in real form and `transposed` asks for A^-H, but the solver gets complex arrays and is
/// asked for A^-T.
void call_solver(const Context& ctx, const SolverCallback& callback, const Operand& rows,
                 bool transposed, const Array& b, const Array& x);

/// Both together, for a sparse matrix in any order, which may be transposed.
void hand_over(const Context& ctx, const char* op, const SolverCallback& callback, double tolerance,
               Operand a, const Array& b, const Array& x);

/// Zeros of the shape and type of b, in scratch memory.
Array zeros_like(const Context& ctx, const Array& b);

}  // namespace spadix::detail
