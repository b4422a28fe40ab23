// How contributions reach the ranks that own their rows. A rank first adds up its own, into one sum
// for each position. The positions in others' rows are its ghosts, and `fold` does the rest.
#pragma once

#include <spadix/dist/halo.hpp>

namespace spadix::detail {

/// The items are a matrix's entries or a vector's elements: the own ones, and then the ghosts.
struct AssemblyPlan : Links {
  Offset own = 0;
  EntryMapPtr sums;                  // from the contributions to the items
  std::shared_ptr<const Halo> halo;  // of the matrix, if it is one
};

/// Collective. These throw on all ranks if the input is bad on one.
std::shared_ptr<const AssemblyPlan> plan_matrix(const Context& ctx, Offset own_rows,
                                                Offset own_cols, const Integers& rows,
                                                const Integers& columns);
std::shared_ptr<const AssemblyPlan> plan_vector(const Context& ctx, Offset own_rows,
                                                const Integers& rows);

/// The own items, as a vector.
Expr summed_at_owners(const std::shared_ptr<const AssemblyPlan>& plan, const Expr& contributions);

}  // namespace spadix::detail
