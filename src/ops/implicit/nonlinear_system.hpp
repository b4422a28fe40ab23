// What Newton's method needs of a system F(u) = 0. Each vector is one contiguous column of the
// space.
#pragma once

#include <functional>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {

/// The Jacobian J of F at a point that moves.
class Linearization {
 public:
  virtual ~Linearization() = default;

  /// The others below speak of J at this point, whose memory the caller leaves alone.
  virtual void move_to(const Array& u) = 0;
  /// The same for a root that was found earlier, and may have left its work behind.
  virtual void return_to(const Array& root) { move_to(root); }

  /// J or J^T, until the next call.
  virtual const LinearOperator& matrix(bool transposed) = 0;
  /// The sums of the rows' magnitudes. They and the products with |J| are scales, so estimates
  /// within a small factor serve. A row's size is 0 only if the row is.
  virtual Array row_sizes() = 0;
  /// J v with the Jacobian at another point. This one's stays.
  virtual Array times_at(const Array& u, const Array& v) = 0;

  /// x = J^-1 b or J^-T b. With a tolerance, only to that relative residual, and not judged. With
  /// 0, as the user's options say, for a derivative. Throws SolveFailure.
  virtual void solve(bool transposed, const Array& b, double tolerance, const Array& x) = 0;
  /// That of a solve for a derivative.
  virtual double tolerance() const = 0;
};

struct NonlinearSystem {
  /// u + factor v, as a new vector.
  Array moved(const Array& u, double factor, const Array& v) const;
  /// J v and |J| |v|, or the same with J^T.
  Array times(const Array& v, bool transposed = false) const;
  Array magnitudes_times(const Array& v, bool transposed = false) const;
  /// The norm, whatever v's scale. Infinite if v holds NaN.
  double length_of(const Array& v) const;
  /// 1 where the magnitude does, and 0 elsewhere.
  Array exceeding(const Array& v, double bound) const;
  /// A residual of this share of its terms is as small as one can expect.
  double rounding() const { return 16 * epsilon_of(space.type); }
  /// The largest magnitude of v's elements, each over its row's size.
  double largest_in_rows(const Array& v) const;
  /// The norm of those.
  double merit_of(const Array& v) const;
  /// F(u) at a point that is only tried: NaN if a solve within F fails there.
  Array tried(const Array& u) const;

  const VectorSpace& space;
  /// F(u), as a new vector.
  std::function<Array(const Array& u)> residual;
  Linearization& jacobian;
  /// The vectors are this many members of a batch, end to end. An error names one.
  Offset members = 1;
};

}  // namespace spadix::detail
