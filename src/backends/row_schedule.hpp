// Sums over the entries of each row, `width` columns at a time. A kernel is written against a
// tile, some columns of one row, and so knows nothing of vectors or warps:
//
//   using Scalar = ...;
//   void add_entry(const Tile& tile, Tile::Sum& sum, Offset position) const;
//   void finish_row(const Tile& tile, const Tile::Sum& sum, Offset row) const;
//   void look_ahead(const Tile& tile, Offset position) const;   // may prefetch
//
// A tile offers add_scaled(sum, factor, row), blend(row, alpha, sum, beta) and prefetch(row).
#pragma once

#include <spadix/backends/row_schedule_teams.hpp>
#include <spadix/backends/row_schedule_tiles.hpp>

namespace spadix::detail {

template <class Kernel>
void sum_rows(const Context& ctx, const char* label, const RowGroups& groups, Offset width,
              RowReads reads, const Kernel& kernel) {
  if (groups.rows == 0 || width == 0) return;
  if (ctx.schedule() == Schedule::teams) {
    sum_rows_by_teams(ctx, label, groups, width, kernel);
  } else {
    sum_rows_by_tiles(ctx, label, groups, width, reads, kernel);
  }
}

}  // namespace spadix::detail
