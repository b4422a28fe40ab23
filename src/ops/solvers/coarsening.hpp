// From one grid to the next: the prolongator P, and the matrix P^T A P.
#pragma once

#include <spadix/ops/solvers/aggregation.hpp>

namespace spadix::detail {

/// What new values of a matrix leave as it is. The products' patterns are kept with these.
struct Coarsening {
  Aggregates aggregates;
  Support prolongator;
  /// The unknowns that are coupled to others, and yet far from any aggregate.
  Offset left_out = 0;
};

/// None if the grid needs no coarser one, or aggregates would hardly make it smaller.
std::optional<Coarsening> plan_coarsening(const Context& ctx, const Grid& fine);

/// Whether a plan for other values has aggregates wherever these need them. It lacks them where
/// unknowns were fixed, or the diagonal dominated, and that is no longer so.
bool still_covers(const Context& ctx, const Coarsening& plan, const Grid& fine);

struct Coarsened {
  Operand prolongator;
  /// Not weighed yet.
  Grid grid;
};

Coarsened coarsen(const Context& ctx, const Grid& fine, const Coarsening& plan);

}  // namespace spadix::detail
