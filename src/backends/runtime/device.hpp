// What spadix asks of CUDA itself. Other back ends get the plain equivalents.
#pragma once

#include <cstdint>
#include <spadix/backends/runtime/instance.hpp>

namespace spadix::detail {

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

/// Tells a GPU's compiler that it can use the instructions for a team's scratch memory.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* in_shared_memory(T* pointer) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isShared(pointer));
#endif
  return pointer;
}

/// Kokkos' own would also wait for the team's stores to reach memory.
template <class Member>
KOKKOS_FORCEINLINE_FUNCTION void team_barrier([[maybe_unused]] const Member& member) {
#ifdef __CUDA_ARCH__
  __syncthreads();
#else
  member.team_barrier();
#endif
}

/// The start of a team's scratch memory, rounded up.
template <class Member>
KOKKOS_FORCEINLINE_FUNCTION char* aligned_team_scratch(const Member& member, int alignment) {
  auto* start = static_cast<char*>(member.team_scratch(0).get_shmem(0));
  return start + (-reinterpret_cast<std::uintptr_t>(start) & (alignment - 1));
}

/// Kokkos reports a launch that failed only in its debugging builds, and the kernel then silently
/// does not run. An error that the application left from `earlier` is not this launch's.
int last_launch_error();
void check_launch(const char* label, int earlier);

/// A number that instances have in common only if their kernels run one after another.
Offset queue_of(const Context& ctx);

}  // namespace spadix::detail
