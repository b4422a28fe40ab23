// Conjugate gradients, and restarted GMRES with the preconditioner on the right (Saad, Iterative
// Methods for Sparse Linear Systems). Both run in cycles that start from the true residual, so that
// convergence is never taken from a recurrence that has drifted.
#pragma once

#include <cmath>
#include <spadix/ops/solvers/preconditioner.hpp>

namespace spadix::detail {

/// One run of a method on one right-hand side, from x = 0. All its arguments must outlive it.
class Iteration {
 public:
  Iteration(const LinearSystem& system, const Preconditioning& preconditioner, bool transposed,
            const RightHandSide& rhs, const SolveOptions& options);

  /// The cause of failure, if there is one. Either way, x is the last that a cycle finished.
  std::optional<std::string> run();

  /// A bound from below on the condition number of the preconditioned matrix.
  double condition() const { return largest_size_ / least_size_; }

  Array x;
  Array true_residual;
  Offset iterations = 0;
  double residual = 1;  // relative
  bool met_null_vector = false;

 private:
  void iterate();
  bool goes_on() const;
  bool is_rounding_error() const;
  /// Of a number that lies between the extreme singular values of the preconditioned matrix.
  void note_size(double size);

  // Each cycle improves x, uses up r, and returns what it takes the residual to be.
  double cg_cycle(const Array& r);
  double gmres_cycle(const Array& r);

  const LinearSystem& system_;
  const VectorSpace& space_;
  const Context& ctx_;
  const Preconditioning& preconditioner_;
  bool transposed_;
  const RightHandSide& rhs_;
  const SolveOptions& options_;
  double least_size_ = INFINITY;
  double largest_size_ = 0;
};

}  // namespace spadix::detail
