// The sparse products on untyped operands. They trust their shapes. `spmm` and `sddmm` also take
// complex operands, as complex_products.hpp says.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// y = alpha a x + beta y, where a is sparse or dense.
void spmm(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y);

/// s_ij = alpha <u_i, v_j> + beta s_ij at each entry of the sparse s.
void sddmm(const Context& ctx, double alpha, const Array& u, const Array& v, double beta,
           const Operand& s);

/// Whether a x is best computed by `spmm_scattered`, which walks the columns of `a`.
bool should_scatter(const Context& ctx, const Support& a, const Array& x);
void spmm_scattered(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
                    const Array& y);

/// y = a x, and s_ij = <u_i, x_j> at the entries of `a`, in one pass where that is faster. These
/// are the two adjoints of a product with the transpose of `a`.
void spmm_and_sddmm(const Context& ctx, const Operand& a, const Array& x, const Array& y,
                    const Array& u, const Array& s);

/// `x`, or a row-major copy, with aligned rows if they are wide, if `reads` reads of its rows repay
/// making one.
Array packed_rows(const Context& ctx, const Array& x, Offset reads);

/// For a support of whole rows: the matrix of ones that puts each listed row in its place.
Operand placement_of(const Context& ctx, const Operand& a);

/// For a support of whole rows: its values as listed rows x columns.
Array block_of(const Context& ctx, const Operand& a);

}  // namespace spadix::detail
