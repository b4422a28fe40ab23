// The only file that includes Kokkos Kernels' GEMM, which is slow to compile.
#include <KokkosBlas3_gemm.hpp>
#include <spadix/backends/primitives/blas.hpp>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/instance.hpp>

namespace spadix::detail {
namespace {

template <class T, class Exec>
using Matrix = Kokkos::View<T**, Kokkos::LayoutRight, typename Exec::device_type,
                            Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

using Range = std::pair<Offset, Offset>;

/// The given rows and columns of an operand of rows x cols, as they are stored.
template <class Scalar, class Exec>
Matrix<const Scalar, Exec> stored(BlasOperand a, Offset rows, Offset cols, Range down,
                                  Range across) {
  if (a.transposed) return stored<Scalar, Exec>({a.data, false}, cols, rows, across, down);
  return Kokkos::subview(Matrix<const Scalar, Exec>(static_cast<const Scalar*>(a.data), rows, cols),
                         down, across);
}

template <class Exec, class... Arguments>
void gemm_on(const Exec& exec, const Arguments&... arguments) {
  if constexpr (blas_takes_instance) {
    KokkosBlas::gemm(exec, arguments...);
  } else {  // it runs on the default instance, so order that between the work on this one
    fence_instance(exec);
    KokkosBlas::gemm(arguments...);
    fence_instance(Exec());
  }
}

}  // namespace

void blas_gemm(const Context& ctx, ScalarType type, Offset rows, Offset inner, Offset cols,
               Offset first, Offset terms, double alpha, BlasOperand a, BlasOperand b, double beta,
               void* c) {
#ifdef KOKKOS_ENABLE_CUDA
  if (ctx.on_device())
    return cublas_gemm(ctx, type, rows, inner, cols, first, terms, alpha, a, b, beta, c);
#endif
  const Range summed(first, first + terms);
  const auto multiply = [&](const auto& exec) {
    with_scalar(type, [&](auto zero) {
      using Exec = std::decay_t<decltype(exec)>;
      using Scalar = decltype(zero);
      gemm_on(exec, a.transposed ? "T" : "N", b.transposed ? "T" : "N", static_cast<Scalar>(alpha),
              stored<Scalar, Exec>(a, rows, inner, {0, rows}, summed),
              stored<Scalar, Exec>(b, inner, cols, summed, {0, cols}), static_cast<Scalar>(beta),
              Matrix<Scalar, Exec>(static_cast<Scalar*>(c), rows, cols));
    });
  };
#ifdef KOKKOS_ENABLE_CUDA
  with_host_exec(ctx, multiply);
#else
  with_exec(ctx, multiply);
#endif
}

}  // namespace spadix::detail
