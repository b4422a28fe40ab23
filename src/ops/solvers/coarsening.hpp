// From one grid to the next: the prolongator P, and the matrix P^T A P.
#pragma once

#include <spadix/ops/solvers/aggregation.hpp>

namespace spadix::detail {

/// What new values of a matrix leave as it is. The products' patterns are kept with these.
struct Coarsening {
  Aggregates aggregates;
  Support prolongator;
};

/// None if the grid needs no coarser one, or aggregates would hardly make it smaller.
std::optional<Coarsening> plan_coarsening(const Context& ctx, const Grid& fine);

struct Coarsened {
  Operand prolongator;
  /// Not weighed yet.
  Grid grid;
};

Coarsened coarsen(const Context& ctx, const Grid& fine, const Coarsening& plan);

}  // namespace spadix::detail
