// The logarithm of a determinant, as a Gaussian likelihood has it.
#pragma once

#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/logdet.hpp>

namespace spadix {

/// log |det A| of a square matrix in any format, or a vector of those of a batch's members. It is
/// real for a complex matrix too. The gradient is A^-T on A's pattern, or A^-H; for a symmetric
/// definite matrix it costs about two more factorizations, and for any other a solve for each row.
///
/// It throws Error when it runs if the matrix holds NaN or infinity, or is singular up to rounding.
/// All but small dense matrices need MUMPS, and are factored on the host. Fences.
template <class = void>
Expr logdet(detail::AnyExpr a) {
  return detail::logdet_expr(a.value);
}

}  // namespace spadix
