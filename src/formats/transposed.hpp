#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix {
namespace detail {

namespace exposed {
template <class Matrix>
struct Transposed {
  Matrix matrix;
};
}  // namespace exposed
using exposed::Transposed;

template <class Matrix>
struct Traits<Transposed<Matrix>> {
  using Scalar = typename Traits<Matrix>::Scalar;
  using MemorySpace = typename Traits<Matrix>::MemorySpace;
  static constexpr Format format = Traits<Matrix>::format;
  static constexpr int rank = 2;

  static Operand describe(const Transposed<Matrix>& view) {
    return Traits<Matrix>::describe(view.matrix).transposed();
  }
};

}  // namespace detail

/// The transpose of a Csr, Coo or Hybrid as an operand that shares its values. It converts to Expr,
/// and `to_csr(exec, transposed(A))` and its relatives store it.
template <class Matrix>
detail::Transposed<Matrix> transposed(const Matrix& matrix) {
  static_assert(detail::is_sparse<Matrix>, "transposed takes a Csr, a Coo or a Hybrid");
  return {matrix};
}

}  // namespace spadix
