// What differs between Kokkos versions and between compilers.
#pragma once

#include <Kokkos_Core.hpp>

#if defined(__CUDA_ARCH__) || defined(__clang__)
#define SPADIX_UNROLL _Pragma("unroll")
#define SPADIX_ROLLED _Pragma("unroll 1")
#elif defined(__GNUC__) && !defined(__CUDACC__)
#define SPADIX_UNROLL _Pragma("GCC unroll 16")
#define SPADIX_ROLLED _Pragma("GCC unroll 1")
#else
#define SPADIX_UNROLL
#define SPADIX_ROLLED
#endif

namespace spadix::detail {

#if KOKKOS_VERSION >= 30700
namespace math = Kokkos;
#else
namespace math = Kokkos::Experimental;
#endif

inline constexpr bool blas_takes_instance = KOKKOS_VERSION >= 40000;

template <class Exec>
void fence_instance(const Exec& exec) {
#if KOKKOS_VERSION >= 30500
  exec.fence("spadix::instance::fence");
#else
  exec.fence();
#endif
}

/// Asks a CPU to start loading the cache line at `address`.
KOKKOS_FORCEINLINE_FUNCTION void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__) && !defined(__CUDA_ARCH__)
  __builtin_prefetch(address);
#endif
}

}  // namespace spadix::detail
