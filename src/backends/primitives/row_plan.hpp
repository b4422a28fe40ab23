#pragma once

#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/row_groups.hpp>

namespace spadix::detail {

/// Row groups, with what the row schedules choose by.
struct RowPlan : RowGroups {
  /// The rows + entries between two `starts`.
  static constexpr int grain = 96;
  /// A row that would hold up a whole machine is cut into pieces of this many entries.
  static constexpr Offset piece = 2048;

  /// For the team schedule: the first row with k grains before it, and then that row's first
  /// position, for each k up to `grains()`.
  Buffer<Offset> starts;
  /// The entries of the longest row, or 0 if there are too few for that to matter.
  Offset longest = 0;
  /// False if rows mostly repeat the row before, shifted a little, as on a mesh.
  bool is_scattered = false;
  /// On a mesh, half the distance between a typical row's outermost columns. Rows that far apart
  /// read the same dense rows.
  Offset reach = 0;
  /// Twins are 2 or 3 neighbouring rows with the same columns. The first has their number here, the
  /// others 0, and any other row 1. Null where twins are rare.
  Buffer<char> twins;
  /// The most floats to add one after another.
  Offset chain = longest_chain;

  Offset grains() const { return ceil_div(rows + entries, grain); }
};

/// For the context's schedule. It may fence.
RowPlan survey(const Context& ctx, const RowGroups& groups);

/// Whether some row is too long for one thread of a CPU, or one team of a GPU.
bool should_cut_rows(const Context& ctx, const RowPlan& plan, Offset width);

/// The part of a core's own caches that a kernel can count on, on processors of the last ten years.
inline constexpr Offset core_cache_bytes = Offset{1} << 18;

}  // namespace spadix::detail
