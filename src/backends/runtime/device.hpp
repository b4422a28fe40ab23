// What spadix asks of CUDA itself.
#pragma once

#include <cstdint>
#include <spadix/backends/runtime/instance.hpp>

namespace spadix::detail {

#ifndef KOKKOS_ENABLE_CUDA
static_assert(!has_device,
              "spadix has kernels for CUDA and for hosts, and not yet for this back end");
#endif

/// As many scalars as one load or store moves.
template <class Scalar, int count>
struct alignas(count * sizeof(Scalar)) Pack {
  Scalar scalars[count];
};

inline constexpr int pack_bytes = 16;

/// A load of what the running kernel does not write, which a GPU may then issue early and cache.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T read_only(const T* source) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_arithmetic_v<T>) {
    return __ldg(source);
  } else {
    using Bits =
        std::conditional_t<sizeof(T) == 16, int4, std::conditional_t<sizeof(T) == 8, int2, int>>;
    static_assert(sizeof(T) == sizeof(Bits) && alignof(T) == sizeof(Bits));
    const Bits bits = __ldg(reinterpret_cast<const Bits*>(source));
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
#else
  return *source;
#endif
}

/// Starts a kernel of one argument on the context's stream, where Kokkos Tools see it as a
/// parallel_for. Throws Error if CUDA refuses.
///
/// Kokkos' own launches do not suit kernels of a few microseconds. They report no errors unless
/// built for debugging, and a range stops at 2^32 items before version 4.6. A team takes the
/// first-level cache for shared memory in version 3, and calls cudaMalloc on each launch in
/// version 4.
void launch_kernel(const Context& ctx, const char* label, const void* kernel, const void* argument,
                   Offset teams, int threads, int shared_bytes);

/// Makes the context's device the calling thread's current one, as Kokkos does before it launches.
void select_device(const Context& ctx, const char* label);

/// A number that instances have in common only if their kernels run one after another.
Offset queue_of(const Context& ctx);

}  // namespace spadix::detail
