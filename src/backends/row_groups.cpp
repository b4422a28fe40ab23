#include <spadix/backends/row_groups.hpp>
#include <spadix/backends/search.hpp>

namespace spadix::detail {
namespace {

/// Compares a sample of entries with the entry in the same place of the row before.
bool is_scattered(const Context& ctx, const RowGroups& groups) {
  constexpr Offset nearby = 16;
  const Offset samples = std::min<Offset>(groups.entries, 4096);
  const Offset* offsets = groups.offsets.get();
  const Index* columns = groups.columns.get();
  const Offset rows = groups.rows;
  const Offset entries = groups.entries;
  const auto jumps = KOKKOS_LAMBDA(Offset k) {
    const Offset p = part_start(entries, samples, k);
    const Offset row = bisect(rows, [&](Offset i) { return offsets[i + 1] > p; });
    if (row == 0 || offsets[row] == offsets[row - 1]) return true;
    const Offset shift = Offset{columns[p]} - columns[p - (offsets[row] - offsets[row - 1])];
    return shift > nearby || shift < -nearby;
  };
  return find_all(ctx, "spadix::pattern::scatter", samples, jumps).count > samples / 5;
}

}  // namespace

void survey(const Context& ctx, RowGroups& groups) {
  const Offset* offsets = groups.offsets.get();
  const Matches long_rows = find_all(
      ctx, "spadix::pattern::long_rows", groups.rows,
      KOKKOS_LAMBDA(Offset i) { return offsets[i + 1] - offsets[i] > RowGroups::long_row; });
  groups.long_rows = long_rows.items;
  groups.long_row_count = long_rows.count;
  groups.is_scattered = is_scattered(ctx, groups);
}

}  // namespace spadix::detail
