#pragma once

#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/row_groups.hpp>

namespace spadix::detail {

/// Row groups, with what the row schedules choose by.
struct RowPlan : RowGroups {
  /// The team schedule splits a row with more entries than this over a whole team.
  static constexpr Offset long_row = 256;
  /// A row that would hold up a whole machine is cut into pieces of this many entries.
  static constexpr Offset piece = 2048;

  Buffer<Offset> long_rows;
  Offset long_row_count = 0;
  /// The entries of the longest row, or 0 if no row is long.
  Offset longest = 0;
  /// False if rows mostly repeat the row before, shifted a little, as on a mesh.
  bool is_scattered = false;
  /// The most floats to add one after another.
  Offset chain = longest_chain;
};

/// Fences.
RowPlan survey(const Context& ctx, const RowGroups& groups);

/// Whether some row is too long for one thread of a CPU, or one team of a GPU.
bool should_cut_rows(const Context& ctx, const RowPlan& plan);

/// The part of a core's own caches that a kernel can count on, on processors of the last ten years.
inline constexpr Offset core_cache_bytes = Offset{1} << 18;

}  // namespace spadix::detail
