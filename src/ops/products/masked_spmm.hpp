// A sparse times a dense matrix, at the entries of a pattern alone. Both kernels take batches,
// as those of batched.hpp do.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// y_ij = sum_k a_ik x_kj at each entry of the sparse y. The adjoint for a is the same kernel:
/// da = dy x^T at the entries of a.
void masked_spmm(const Context& ctx, const Operand& a, const Array& x, const Operand& y);

/// The adjoint for x: the dense dx = a^T dy, for a sparse dy. Both supports are canonical.
void masked_spmm_adjoint(const Context& ctx, const Operand& a, const Operand& dy, const Array& dx);

}  // namespace spadix::detail
