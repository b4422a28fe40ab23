// The sparse products of real batches, in as many launches as one matrix takes. All the members of
// a sparse operand have its one support.
//
// Any strides will do, and an input of one member serves for all. A result of one member is the sum
// over the inputs' members. Operands that are no batches go to the kernels of products.hpp.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// y = alpha a x + beta y, for a sparse a.
void batched_spmm(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
                  const Array& y);

/// s_ij = alpha <u_i, v_j> + beta s_ij at each entry of the sparse s.
void batched_sddmm(const Context& ctx, double alpha, const Array& u, const Array& v, double beta,
                   const Operand& s);

/// y = a x, and s_ij = <u_i, x_j> at the entries of `a`, in one pass where that is faster.
void batched_spmm_and_sddmm(const Context& ctx, const Operand& a, const Array& x, const Array& y,
                            const Array& u, const Array& s);

}  // namespace spadix::detail
