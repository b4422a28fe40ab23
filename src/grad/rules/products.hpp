// The matrix products. SpMM, its transpose and SDDMM are each other's adjoints.
#pragma once

#include <spadix/grad/node.hpp>

namespace spadix::detail::term {

Term gemm(const Term& a, const Term& b);
/// The sparse matrix with `values` on `support`, times `x`.
Term spmm(const Support& support, const Term& values, const Term& x);
/// u v^T at the support, as 1 x nnz.
Term sddmm(const Support& support, const Term& u, const Term& v);

}  // namespace spadix::detail::term
