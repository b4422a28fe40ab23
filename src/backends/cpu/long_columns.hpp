#pragma once

#include <limits>
#include <spadix/backends/primitives/row_groups.hpp>
#include <vector>

namespace spadix::detail {

/// The columns of which some thread, in its share of the rows, meets more entries than one chain of
/// float sums may have.
struct LongColumns {
  /// Before the entry at `position`, the chain of the column in `slot` is full.
  struct Break {
    Offset position;
    Index slot;
  };

  /// None, as sums in double need.
  LongColumns() = default;
  /// On a host instance.
  LongColumns(const Context& ctx, const RowGroups& groups, Offset cols);

  Index count() const { return static_cast<Index>(columns.size()); }
  /// The first at `position` or after it.
  const Break* first_break(Offset position) const;

  std::vector<Index> columns;                                          // by slot
  std::vector<Break> breaks{{std::numeric_limits<Offset>::max(), 0}};  // the last is never reached
};

}  // namespace spadix::detail
