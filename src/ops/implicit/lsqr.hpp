// LSQR (Paige and Saunders, 1982) on a panel. An iteration is two products, two passes over
// vectors like x, and one fence.
#pragma once

#include <functional>
#include <spadix/ops/implicit/tall_matrix.hpp>

namespace spadix::detail {

/// The backward error is the relative change of A that makes x a minimizer. A column stops when
/// that is at most `noise`, or when it is at most `backward` and the estimated error at most
/// `error`.
struct LsqrGoal {
  double noise = 0;
  double backward = 0;
  double error = 0;
  /// A singular value below this share of the largest ends the run.
  double cutoff = 0;
  /// Whether to take a step even if the start will do, which needs full rank.
  bool steps = false;
};

class Lsqr {
 public:
  enum class End { converged, below_cutoff, stopped };

  /// For min |a x - b|, from the x that is given. It adds to x only from the range of a^T. `size`
  /// is about the norm of `a`, or less.
  Lsqr(const Context& ctx, Operand a, double size, Array b, Array x);

  /// Starts from the true residual, so a second run refines. `stops` is asked before each step.
  End run(const LsqrGoal& goal, const std::function<bool()>& stops);

  /// The largest over the columns: an estimate of the error, relative to the larger of |x| and
  /// |b| / |a|.
  double error() const;
  /// The largest |b - a x| over that at the start.
  double residual() const;

 private:
  /// What is known of a column, over all runs.
  struct Knowledge {
    double largest = 0;   // singular value
    double inverses = 0;  // the sum of the squared reciprocals of those that were met
    double length = 0;    // the most that x has had
    double first_residual = 0;
    double residual = 0;
    double error = 0;
  };
  struct Recurrence;

  Context ctx_;
  Operand a_;
  Array b_;
  Array x_;
  std::vector<Knowledge> known_;
};

}  // namespace spadix::detail
