#pragma once

#include <spadix/formats/dense.hpp>
#include <spadix/formats/transposed.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix {
namespace detail {

template <class Left, class Right>
constexpr void require_sparse_times_dense() {
  static_assert(is_sparse<Left> != is_sparse<Right>,
                "one factor must be sparse, and the other a Kokkos::View");
  static_assert(Traits<Left>::rank > 0 && Traits<Right>::rank > 0, "a factor has rank 1 or 2");
}

}  // namespace detail

/// Y = alpha A X + beta Y, or Y = alpha X A + beta Y with the dense factor given first. A is a Csr,
/// a Coo, a Hybrid or `transposed` of one. X and Y are views of any layout, both of rank 1 or both
/// of rank 2. beta == 0 never reads Y.
///
/// Throws Error if the shapes or scalar types disagree, or Y shares memory with a factor. The first
/// use of a pattern in each direction prepares it and fences.
template <class Exec, class Left, class Right, class Output>
void spmm(const Exec& exec, double alpha, const Left& left, const Right& right, double beta,
          const Output& Y) {
  detail::require_sparse_times_dense<Left, Right>();
  static_assert(!detail::is_sparse<Output>, "Y must be a Kokkos::View");
  detail::checked_spmm(detail::make_context(exec), alpha, detail::describe(left),
                       detail::describe(right), beta, detail::describe_output(Y));
}

/// Overwrites the cotangents of both factors of Y = A X or Y = X A, which follow dY in the order of
/// the factors. For A X they are dX = A^T dY and dA = dY X^T at the entries of dA, usually
/// `A.with_values(v)`. If the factor is `transposed(A)`, dA is still that of A. A sparse dY is
/// expanded into scratch memory of Y's size.
///
/// Throws and fences as `spmm` does. No output may share memory with another argument.
template <class Exec, class Left, class Right, class Cotangent, class DLeft, class DRight>
void spmm_adjoint(const Exec& exec, const Left& left, const Right& right, const Cotangent& dY,
                  const DLeft& dleft, const DRight& dright) {
  detail::require_sparse_times_dense<Left, Right>();
  static_assert(detail::is_sparse<DLeft> == detail::is_sparse<Left> &&
                    detail::is_sparse<DRight> == detail::is_sparse<Right>,
                "the cotangents come in the order of the factors, the sparse one's sparse");
  detail::checked_spmm_adjoint(detail::make_context(exec), detail::describe(left),
                               detail::describe(right), detail::describe(dY),
                               detail::describe_output(dleft), detail::describe_output(dright));
}

}  // namespace spadix
