#pragma once

#include <spadix/backends/runtime/context.hpp>

namespace spadix::detail {

/// A contiguous row-major matrix or, if `transposed`, the transpose of one.
struct BlasOperand {
  const void* data;
  bool transposed;
};

/// c = alpha a b + beta c through cuBLAS or Kokkos Kernels, for a contiguous row-major c of rows x
/// cols. Of the inner extent, only `terms` from `first` on are summed. No extent is zero.
void blas_gemm(const Context& ctx, ScalarType type, Offset rows, Offset inner, Offset cols,
               Offset first, Offset terms, double alpha, BlasOperand a, BlasOperand b, double beta,
               void* c);

/// The same on a CUDA device. Kokkos Kernels would add with atomics for tall operands, even if it
/// has cuBLAS, and the result would not repeat.
void cublas_gemm(const Context& ctx, ScalarType type, Offset rows, Offset inner, Offset cols,
                 Offset first, Offset terms, double alpha, BlasOperand a, BlasOperand b,
                 double beta, void* c);

}  // namespace spadix::detail
