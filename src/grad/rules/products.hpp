// The matrix products. SpMM, its transpose and SDDMM are each other's adjoints.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

Term gemm(const Term& a, const Term& b);
/// The sparse matrix with `values` on `support`, times `x`.
Term spmm(const Support& support, const Term& values, const Term& x);
/// u v^T at the support, as 1 x nnz.
Term sddmm(const Support& support, const Term& u, const Term& v);
/// The sparse matrix with `values` on `factor`, times `x`, at `mask`.
Term masked(const Support& factor, const Term& values, const Term& x, const Support& mask);
/// One node whose outputs are those of an `sddmm` of u and v, and of an `spmm` of its transposed
/// support with u. It has no derivative.
Term sddmm_and_spmm(const Term& sddmm, const Term& spmm);

}  // namespace spadix::detail::term

namespace spadix::detail {

/// Lowers a product of two matrices.
using Product = std::function<Value(const Setting&, const Value& a, const Value& b)>;

Value product_value(const Setting& setting, const Value& a, const Value& b);

/// The same product a x over only the rows of `x` that the sparse `a` reads, if those are few.
std::pair<Value, Term> over_read_rows(const Context& ctx, const Value& a, const Term& x);

/// Checks the shapes of a product, and presents a vector to `product` as a row or a column.
Expr product_expr(const char* op, const Expr& a, const Expr& b, const Product& product,
                  bool takes_deferred = false);

}  // namespace spadix::detail
