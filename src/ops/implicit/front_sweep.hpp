// Passes over the fronts of a tree, with threads on separate subtrees. Each front adds up its
// children in one order, so the results repeat.
#pragma once

#include <functional>
#include <spadix/ops/implicit/front_algebra.hpp>
#include <spadix/ops/implicit/front_tree.hpp>
#include <spadix/ops/solvers/factor_memory.hpp>

namespace spadix::detail {

/// An uninitialized block with its memory. Throws std::bad_alloc.
struct OwnedBlock : FrontBlock {
  OwnedBlock() : FrontBlock{} {}
  OwnedBlock(Offset its_rows, Offset its_cols);

  FactorMemory memory;
};

/// Children first. A front starts as the sum of what its children left after their pivots; with
/// `is_lower`, only on and below the diagonal. Stops, and returns false, once a step has.
bool sweep_up(const Context& ctx, const FrontTree& tree, bool is_lower,
              const std::function<bool(Index front, const FrontBlock&)>& step);

/// Parents first. A front is `layers` squares side by side. What lies after the pivots of each
/// comes from the parent, and the step sets the rest.
void sweep_down(const Context& ctx, const FrontTree& tree, int layers,
                const std::function<void(Index front, const FrontBlock&)>& step);

/// Up and then down, on one thread. A step changes the elements of x at the front's pivots and, on
/// the way up, those at its other rows.
void sweep_vector(const FrontTree& tree, double* x,
                  const std::function<void(Index front, bool is_up, const FrontBlock& head,
                                           const FrontBlock& foot)>& step);

/// Adds `factor` times the transpose of a front to the stored entries that it has.
void add_entries(const FrontTree& tree, Index front, double factor, const FrontBlock& block,
                 std::vector<double>& entries);

}  // namespace spadix::detail
