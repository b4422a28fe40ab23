#pragma once

#include <spadix/ops/solvers/incomplete_lu.hpp>

namespace spadix::detail {

struct ShiftedLu {
  IncompleteLu factors;
  /// The first row whose pivot is zero, or lost in rounding, or else the count of rows. If there is
  /// one, the factors are of no use.
  Offset zero_pivot;
  /// The same before any shift.
  Offset unshifted_zero_pivot;
};

/// ILU(0) of `a`, which is `in_row_order`. If that breaks down, the diagonal is multiplied by 1 + s
/// for the first s of 2^-8, 2^-6 ... 2^12 that mends it (Manteuffel, 1980). A breakdown is a zero
/// pivot; with `keeps_signs`, a pivot of another sign than its diagonal entry; and without, factors
/// whose solves lose every digit. No shift mends a zero pivot on a zero diagonal entry. `row_sizes`
/// are the sums of the rows' magnitudes. Fences.
ShiftedLu shifted_lu(const Context& ctx, const Operand& a, const Array& row_sizes,
                     bool keeps_signs);

}  // namespace spadix::detail
