// Least-squares fits.
#pragma once

#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/fits.hpp>

namespace spadix {

/// The x that minimizes |a x - b|^2 + damping^2 |x|^2, and of several, that of least norm. `a` has
/// any shape, rank and format. b is a vector, or has a right-hand side in each column; x is dense.
/// Either may be complex, and a batch, which broadcasts as in `matmul`.
///
/// Derivatives are further fits with the same set-up, and no iteration is stored. Those for `a`
/// throw Error unless it has full rank or there is damping. So does a fit whose answer cannot be
/// trusted, when it runs. Fits fence.
template <class = void>
Expr lstsq(detail::AnyExpr a, detail::AnyExpr b, const LstsqOptions& options = {}) {
  return detail::lstsq_expr(a.value, b.value, options);
}

}  // namespace spadix
