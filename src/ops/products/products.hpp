// The sparse products on untyped operands. The functions without a prefix trust their shapes and
// serve the gradient API; the `checked_` ones are the bodies of spmm.hpp and sddmm.hpp.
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

/// One of `left` and `right` is sparse.
void checked_spmm(const Context& ctx, double alpha, const Operand& left, const Operand& right,
                  double beta, const Operand& y);
void checked_spmm_adjoint(const Context& ctx, const Operand& left, const Operand& right,
                          const Operand& dy, const Operand& dleft, const Operand& dright);
void checked_sddmm(const Context& ctx, double alpha, const Operand& u, const Operand& v,
                   double beta, const Operand& s);
void checked_sddmm_adjoint(const Context& ctx, const Operand& u, const Operand& v,
                           const Operand& ds, const Operand& du, const Operand& dv);

}  // namespace spadix::detail
