// Judging a solution by more than its residual. A small residual proves little where large rows
// hide small ones, where the matrix is ill-conditioned, or where x is so large that b is lost in
// its rounding. All sizes here are largest magnitudes, with each row divided by its own size first.
#pragma once

#include <spadix/ops/solvers/linear_system.hpp>
#include <string>

namespace spadix::detail {

/// Of x, and of b, r and the terms |A| |x| with the rows evened out.
struct SolutionSizes {
  double x, b, r, terms;
  double r_over_terms;  // in the row where that is largest
};

/// The cheap test: whether these sizes leave room for a large error.
bool gives_doubt(const SolutionSizes& sizes, ScalarType type, double condition);

class Verdict {
 public:
  /// The cheap test, for a b that is not zero and the residual r of x. `condition` is whatever the
  /// solver has learnt of the condition number, as a bound from below.
  Verdict(const LinearSystem& system, const Array& b, const Array& x, const Array& r,
          double condition = 1);

  /// If so, solve A d = exact_residual(), even roughly, and pass d to `settle`.
  bool is_in_doubt() const { return is_in_doubt_; }
  const Array& exact_residual() const { return r_; }

  /// Why x is no solution, or nothing. In that case, x takes the correction if it is sound.
  std::optional<std::string> settle(const Array& d) const;

  /// The same without any allowance for a singular matrix: whether x took the correction.
  bool takes(const Array& d) const;

  /// For a solve that has failed anyway: a remark that starts with "; " if the matrix is known to
  /// be singular or x looks like that of a system without a solution, or else nothing.
  std::string remark(bool is_singular = false) const;

 private:
  double size_of_rows(const Array& v) const;
  /// Of the residual that the correction d leaves.
  double size_after(const Array& d) const;
  /// Adds d to x if it is small and halves the residual.
  bool take_if_sound(const Array& d, double error, double before, double after) const;
  /// Whether x is little but a multiple of d.
  bool lies_along(const Array& d) const;

  const LinearSystem& system_;
  Array x_;
  Array r_;
  double x_size_;
  double b_size_;
  bool b_is_lost_;
  bool has_unsolved_rows_;  // whose residual is not small beside their own terms
  bool is_in_doubt_;
};

}  // namespace spadix::detail
