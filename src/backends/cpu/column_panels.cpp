#include <algorithm>
#include <array>
#include <spadix/backends/cpu/column_panels.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/loops.hpp>
#include <utility>

namespace spadix::detail {
namespace {

constexpr const char* panels_label = "spadix::pattern::column_panels";

using ColumnPanel = ColumnPanels::Panel;

template <class T>
Buffer<T> allocate_records(const Context& ctx, Offset count) {
  const Buffer<char> bytes = ctx.allocate<char>(panels_label, count * Offset{sizeof(T)});
  return {bytes, reinterpret_cast<T*>(bytes.get())};
}

/// A panel may end within a row.
std::vector<ColumnPanel> cut_into_panels(const Offset* offsets, Offset row, Offset end_row) {
  std::vector<ColumnPanel> panels;
  for (Offset p = offsets[row]; p < offsets[end_row]; p = panels.back().end) {
    while (offsets[row + 1] <= p) ++row;
    const Offset end = offsets[std::min(row + ColumnPanels::most_rows, end_row)];
    panels.push_back({row, p, std::min(end, p + ColumnPanels::most_entries), nullptr, nullptr});
  }
  return panels;
}

/// Lists the panel's runs by length, so that the branch at the end of each is predictable. `counts`
/// has the entries of each column, and then gets where each starts.
void list_runs(ColumnPanel& panel, Index* counts, Offset cols) {
  constexpr Index longest = 64;  // from here on, the order does not matter
  std::array<Index, longest + 2> starts{};
  for (Offset j = 0; j < cols; ++j) {
    if (counts[j] > 0) ++starts[std::min(counts[j], longest) + 1];
  }
  for (Index k = 0; k <= longest; ++k) starts[k + 1] += starts[k];
  panel.end_run = panel.first_run + starts[longest + 1];
  for (Index j = 0; j < cols; ++j) {
    if (counts[j] > 0) panel.first_run[starts[std::min(counts[j], longest)]++] = {j, counts[j]};
  }
  std::fill_n(panel.end_run, ColumnPanels::runs_ahead, *panel.first_run);
  Index start = 0;
  for (const auto* run = panel.first_run; run != panel.end_run; ++run) {
    counts[run->column] = std::exchange(start, start + run->length);
  }
}

/// Puts the panel's entries at `places`, by column, and moves the breaks among them along.
void place_entries(const RowGroups& groups, const ColumnPanel& panel, Index* places,
                   ColumnPanels::Entry* entries, LongColumns::Break* breaks, Offset break_count) {
  const Offset* offsets = groups.offsets.get();
  const Index* columns = groups.columns.get();
  Offset moved = 0;
  for (Offset row = panel.row, p = panel.begin; p < panel.end; ++row) {
    for (const Offset stop = std::min(offsets[row + 1], panel.end); p < stop; ++p) {
      const Offset place = panel.begin + places[columns[p]]++;
      entries[place] = {static_cast<std::uint16_t>(row - panel.row),
                        static_cast<std::uint16_t>(p - panel.begin)};
      if (moved < break_count && breaks[moved].position == p) breaks[moved++].position = place;
    }
  }
  std::sort(breaks, breaks + break_count,
            [](const auto& a, const auto& b) { return a.position < b.position; });
}

}  // namespace

bool ColumnPanels::suit(const RowGroups& groups, Offset cols) {
  constexpr Offset shortest_run = 4;
  const Offset count = std::max(groups.rows / most_rows, groups.entries / most_entries) + 1;
  return groups.entries / count >= shortest_run * cols;
}

ColumnPanels::ColumnPanels(const Context& ctx, const RowGroups& groups, Offset cols,
                           const LongColumns& stored)
    : cols_(cols), long_columns_(stored) {
  const int parts = ctx.threads();
  const auto room_of = [&](const Panel& panel) {
    return std::min(cols, panel.end - panel.begin) + runs_ahead;
  };
  Offset room = 0;
  // Only kernels read a pattern. This one has one part, since it allocates and so may throw.
  for_parts(ctx, panels_label, 1, [&](int /*only*/) {
    for (int part = 0; part < parts; ++part) {
      panels_.push_back(cut_into_panels(groups.offsets.get(), first_row(groups, parts, part),
                                        first_row(groups, parts, part + 1)));
      for (const Panel& panel : panels_.back()) room += room_of(panel);
    }
  });
  runs_ = allocate_records<Run>(ctx, room);
  Run* unused = runs_.get();
  for (auto& own : panels_) {
    for (Panel& panel : own) panel.first_run = std::exchange(unused, unused + room_of(panel));
  }
  entries_ = allocate_records<Entry>(ctx, groups.entries + prefetch_distance);
  counts_ = ctx.allocate<Index>(panels_label, parts * cols);
}

bool ColumnPanels::prepare(const Context& ctx, const RowGroups& groups, const LongColumns& stored) {
  const std::lock_guard lock(mutex_);
  if (products_ > products_without) return true;
  if (products_ == products_without) {
    for_parts(ctx, panels_label, static_cast<int>(panels_.size()), [&](int part) {
      if (part == 0) std::fill_n(entries_.get() + groups.entries, prefetch_distance, Entry{});
      Index* counts = counts_.get() + part * cols_;
      for (Panel& panel : panels_[part]) {
        std::fill_n(counts, cols_, 0);
        for (Offset p = panel.begin; p < panel.end; ++p) ++counts[groups.columns.get()[p]];
        list_runs(panel, counts, cols_);
        const LongColumns::Break* first = stored.first_break(panel.begin);
        place_entries(groups, panel, counts, entries_.get(),
                      long_columns_.breaks.data() + (first - stored.breaks.data()),
                      stored.first_break(panel.end) - first);
      }
    });
    ctx.fence();  // another instance may be the next to use them
  }
  return ++products_ > products_without;
}

}  // namespace spadix::detail
