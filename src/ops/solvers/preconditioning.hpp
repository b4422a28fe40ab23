#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// A preconditioner M for one square matrix, and for its transpose. It holds its own memory.
class Preconditioning {
 public:
  virtual ~Preconditioning() = default;

  /// z = M^-1 r, or M^-T r. Both are contiguous and apart, with a column for each right-hand side.
  virtual void apply(const Context& ctx, bool transposed, const Array& r, const Array& z) const = 0;
  /// The one that does the work, if this only wraps it.
  virtual const Preconditioning& innermost() const { return *this; }

  /// The largest ratio of a row's size to its pivot, which hints at the condition number.
  double pivot_ratio = 1;
  /// What a failed solve should say of the set-up: nothing, or words that start with "; ".
  std::string remark;
};

}  // namespace spadix::detail
