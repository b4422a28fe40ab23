#include <algorithm>
#include <spadix/backends/primitives/row_plan.hpp>
#include <spadix/backends/primitives/search.hpp>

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

struct LongestRow {
  const Offset* offsets;
  const Offset* rows;
  Offset* longest;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    Kokkos::atomic_fetch_max(longest, offsets[rows[k] + 1] - offsets[rows[k]]);
  }
};

Offset longest_of(const Context& ctx, const RowPlan& plan) {
  if (plan.long_row_count == 0) return 0;
  const char* label = "spadix::pattern::longest_row";
  const auto longest = ctx.allocate<Offset>(label, 1);
  const Offset zero = 0;
  ctx.upload(longest.get(), &zero, sizeof zero);
  for_each(ctx, label, plan.long_row_count,
           LongestRow{plan.offsets.get(), plan.long_rows.get(), longest.get()});
  return ctx.read(longest.get());
}

}  // namespace

RowPlan survey(const Context& ctx, const RowGroups& groups) {
  RowPlan plan;
  static_cast<RowGroups&>(plan) = groups;
  const Offset* offsets = groups.offsets.get();
  const Matches long_rows = find_all(
      ctx, "spadix::pattern::long_rows", groups.rows,
      KOKKOS_LAMBDA(Offset i) { return offsets[i + 1] - offsets[i] > RowPlan::long_row; });
  plan.long_rows = long_rows.items;
  plan.long_row_count = long_rows.count;
  plan.longest = longest_of(ctx, plan);
  plan.is_scattered = is_scattered(ctx, groups);
  return plan;
}

bool should_cut_rows(const Context& ctx, const RowPlan& plan) {
  constexpr Offset teams_at_once = 512;
  const Offset workers = ctx.schedule() == Schedule::teams ? teams_at_once : ctx.threads();
  // Without a pool, scratch memory on a device costs a fence, which only a huge row repays.
  const Offset least = (ctx.on_device() && ctx.pool() == nullptr ? 32 : 2) * RowPlan::piece;
  // Cutting costs one more pass over the rows.
  return plan.longest > std::max(least, (plan.entries + 3 * plan.rows) / workers);
}

}  // namespace spadix::detail
