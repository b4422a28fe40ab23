#include <numeric>
#include <spadix/backends/primitives/level_schedule.hpp>

namespace spadix::detail {
namespace {

std::vector<Index> level_of_each(const Context& ctx, const RowGroups& groups,
                                 const std::vector<Offset>& offsets, bool backwards) {
  const std::vector<Index> columns = ctx.read(groups.columns.get(), groups.entries);
  std::vector<Index> level(groups.rows);
  for (Offset k = 0; k < groups.rows; ++k) {
    const Offset i = backwards ? groups.rows - 1 - k : k;
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) {
      if (backwards ? columns[p] > i : columns[p] < i)
        level[i] = std::max(level[i], level[columns[p]] + 1);
    }
  }
  return level;
}

}  // namespace

Levels find_levels(const Context& ctx, const RowGroups& groups, bool backwards) {
  const Offset rows = groups.rows;
  Levels in_own_order{nullptr,
                      {{0, rows, Levels::Kind::narrow}},
                      rows,
                      8 + 4 * groups.entries / std::max<Offset>(rows, 1),
                      backwards};
  // The order of the levels gives up the locality of the rows' own, which a few threads do not
  // repay.
  constexpr int least_threads = 4;
  const bool by_teams = ctx.schedule() == Schedule::teams;
  if (rows == 0 || (!by_teams && ctx.threads() < least_threads)) return in_own_order;

  // Each level has two classes of rows, of which the second is for the long ones.
  const std::vector<Offset> offsets = ctx.read(groups.offsets.get(), rows + 1);
  const std::vector<Index> level = level_of_each(ctx, groups, offsets, backwards);
  const auto class_of = [&](Index i) {
    return Offset{2} * level[i] +
           (by_teams && offsets[i + 1] - offsets[i] > most_team_threads ? 1 : 0);
  };
  std::vector<Offset> starts(std::size_t{2} * *std::max_element(level.begin(), level.end()) + 3);
  for (Index i = 0; i < rows; ++i) ++starts[class_of(i) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  using Kind = Levels::Kind;
  Levels levels = in_own_order;
  levels.phases.clear();
  Offset parallel_rows = 0;
  for (std::size_t c = 0; c + 1 < starts.size(); ++c) {
    const Offset count = starts[c + 1] - starts[c];
    if (count == 0) continue;
    const bool is_wide = by_teams ? count >= least_threads
                                  : count_parts(ctx, count * levels.work_per_row) >= least_threads;
    const Kind kind = c % 2 == 1 ? Kind::long_rows : is_wide ? Kind::wide : Kind::narrow;
    if (is_wide) parallel_rows += count;
    if (kind != Kind::narrow || levels.phases.empty() || levels.phases.back().kind != Kind::narrow)
      levels.phases.push_back({starts[c], 0, kind});
    levels.phases.back().end = starts[c + 1];
  }
  if (!by_teams && 2 * parallel_rows < rows) return in_own_order;

  std::vector<Index> order(rows);
  for (Index i = 0; i < rows; ++i) order[starts[class_of(i)]++] = i;
  levels.order = ctx.allocate<Index>("spadix::levels::order", rows);
  ctx.upload(levels.order.get(), order.data(), rows * Offset{sizeof(Index)});
  return levels;
}

}  // namespace spadix::detail
