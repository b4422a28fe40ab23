#pragma once

#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/options.hpp>

namespace spadix::detail {

/// A cheap approximation of a matrix's inverse. The constructor sets it up.
class ApproximateInverse {
 public:
  /// `a` acts on the elements of the system's vectors, and need not be all of its operator.
  ApproximateInverse(const LinearSystem& system, const Operand& a, Preconditioner kind);

  /// Unless there is a zero pivot.
  void apply(const Array& r, const Array& z) const;

  /// The first row whose pivot is absent, zero or NaN.
  std::optional<Offset> zero_pivot;
  /// The largest ratio of a row's size to its pivot, which hints at the condition number.
  double pivot_ratio = 1;

 private:
  Context ctx_;
  Preconditioner kind_;
  Operand factors_;
  Array diagonal_;
};

}  // namespace spadix::detail
