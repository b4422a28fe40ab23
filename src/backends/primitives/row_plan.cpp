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

Offset longest_row(const Context& ctx, const RowGroups& groups) {
  const char* label = "spadix::pattern::longest_row";
  const Buffer<char> memory = ctx.scratch(label, sizeof(Offset));
  auto* longest = reinterpret_cast<Offset*>(memory.get());
  const Offset* offsets = groups.offsets.get();
  set_numbers(ctx, label, longest, 1, 0);
  for_each(
      ctx, label, groups.rows, KOKKOS_LAMBDA(Offset i) {
        const Offset length = offsets[i + 1] - offsets[i];
        if (length > RowPlan::piece) Kokkos::atomic_fetch_max(longest, length);
      });
  return ctx.read(longest);
}

Buffer<Offset> find_starts(const Context& ctx, const RowPlan& plan) {
  const char* label = "spadix::pattern::team_starts";
  auto buffer = ctx.allocate<Offset>(label, 2 * (plan.grains() + 1));
  Offset* starts = buffer.get();
  const Offset* offsets = plan.offsets.get();
  const Offset rows = plan.rows;
  for_each(
      ctx, label, plan.grains() + 1,
      KOKKOS_LAMBDA(Offset k) {
        starts[2 * k] =
            bisect(rows, [&](Offset i) { return offsets[i] + i >= k * RowPlan::grain; });
        starts[2 * k + 1] = offsets[starts[2 * k]];
      },
      64);
  return buffer;
}

}  // namespace

RowPlan survey(const Context& ctx, const RowGroups& groups) {
  RowPlan plan;
  static_cast<RowGroups&>(plan) = groups;
  if (groups.entries > 2 * RowPlan::piece) plan.longest = longest_row(ctx, groups);
  if (ctx.schedule() == Schedule::teams) {
    plan.starts = find_starts(ctx, plan);
  } else {
    plan.is_scattered = is_scattered(ctx, groups);
  }
  return plan;
}

bool should_cut_rows(const Context& ctx, const RowPlan& plan, Offset width) {
  constexpr Offset teams_at_once = 512;
  const bool by_teams = ctx.schedule() == Schedule::teams;
  const Offset workers = by_teams ? teams_at_once : ctx.threads();
  // With one column, a team gets through several pieces in the time of the extra launches.
  const Offset least = (by_teams && width == 1 ? 8 : 2) * RowPlan::piece;
  // Cutting costs one more pass over the rows.
  return plan.longest > std::max(least, (plan.entries + 3 * plan.rows) / workers);
}

}  // namespace spadix::detail
