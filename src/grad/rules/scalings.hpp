// What the rewrites of products share: they move scalings from a product into its factors, and work
// in double, where no order of a few float factors leaves the range.
#pragma once

#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail {

/// A matrix times, or over, a number, a row or a column.
struct Scaling {
  Term scaled;
  Term by;  // not broadcast
  bool divides;

  /// The same scaling of a matrix in double, which `by` broadcasts to.
  Value applied_to(const Value& x) const;
};

std::optional<Scaling> scaling_of(const Term& x);

/// `x` in double.
Value widened(const Value& x);

/// No rewrite that changes the rounding is made to avoid an array of up to this size.
double small_bytes(const Options& options);
/// Whether one is made to avoid `x`. A batch of tiny members is left alone, unless the guard would
/// refuse it.
bool is_worth_avoiding(const Setting& setting, const TensorType& x);

}  // namespace spadix::detail
