// The caller's matrix and options as the first grid of a multigrid, with all the checks on them.
#pragma once

#include <spadix/ops/solvers/grid.hpp>
#include <spadix/ops/solvers/options.hpp>

namespace spadix::detail {

/// A copy of the options' near null space in double, with each vector scaled to a largest element
/// near 1. None if it is left to the default. With 2 `parts`, it has the real forms of each vector
/// and of i times it.
std::optional<Array> checked_candidates(const Context& ctx, Offset rows, int parts,
                                        const SolveOptions& options);

struct FinestGrid {
  /// Weighed. Rows with a negative diagonal entry have been negated.
  Grid grid;
  /// Its scales, negative in those rows.
  Array signed_scales;
};

/// With `is_symmetric`, the values are trusted to be so.
FinestGrid finest_grid(const Context& ctx, const Operand& a, bool is_symmetric, int block,
                       const std::optional<Array>& candidates);

}  // namespace spadix::detail
