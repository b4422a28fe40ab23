#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// L D U on the pattern of a square matrix and its diagonal, where L and U have unit diagonals.
struct IncompleteLu {
  /// ILU(0) of `a`, which is `in_row_order`, with its diagonal times 1 + shift. After a pivot of 0
  /// the factors hold infinity or NaN.
  static IncompleteLu of(const Context& ctx, const Operand& a, double shift);

  /// The factors of the transpose, which share the pivots.
  IncompleteLu transposed(const Context& ctx) const;

  /// z = (L D U)^-1 r, for contiguous arrays.
  void solve(const Context& ctx, const Array& r, const Array& z) const;

  Operand lower;  // both without their diagonals, and `in_row_order`
  Operand upper;
  Array inverse_pivots;  // one column
};

}  // namespace spadix::detail
