// Preconditioner::amg on several ranks: one V-cycle of hypre's BoomerAMG, on the host and in
// double.
#pragma once

#include <spadix/dist/halo.hpp>
#include <spadix/ops/solvers/preconditioning.hpp>

namespace spadix::detail {

/// Throws Error, on this rank alone, unless hypre is there and takes these options and a matrix of
/// `rows` in all, of which the rank has `own_entries`.
void check_boomer_amg(const char* op, Offset rows, Offset own_entries, const SolveOptions& options);

/// Collective, as its `apply` is. The values are finite, with no zero on the diagonal. The cycle is
/// for A or, with `transposed`, for A^T. It is symmetric if A is, and hypre has no transpose of it
/// otherwise, so `apply` runs the one cycle either way. Throws SolveFailure on all ranks or none.
std::shared_ptr<const Preconditioning> make_boomer_amg(const Context& ctx, const char* op,
                                                       const Halo& halo, const Array& values,
                                                       bool transposed, int block_size);

}  // namespace spadix::detail
