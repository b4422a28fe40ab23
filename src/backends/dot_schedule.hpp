// One dot product of two dense rows for each entry. Entries are independent, so every schedule
// splits them evenly, whatever the lengths of their rows. A kernel provides:
//
//   using Scalar = ...;
//   StridedRow<const Scalar> left(Offset entry) const;
//   StridedRow<const Scalar> right(Offset entry) const;
//   bool have_same_left(Offset entry, Offset other) const;
//   void finish_entry(Offset entry, Scalar dot) const;
//   void finish_entries(const Tile& tile, const Tile::Sum& dots, Offset first) const;
//   Kernel from_column(Offset first) const;   // adds the rest to what the columns before it gave
#pragma once

#include <spadix/backends/cpu/dot_schedule.hpp>
#include <spadix/backends/gpu/dot_schedule.hpp>

namespace spadix::detail {

/// `access` is of the right rows, if they are scattered. Its stride and packs hold for both.
template <class Kernel>
void dot_entries(const Context& ctx, const char* label, Offset entries, Offset width,
                 RowAccess access, const Kernel& kernel) {
  if (ctx.schedule() == Schedule::teams) {
    dot_entries_by_teams(ctx, label, entries, width, access, kernel);
  } else {
    dot_entries_by_tiles(ctx, label, entries, width, access, kernel);
  }
}

}  // namespace spadix::detail
