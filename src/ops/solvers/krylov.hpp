#pragma once

#include <functional>
#include <spadix/ops/solvers/preconditioner.hpp>

namespace spadix::detail {

/// How far a solve went: the most iterations of a column, and the largest relative residual.
struct Convergence {
  Offset iterations = 0;
  double residual = 0;
  /// What it learnt of the condition number, as a bound from below.
  double condition = 1;
};

/// An iterative solver for one system. It is cheap to make, and throws SolveFailure with `op` in
/// front of the message.
class KrylovSolver {
 public:
  /// The system and the preconditioner must outlive it. With `transposed`, the system's operator is
  /// the transpose of the matrix that the preconditioner was made for.
  KrylovSolver(const char* op, const LinearSystem& system, const Preconditioning& preconditioner,
               bool transposed, const SolveOptions& options);

  /// x = A^-1 b, judged. The columns advance together, in panels. The guess has the shape of x,
  /// and may be x. An error leaves x as it was. The adjoints are db = A^-T dx and dA = -db x^T.
  Convergence solve(const Array& b, const std::optional<Array>& guess, const Array& x) const;

  /// If set, it is asked once an iteration, with the largest relative residual of the unfinished
  /// columns. True ends the solve as `max_iterations` would. Each panel counts from 1.
  std::function<bool(Offset iterations, double residual)> gives_up;
  /// For a caller that checks the answer itself: then only the residual counts.
  bool is_rough = false;

 private:
  struct Panel;
  struct Correction {
    Array d;
    bool has_converged;
  };

  Offset panel_width(Offset columns) const;
  /// Solves the panel's columns, and judges them.
  Convergence solve_panel(Panel& panel) const;
  /// A^-1 r for each r, to a few digits in every row if that takes at most so many iterations.
  std::vector<Correction> rough_solutions(const std::vector<Array>& residuals,
                                          Offset iterations) const;

  const char* op_;
  SolveOptions options_;
  const LinearSystem& system_;
  const Preconditioning& preconditioner_;
  bool transposed_;
};

/// Throws SolveFailure for `cause`, with the method and how far it came.
[[noreturn]] void fail_iteration(const char* op, const std::string& cause, Krylov method,
                                 Offset column = 0, Convergence reached = {0, 1},
                                 const std::string& remark = "");

/// The options' own, or the default for that scalar type.
double tolerance_in(const SolveOptions& options, ScalarType type);

/// Throws Error for an option out of range.
void check_solve_options(const char* op, const SolveOptions& options);

}  // namespace spadix::detail
