// For a product whose reads of x jump all over a vector that outgrows a core's caches. A copy of x
// with the most read elements first wastes less of each cache line, and it lies on huge pages.
#pragma once

#include <spadix/backends/primitives/row_groups.hpp>

namespace spadix::detail {

/// Whether x is that large, and a few stretches of the entries seldom read a cache line twice.
bool reads_far(const RowGroups& groups, Offset cols, Offset scalar_bytes);

/// A view of memory that its owner keeps.
struct HotColumns {
  HotColumns(char* memory, Offset its_cols);
  static Offset bytes(Offset cols, Offset entries);

  /// Sets `places` and `columns`.
  void renumber(const Context& ctx, const RowGroups& groups) const;
  /// Fills `room`.
  template <class Scalar>
  void copy(const Context& ctx, const Scalar* x) const;

  Offset cols;
  char* room;      // for the copy
  Index* places;   // of each element in the copy
  Index* columns;  // of each entry in the copy
};

}  // namespace spadix::detail
