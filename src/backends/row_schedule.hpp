// Sums over the entries of each row, `width` columns at a time. A kernel is written against a
// tile, some columns of one row, and so knows nothing of vectors or warps:
//
//   using Scalar = ...;
//   void add_entry(const Tile& tile, Tile::Sum& sum, Offset position) const;
//   void finish_row(const Tile& tile, const Tile::Sum& sum, Offset row) const;
//   void look_ahead(const Tile& tile, Offset position) const;   // may prefetch
//   Kernel from_column(Offset first) const;   // the same without the dense columns before it
//
// A tile offers add_scaled(sum, factor, row), blend(row, alpha, sum, beta) and prefetch(row).
#pragma once

#include <spadix/backends/cpu/row_schedule.hpp>
#include <spadix/backends/gpu/row_schedule.hpp>

namespace spadix::detail {

template <class Kernel>
void sum_rows(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
              RowAccess access, const Kernel& kernel) {
  if (plan.rows == 0 || width == 0) return;
  if (ctx.schedule() == Schedule::teams) {
    sum_rows_by_teams(ctx, label, plan, width, access, kernel);
  } else {
    sum_rows_by_tiles(ctx, label, plan, width, access, kernel);
  }
}

}  // namespace spadix::detail
