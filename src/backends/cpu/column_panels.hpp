#pragma once

#include <mutex>
#include <spadix/backends/cpu/long_columns.hpp>

namespace spadix::detail {

/// Each thread's rows, cut into panels whose dense rows fit a core's cache, with each panel's
/// entries grouped by column. A column's sum can then stay in registers for the length of a panel.
/// It still meets its entries in stored order, so its bits are those of a walk by rows.
///
/// The sort costs several products, so it waits until the pattern has come back a few times. Its
/// memory is reserved from the start, so that no later call allocates.
class ColumnPanels {
 public:
  static constexpr int products_without = 4;
  static constexpr Offset most_rows = 512;
  static constexpr Offset most_entries = Offset{1} << 16;

  /// Counted from the panel's first.
  struct Entry {
    std::uint16_t row;
    std::uint16_t position;
  };
  /// A column's entries in one panel.
  struct Run {
    Index column;
    Index length;
  };
  struct Panel {
    Offset row;
    Offset begin;  // of its positions, both as stored and in `entries`
    Offset end;
    Run* first_run;
    Run* end_run;  // a few valid ones follow it, to look ahead to
  };
  static constexpr Offset runs_ahead = 2;

  /// On a host instance.
  ColumnPanels(const Context& ctx, const RowGroups& groups, Offset cols, const LongColumns& stored);

  /// Whether the runs would be long enough to repay loading and storing their sums.
  static bool suit(const RowGroups& groups, Offset cols);

  /// Counts a product, and says whether it may use the panels. It takes what the constructor took.
  bool prepare(const Context& ctx, const RowGroups& groups, const LongColumns& stored);

  const std::vector<Panel>& of_part(int part) const { return panels_[part]; }
  /// They are followed by `prefetch_distance` more.
  const Entry* entries() const { return entries_.get(); }
  /// With the breaks at their positions in `entries()`.
  const LongColumns& long_columns() const { return long_columns_; }

 private:
  Offset cols_;
  std::vector<std::vector<Panel>> panels_;
  Buffer<Entry> entries_;
  Buffer<Run> runs_;
  Buffer<Index> counts_;
  LongColumns long_columns_;
  std::mutex mutex_;
  int products_ = 0;
};

}  // namespace spadix::detail
