// The bodies of spmm.hpp and sddmm.hpp, which check their arguments.
#pragma once

#include <spadix/formats/structure/operand.hpp>
#include <spadix/ops/products/coefficient.hpp>

namespace spadix::detail {

/// One of `left` and `right` is sparse.
void checked_spmm(const Context& ctx, const Coefficient& alpha, const Operand& left,
                  const Operand& right, const Coefficient& beta, const Operand& y);
void checked_spmm_adjoint(const Context& ctx, const Operand& left, const Operand& right,
                          const Operand& dy, const Operand& dleft, const Operand& dright);
void checked_sddmm(const Context& ctx, const Coefficient& alpha, const Operand& u, const Operand& v,
                   const Coefficient& beta, const Operand& s);
void checked_sddmm_adjoint(const Context& ctx, const Operand& u, const Operand& v,
                           const Operand& ds, const Operand& du, const Operand& dv);

}  // namespace spadix::detail
