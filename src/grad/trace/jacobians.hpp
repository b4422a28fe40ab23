// The untyped half of jacobian and hessian.
#pragma once

#include <spadix/grad/ir/expr.hpp>

namespace spadix::detail {

/// Throws unless a Jacobian can be taken by `x`.
void check_unknowns(const char* op, const Expr& x);

/// The sparse matrix of the first derivatives of `y`, or the second of `loss`, by an `argument`.
/// Throws if the function's result has the wrong shape.
Expr jacobian_expr(const Expr& y, const Expr& x);
Expr hessian_expr(const Expr& loss, const Expr& x);

}  // namespace spadix::detail
