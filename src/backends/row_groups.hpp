#pragma once

#include <spadix/backends/context.hpp>

namespace spadix::detail {

/// A pattern's entries grouped by row, as the row schedules walk them.
struct RowGroups {
  /// The team schedule splits a row with more entries than this over a whole team.
  static constexpr Offset long_row = 256;

  Offset rows = 0;
  Offset entries = 0;
  Buffer<Offset> offsets;  // row i has the positions [offsets[i], offsets[i + 1])
  Buffer<Index> columns;   // by position
  Buffer<Offset> order;    // the stored entry at each position; null if they are the same

  Buffer<Offset> long_rows;
  Offset long_row_count = 0;
  /// False if rows mostly repeat the row before, shifted a little, as on a mesh.
  bool is_scattered = false;
};

/// Fills in what the schedules choose by, from the offsets and columns. Fences.
void survey(const Context& ctx, RowGroups& groups);

}  // namespace spadix::detail
