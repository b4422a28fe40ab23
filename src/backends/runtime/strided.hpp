// The pointer-and-stride forms in which kernels see dense operands.
#pragma once

#include <Kokkos_Macros.hpp>
#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

template <class T>
struct StridedRow {
  T* data;
  Offset stride;

  KOKKOS_FORCEINLINE_FUNCTION T& operator[](Offset j) const { return data[j * stride]; }
};

template <class T>
struct Strided {
  T* data;
  Offset row_stride;
  Offset col_stride;

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(Offset i, Offset j) const {
    return data[i * row_stride + j * col_stride];
  }
  KOKKOS_FORCEINLINE_FUNCTION StridedRow<T> row(Offset i) const {
    return {data + i * row_stride, col_stride};
  }
  Strided from_column(Offset j) const { return {data + j * col_stride, row_stride, col_stride}; }
  Strided transposed() const { return {data, col_stride, row_stride}; }
};

/// A matrix for each member of a batch.
template <class T>
struct StridedBatch {
  Strided<T> first;
  Offset member_stride;

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(Offset b, Offset i, Offset j) const {
    return member(b)(i, j);
  }
  KOKKOS_FORCEINLINE_FUNCTION Strided<T> member(Offset b) const {
    return {first.data + b * member_stride, first.row_stride, first.col_stride};
  }
};

/// y = alpha x + beta y, where beta == 0 does not read y.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION void blend(Scalar& y, Scalar alpha, Scalar x, Scalar beta) {
  y = beta == 0 ? alpha * x : alpha * x + beta * y;
}

}  // namespace spadix::detail
