// From what a search has found to what its caller gets.
#pragma once

#include <limits>
#include <spadix/ops/implicit/eigen_solver.hpp>
#include <spadix/ops/implicit/ritz_search.hpp>

namespace spadix::detail {

/// The wanted pairs in the caller's order, with their signs fixed.
struct FinalPairs {
  /// These two as in EigenSolver.
  Spectrum spectrum;
  std::vector<Offset> pivots;

  // The rest is in the pencil's units.

  /// In a real form, they are followed by i times them.
  Array vectors;
  Reals values;
  Reals errors;
  /// At least how far each value is from the eigenvalues that were not asked for.
  Reals gaps;
};

FinalPairs final_pairs(const Context& ctx, const EigenTask& task, const RitzPairs& found);

inline double largest_in(ScalarType type) {
  return type == ScalarType::float32 ? std::numeric_limits<float>::max()
                                     : std::numeric_limits<double>::max();
}

}  // namespace spadix::detail
