// The matrix products. SpMM, its transpose and SDDMM are each other's adjoints.
#pragma once

#include <spadix/grad/formula.hpp>

namespace spadix::detail::term {

Term gemm(const Term& a, const Term& b);
/// The sparse matrix with `values` on `support`, times `x`.
Term spmm(const Support& support, const Term& values, const Term& x);
/// u v^T at the support, as 1 x nnz.
Term sddmm(const Support& support, const Term& u, const Term& v);

}  // namespace spadix::detail::term

namespace spadix::detail {

/// Lowers a product of two matrices, at most one of them sparse.
using Product = std::function<Value(const Setting&, const Value& a, const Value& b)>;

Value product_value(const Setting& setting, const Value& a, const Value& b);

/// Checks the shapes of a product, and presents a vector to `product` as a row or a column.
Expr product_expr(const char* op, const Expr& a, const Expr& b, const Product& product);

}  // namespace spadix::detail
