// A CPU's layout for a matrix of short rows that multiplies one column many times. The lanes go
// across neighbouring rows, so no row has a loop of its own or a sum over lanes. It pays only where
// the values are copied anyway.
#pragma once

#include <optional>
#include <spadix/backends/cpu/one_column_update.hpp>
#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/backends/primitives/row_groups.hpp>

namespace spadix::detail {

/// A slice is `height` rows, and its k-th step has the k-th entry of each, or a zero.
struct SlicedRows {
  static constexpr int height = 8;
  /// The one other count of columns that it multiplies.
  static constexpr int panel = 8;

  Offset rows = 0;
  Offset slices = 0;
  Offset steps = 0;
  Buffer<Offset> first_steps;
  /// A step has `height` columns. If each row of a slice is the one before moved by a column, as in
  /// a stencil, its steps have only their first.
  Buffer<Offset> first_columns;
  Buffer<Index> columns;
};

/// None if the rows are long, or so uneven that most of the steps would be zeros.
std::optional<SlicedRows> slice_rows(const Context& ctx, const RowGroups& groups);

/// Sets the `height` values of each step to value(row, position).
template <class Scalar, class Value>
void set_sliced_values(const Context& ctx, const char* label, const SlicedRows& sliced,
                       const Offset* offsets, Scalar* values, const Value& value) {
  constexpr int height = SlicedRows::height;
  const Offset* first_steps = sliced.first_steps.get();
  const auto set = [&](Offset begin, Offset end) {
    const Value own = value;
    for (Offset slice = begin; slice < end; ++slice) {
      Scalar* first = values + first_steps[slice] * height;
      std::fill(first, values + first_steps[slice + 1] * height, 0);
      for (Offset i = slice * height; i < std::min(sliced.rows, (slice + 1) * height); ++i) {
        Scalar* next = first++;
        for (Offset p = offsets[i]; p < offsets[i + 1]; ++p, next += height) *next = own(i, p);
      }
    }
  };
  for_ranges(ctx, label, sliced.slices, (1 + sliced.steps / sliced.slices) * 4 * height, set);
}

/// For contiguous vectors, or row-major panels.
template <class Scalar>
void sum_sliced_rows(const Context& ctx, const char* label, const SlicedRows& sliced,
                     const ColumnUpdate<Scalar>& update, bool is_panel = false);

}  // namespace spadix::detail
