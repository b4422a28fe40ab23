#pragma once

#include <spadix/backends/runtime/context.hpp>

namespace spadix::detail {

/// A pattern's entries grouped by row.
struct RowGroups {
  Offset rows = 0;
  Offset entries = 0;
  Buffer<Offset> offsets;  // row i has the positions [offsets[i], offsets[i + 1])
  Buffer<Index> columns;   // by position
  Buffer<Offset> order;    // the stored entry at each position; null if they are the same
};

}  // namespace spadix::detail
