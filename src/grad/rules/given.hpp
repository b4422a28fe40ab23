// Sparse matrices in the caller's order of entries, and their values. Derivatives with respect to
// such a matrix are taken with respect to its values, and so come back in that order.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// The matrix with the vector `values` on `given`. Repeats add up here, before anything nonlinear
/// can see them. A batch of such vectors is members x 1 x nnz.
Expr assembled(const Support& given, const Expr& values);

/// The vector of values if `x` is assembled, or else `x` itself.
Expr variable_of(const Expr& x);

/// What `variable_of` would be for the matrix that equals `x` on `given`. If that is null, `x`.
Expr variable_on(const Support& given, const Expr& x);

/// For a gradient, in which every repeat holds the whole derivative: the matrix of derivatives.
Expr with_repeats_once(const Expr& gradient);

/// The inverse: `assembled`, or `variable` itself if `given` is null.
Expr from_variable(const Support& given, const Expr& variable);

}  // namespace spadix::detail
