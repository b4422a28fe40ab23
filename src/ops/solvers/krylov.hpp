#pragma once

#include <spadix/ops/solvers/preconditioner.hpp>

namespace spadix::detail {

/// An iterative solver for one system. The constructor sets it up, and `solve` applies it. Both
/// throw SolveFailure, with `op` in front of the message.
class KrylovSolver {
 public:
  /// The space and the operator must outlive it. The preconditioner is made from `approximation`.
  KrylovSolver(const char* op, const VectorSpace& space, const LinearOperator& a,
               const Operand& approximation, const SolveOptions& options);

  /// x = A^-1 b, one column after another. An error leaves x as it was. The adjoints are
  /// db = A^-T dx and dA = -db x^T.
  void solve(const Array& b, const Array& x) const;

 private:
  void solve_column(Offset column, const Array& b, const Array& result) const;

  const char* op_;
  SolveOptions options_;
  LinearSystem system_;
  ApproximateInverse preconditioner_;
};

/// Throws Error for an option out of range.
void check_solve_options(const char* op, const SolveOptions& options);

}  // namespace spadix::detail
