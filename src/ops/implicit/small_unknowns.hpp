// Unknowns of very different sizes, such as temperatures of 1e3 beside concentrations of 1e-12. The
// norms of Newton's method and of an iterative solver see only the large ones.
#pragma once

#include <spadix/ops/implicit/nonlinear_system.hpp>

namespace spadix::detail {

/// Unknowns below this share of the largest are not told from 0.
double least_share(ScalarType type);

/// A vector with each row multiplied by a weight, as a new one.
using RowWeighting = std::function<Array(const Array&)>;

/// Corrects an x that solves J x = b, or J^T x = b, until its residual is also within the tolerance
/// with the rows weighted. Mostly it is, which one product shows.
void even_out(const NonlinearSystem& system, bool transposed, const Array& b,
              const RowWeighting& weighted, double tolerance, const Array& x);

/// J^-1 b or J^-T b at the root u, as accurate for its small unknowns as for the large.
Array derivative_solution(const NonlinearSystem& system, const Array& u, bool transposed,
                          const Array& b);

struct PolishedPoint {
  Array u;
  Array f;
  /// Whether another such step may gain something.
  bool is_under_way;
};

/// A Newton step from a u that has converged beside its largest element, for the equations that are
/// not within the tolerance beside their own terms. With `is_forced`, also if all are. There is
/// none if it would not help.
std::optional<PolishedPoint> polished(const NonlinearSystem& system, const Array& u, const Array& f,
                                      double tolerance, bool is_forced);

}  // namespace spadix::detail
