#pragma once

#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/options.hpp>
#include <spadix/ops/solvers/preconditioning.hpp>

namespace spadix::detail {

/// The set-up that `options` name, which serves `a` and its transpose and may outlive the system.
/// `a` acts on the elements of the system's vectors, and need not be all of its operator. For CG
/// and MINRES it is taken to be symmetric. Throws SolveFailure, with `op` in front of the message.
/// `before` may be one for other values on the same pattern, whose aggregates are then kept.
std::shared_ptr<const Preconditioning> make_preconditioner(const char* op,
                                                           const LinearSystem& system,
                                                           const Operand& a,
                                                           const SolveOptions& options,
                                                           const Preconditioning* before = nullptr);

}  // namespace spadix::detail
