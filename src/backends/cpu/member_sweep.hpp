// The CPU's schedule for a batch with narrow dense rows. A thread owns whole members, so it can
// take the entries in stored order and add into any row: a transpose needs no pattern of its own,
// and shares its pass with the dot products. With one column, the lanes go across the members.
#pragma once

#include <spadix/backends/cpu/long_columns.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

struct SweepShape {
  Offset rows;
  Offset cols;
  Offset entries;
  Offset members;
  Offset width;
};

/// Whether the schedule is for this shape, and has work for the threads. A width above 1 also needs
/// contiguous rows in all the arrays, an alpha of 1 and a beta of 0. The rows of u must then lie as
/// far apart as those of y or, if that is a sum, have no gaps.
bool suits_sweep(const Context& ctx, const SweepShape& shape, ScalarType type);

/// For each member, y_i = sum_p values_p x_j and dots_p = <u_i, x_j>, where entry p lies at (i, j).
/// Both are blended in with alpha and beta, and either may be null.
template <class Scalar>
struct MemberSweep : SweepShape {
  const Index* row_of;
  const Index* column_of;
  /// Where each row starts, if the entries are in that order. Otherwise y needs `long_rows`.
  const Offset* offsets;
  const LongColumns* long_rows;

  Strided<const Scalar> values;  // a row for each member, as `dots` has
  StridedBatch<const Scalar> x;
  StridedBatch<const Scalar> u;
  StridedBatch<Scalar> y;
  Strided<Scalar> dots;
  Scalar alpha;
  Scalar beta;
  /// Whether y is one matrix, for the sum over the members.
  bool adds_members;
  /// Whether the rows of neighbouring entries lie all over y.
  bool is_scattered;

  void run(const Context& ctx, const char* label) const;
};

/// What one thread keeps from one group of members to the next.
template <class Scalar>
struct SweepMemory {
  Scalar* x;
  Scalar* u;
  Scalar* sums;
  double* carries;  // by slot
  double* totals;   // over the members
};

/// The `long_rows` of entries whose rows are these.
LongColumns long_rows_of_sweep(const Context& ctx, const Buffer<Index>& row_of, Offset entries,
                               Offset rows);

}  // namespace spadix::detail
