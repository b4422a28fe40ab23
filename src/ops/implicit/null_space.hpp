// The null space of a tall matrix. Scaling its columns changes which minimizer has the least norm,
// and a projection off this space undoes that.
#pragma once

#include <spadix/ops/implicit/tall_matrix.hpp>

namespace spadix::detail {

/// Null vectors of the scaled matrix, on the host. Each is 1 at its pivot and 0 at the others'. In
/// that form an unknown that takes no part in a dependence has a 0, which rounding can be told
/// from.
struct NullVectors {
  /// Subtracts from `e` the vectors that make it 0 at their pivots.
  void eliminate_from(std::vector<double>& e) const;
  /// For an `e` that is 0 at the pivots, but not everywhere.
  void add(std::vector<double> e);

  std::vector<std::vector<double>> vectors;
  std::vector<std::size_t> pivots;
};

class NullSpace {
 public:
  NullSpace() = default;
  /// That of the matrix before its columns were multiplied by `scales`. Elements up to `noise`
  /// count as 0, since the scales could make them the largest.
  NullSpace(const Context& ctx, NullVectors found, const Array& scales, double noise);

  /// Removes the part of x that lies in it.
  void remove_from(const Context& ctx, const Array& x) const;

 private:
  Array basis_;  // orthonormal rows
};

}  // namespace spadix::detail
