// Whether the Jacobian at a root is regular, so that the equations decide the root and it has a
// derivative. A small step and a small residual do not tell.
#pragma once

#include <spadix/ops/implicit/nonlinear_system.hpp>

namespace spadix::detail {

struct Irregularity {
  enum class Kind {
    singular,  // to this precision
    unsteady,  // it changes by its own size within the root's error, which more steps may lessen
    flat,      // it changes before the residual does: that has only been rounded to 0
    outdated,  // it changes noticeably over the lag, so nothing can be said
  };

  Kind kind;
  /// A vector that is largest where the trouble is.
  Array where;
};

/// What the iteration knows, as distances in u's largest element.
struct Approach {
  /// From the point of the system's Jacobian.
  double lag = 0;
  /// The last step, unless the steps were shrinking fast.
  double doubt = 0;
};

/// For the point u, with the residual f. It mostly takes one rough solve, which may throw
/// SolveFailure, one more Jacobian and one more residual.
std::optional<Irregularity> irregularity_at(const NonlinearSystem& system, const Array& u,
                                            const Array& f, const Approach& approach = {});

}  // namespace spadix::detail
