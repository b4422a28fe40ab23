#pragma once

#include <spadix/ops/implicit/nonlinear_system.hpp>
#include <spadix/ops/implicit/root_options.hpp>

namespace spadix::detail {

/// A root from the start, by Newton's method with a line search and inexact solves. The Jacobian is
/// left at the root, where it has served a solve. Sets the iterations and the residual of
/// `reached`, also if it throws SolveFailure, with `op` in front of the message.
///
/// Every decision rests on numbers that the space gave, so all its owners take the same steps.
Array newton_root(const char* op, const NonlinearSystem& system, const RootOptions& options,
                  const Array& start, RootReport& reached);

/// Throws Error for an option out of range.
void check_root_options(const char* op, const RootOptions& options);

}  // namespace spadix::detail
