// The part of front_factor.hpp that follows from the pattern alone.
#pragma once

#include <spadix/backends/runtime/types.hpp>
#include <vector>

namespace spadix::detail {

/// The columns of a Cholesky factor, in groups that have the same rows. Each group with its rows is
/// a front, which is dense.
struct FrontTree {
  /// For the pattern of A + A^T, given that of A by rows and each unknown's turn, counted from 1.
  FrontTree(const std::vector<Offset>& offsets, const std::vector<Index>& columns,
            const std::vector<Index>& turns);

  struct Front {
    /// Its own unknowns, and those with the later ones that they touch.
    Index pivots = 0;
    Index order = 0;
    Index parent = -1;
    /// The first front of its subtree, which ends with itself.
    Index first = 0;
    /// Where its items start in `unknowns` and `places`, in `entries`, and in the factor.
    Offset row = 0;
    Offset entry = 0;
    Offset number = 0;
    /// Of all the fronts before it, in about the cycles of a CPU.
    double work = 0;
  };
  /// A stored entry, and its place in the first front that has its row or its column as a pivot.
  struct Entry {
    Offset index;
    Index row;
    Index column;
  };

  Index count() const { return static_cast<Index>(fronts.size()) - 1; }

  /// One more at the end has the totals.
  std::vector<Front> fronts;
  /// For each row of each front: its unknown, and its row in the parent unless it is a pivot.
  std::vector<Index> unknowns;
  std::vector<Index> places;
  std::vector<Entry> entries;
  Index largest_order = 0;
};

}  // namespace spadix::detail
