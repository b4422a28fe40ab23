// Whether the Jacobian at a root is regular, so that the equations decide the root and it has a
// derivative. A small step and a small residual do not tell.
#pragma once

#include <spadix/ops/solvers/nonlinear_system.hpp>

namespace spadix::detail {

struct Irregularity {
  enum class Kind {
    singular,  // to this precision
    unsteady,  // it changes by its own size within the root's error, which more steps may lessen
    flat,      // it changes before the residual does: that has only been rounded to 0
  };

  Kind kind;
  /// A vector that is largest where the trouble is.
  Array where;
};

/// For the point u, with the residual f, at which the system's Jacobian is. It mostly takes one
/// rough solve, which may throw SolveFailure, one more Jacobian and one more residual.
std::optional<Irregularity> irregularity_at(const NonlinearSystem& system, const Array& u,
                                            const Array& f);

}  // namespace spadix::detail
