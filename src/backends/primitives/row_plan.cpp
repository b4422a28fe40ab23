#include <algorithm>
#include <array>
#include <cstdlib>
#include <spadix/backends/primitives/row_plan.hpp>
#include <spadix/backends/primitives/search.hpp>

namespace spadix::detail {
namespace {

/// Whether row i has the columns of the row before. Very short rows gain nothing as twins, and
/// long ones need several chains.
bool repeats_row_before(const RowGroups& groups, Offset i) {
  constexpr Offset shortest = 6;
  const Offset* offsets = groups.offsets.get();
  const Offset length = offsets[i + 1] - offsets[i];
  const Index* own = groups.columns.get() + offsets[i];
  return i > 0 && length >= shortest && length <= longest_chain &&
         length == offsets[i] - offsets[i - 1] && std::equal(own, own + length, own - length);
}

/// What a sample of the entries shows, each beside the entry in the same place of the row before.
struct EntrySample {
  static constexpr Offset most = 512;

  Offset count = 0;
  Offset jumps = 0;
  Offset repeats = 0;
  Offset reach = 0;
};

EntrySample sample_entries(const Context& ctx, const RowGroups& groups) {
  constexpr Offset nearby = 16;
  EntrySample sample;
  sample.count = std::min(ceil_div(groups.entries, 32), EntrySample::most);
  for_parts(ctx, "spadix::pattern::sample", sample.count > 0 ? 1 : 0, [&](int /*part*/) {
    const Offset* offsets = groups.offsets.get();
    const Index* columns = groups.columns.get();
    std::array<Offset, EntrySample::most> spans{};
    for (Offset k = 0; k < sample.count; ++k) {
      const Offset p = part_start(groups.entries, 2 * sample.count, 2 * k + 1);
      const Offset row = std::upper_bound(offsets, offsets + groups.rows, p) - offsets - 1;
      const Offset before = row == 0 ? 0 : offsets[row] - offsets[row - 1];
      if (before == 0 || std::abs(Offset{columns[p]} - columns[p - before]) > nearby) {
        ++sample.jumps;
        continue;
      }
      if (repeats_row_before(groups, row)) ++sample.repeats;
      spans[k] = std::abs(Offset{columns[offsets[row + 1] - 1]} - columns[offsets[row]]);
    }
    const auto middle = spans.begin() + sample.count / 2;
    std::nth_element(spans.begin(), middle, spans.begin() + sample.count);
    sample.reach = *middle / 2;
  });
  return sample;
}

/// Twins stay within spans of a fixed length, so they do not depend on the threads.
Buffer<char> find_twins(const Context& ctx, const RowGroups& groups) {
  constexpr Offset span = 768;
  const char* label = "spadix::pattern::twins";
  auto buffer = ctx.allocate<char>(label, groups.rows);
  const Offset spans = ceil_div(groups.rows, span);
  for_ranges(ctx, label, spans, groups.entries / spans / 4 + 1, [&](Offset first, Offset last) {
    char* sizes = buffer.get();
    for (Offset i = first * span; i < std::min(last * span, groups.rows);) {
      const Offset stop = std::min((i / span + 1) * span, groups.rows);
      Offset end = i + 1;
      while (end < stop && repeats_row_before(groups, end)) ++end;
      std::fill(sizes + i, sizes + end, 0);
      while (i < end) {
        const Offset size = end - i == 4 ? 2 : std::min<Offset>(end - i, 3);
        sizes[i] = static_cast<char>(size);
        i += size;
      }
    }
  });
  return buffer;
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
    const EntrySample sample = sample_entries(ctx, groups);
    plan.is_scattered = sample.jumps > sample.count / 5;
    if (!plan.is_scattered) plan.reach = sample.reach;
    if (sample.repeats > sample.count / 4) plan.twins = find_twins(ctx, groups);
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
