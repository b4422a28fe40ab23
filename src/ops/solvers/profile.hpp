// What one pass over a square matrix, which is `in_row_order` and finite, tells about it.
#pragma once

#include <optional>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// A row's size is the sum of its magnitudes, and its ratio that of the others to its diagonal's.
struct MatrixProfile {
  /// The largest share of a row's size by which it differs from its column, and the mean.
  double asymmetry = 0;
  double mean_asymmetry = 0;
  /// The largest share of a row's size that its sum has.
  double imbalance = 0;
  double largest_ratio = 0;
  double mean_ratio = 0;
  /// Diagonal entries.
  Offset positive = 0;
  Offset negative = 0;
  Offset longest_row = 0;
  /// 3 or 2 if nearly all rows come in such groups with the same columns, as a solid's do.
  int block_size = 1;
  /// For the real form of a complex matrix, whose `asymmetry` is the distance from Hermitian: that
  /// from its plain transpose.
  std::optional<double> complex_asymmetry;
};

/// Fences.
MatrixProfile profile_of(const Context& ctx, const Operand& a);

/// Whether it equals its transpose exactly. Fences.
inline bool is_symmetric(const Context& ctx, const Operand& a) {
  return profile_of(ctx, a).asymmetry == 0;
}

}  // namespace spadix::detail
