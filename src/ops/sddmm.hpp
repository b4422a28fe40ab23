#pragma once

#include <spadix/formats/dense.hpp>
#include <spadix/formats/transposed.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix {
namespace detail {

template <class... Factors>
constexpr void require_dense_factors() {
  static_assert(((!is_sparse<Factors> && Traits<Factors>::rank > 0) && ...),
                "U, V and their cotangents are views of rank 1 or 2");
}

}  // namespace detail

/// S_ij = alpha <U_i, V_j> + beta S_ij for each stored entry of S, repeats included. S is m x n: a
/// Csr, a Coo, a Hybrid or `transposed` of one. U is m x k and V is n x k, in any layout; a vector
/// is one column. beta == 0 never reads S's values.
///
/// Throws Error if the shapes or scalar types disagree, or S shares memory with a factor. The first
/// use of a pattern prepares it and fences.
template <class Exec, class Left, class Right, class Sparse>
void sddmm(const Exec& exec, double alpha, const Left& U, const Right& V, double beta,
           const Sparse& S) {
  detail::require_dense_factors<Left, Right>();
  static_assert(detail::is_sparse<Sparse>, "S must be sparse");
  detail::checked_sddmm(detail::make_context(exec), alpha, detail::describe(U), detail::describe(V),
                        beta, detail::describe(S));
}

/// Overwrites dU = dS V and dV = dS^T U. dS is usually `S.with_values(v)`, and may have any format.
///
/// Throws and fences as `sddmm` does. No output may share memory with another argument.
template <class Exec, class Left, class Right, class Cotangent, class DLeft, class DRight>
void sddmm_adjoint(const Exec& exec, const Left& U, const Right& V, const Cotangent& dS,
                   const DLeft& dU, const DRight& dV) {
  detail::require_dense_factors<Left, Right, DLeft, DRight>();
  detail::checked_sddmm_adjoint(detail::make_context(exec), detail::describe(U),
                                detail::describe(V), detail::describe(dS),
                                detail::describe_output(dU), detail::describe_output(dV));
}

}  // namespace spadix
