// The last level of a multigrid, which is small enough for a dense inverse.
#pragma once

#include <spadix/ops/solvers/grid.hpp>

namespace spadix::detail {

struct CoarsestInverse {
  static constexpr Offset most_rows = 100;

  /// Of the grid's scaled matrix. Where that is singular it is the inverse with some unknowns tied
  /// to the ground, which solves every system that has a solution.
  CoarsestInverse(const Context& ctx, const Grid& grid);

  /// x = A^-1 b or A^-T b, for vectors of either type.
  void solve(const Context& ctx, bool transposed, const Array& b, const Array& x) const;

  /// In double, since rounding to float could make it indefinite.
  Array inverse;
  /// As in Grid, for the vectors that the elimination met.
  double least_quotient = 1;
  /// Of a symmetric matrix: whether the inverse is positive definite.
  bool is_definite = true;
};

}  // namespace spadix::detail
