// The sparse products on untyped operands. The functions without a prefix trust their shapes and
// serve the gradient API; the `checked_` ones are the bodies of spmm.hpp and sddmm.hpp.
#pragma once

#include <spadix/formats/operand.hpp>

namespace spadix::detail {

/// y = alpha a x + beta y, where a is sparse or dense.
void spmm(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y);

/// s_ij = alpha <u_i, v_j> + beta s_ij at each entry of the sparse s.
void sddmm(const Context& ctx, double alpha, const Array& u, const Array& v, double beta,
           const Operand& s);

/// `x`, or a row-major copy if `reads` reads of its rows repay making one.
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
