// Groups the nodes of a grid into aggregates, each of which is a node of the next.
#pragma once

#include <spadix/ops/solvers/grid.hpp>

namespace spadix::detail {

/// Which entries of the nodes' graph matter, for use in kernels.
struct NodeLinks {
  /// A link is `strong` beside the others of its row, and `mutual` if beside its column's too.
  enum Kind : char { weak, strong, mutual };

  RowEntries rows;
  const char* kinds;
};

struct Aggregates {
  Offset count = 0;
  /// -1 for a node without strong links.
  Buffer<Index> of_node;
};

struct Aggregation {
  Aggregates aggregates;
  Support graph;
  Buffer<char> kinds;
};

/// The result does not depend on the number of threads.
Aggregation aggregate(const Context& ctx, const Grid& grid);

}  // namespace spadix::detail
