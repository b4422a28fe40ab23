#pragma once

#include <cstdint>
#include <memory>

namespace spadix {

/// What the roots of the last call took, with the solves of their derivatives.
struct RootReport {
  /// The most Newton steps that one root took.
  std::int64_t iterations = 0;
  /// These three are totals: of the linear solvers' iterations, of the residual's evaluations, and
  /// of factorizations and preconditioners.
  std::int64_t linear_iterations = 0;
  std::int64_t evaluations = 0;
  std::int64_t setups = 0;
  /// The largest magnitude in the residual at a root.
  double residual = 0;
  double seconds = 0;
};

struct RootOptions {
  /// The bound on the last step beside the root's largest element, and on each equation's residual
  /// beside its terms; 0 stands for 1e-10 in double and 1e-5 in float. Where rounding alone makes
  /// the steps larger, that much is accepted, up to the bound's square root.
  double tolerance = 0;
  std::int64_t max_iterations = 50;
  std::shared_ptr<RootReport> report = nullptr;
};

}  // namespace spadix
