// The products of complex_products.hpp for batches of dense operands and one sparse matrix. An
// input of one member serves for all, and a result of one member is the sum over the inputs'.
#pragma once

#include <spadix/ops/products/complex_products.hpp>

namespace spadix::detail {

void complex_batched_spmm(const Context& ctx, const Coefficient& alpha, const Operand& a,
                          const Operand& x, const Coefficient& beta, const Array& y);

void complex_batched_sddmm(const Context& ctx, const Coefficient& alpha, const Operand& u,
                           const Operand& v, const Coefficient& beta, const Operand& s);

}  // namespace spadix::detail
