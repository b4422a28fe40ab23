// The solves behind the derivatives of eigenvectors.
#pragma once

#include <spadix/ops/implicit/final_pairs.hpp>

namespace spadix::detail {

/// Known pairs, and what solves outside their span. All is in the pencil's own units.
struct DeflatedPencil {
  const Pencil& pencil;
  const FinalPairs& pairs;
  /// One of these two.
  const ShiftedInverse* inverse;
  const RitzPairs* all;
  /// Whether the inverse is exact and lies within the spectrum.
  bool is_inside;
  /// If it is not null, a column that converges slowly gets factors of its own.
  const InverseMaker* maker;
};

/// (A - w_i M) z_i = (I - M V V^T) b_i with V^T M z_i = 0, for blocks that may be the same. Throws
/// SolveFailure.
Convergence solve_deflated(const Context& ctx, const char* op, const DeflatedPencil& problem,
                           double tolerance, Offset most_iterations, const Array& b,
                           const Array& z);

}  // namespace spadix::detail
