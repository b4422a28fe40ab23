// Compiles a CPU's loops for several vector widths, and picks one at run time.
//
// Only the functions here are given wider instructions, and a loop is inlined into them whole.
// Compiling whole files with other flags instead would let the linker pick their copies of shared
// inline functions, for processors that cannot run them.
#pragma once

#include <spadix/backends/runtime/context.hpp>

#if defined(__x86_64__) && defined(__GNUC__)
#define SPADIX_CHOOSES_WIDTH 1
#else
#define SPADIX_CHOOSES_WIDTH 0
#endif

namespace spadix::detail {

/// The widest vectors that this processor has and SPADIX_VECTOR_BITS allows, in bytes. Throws Error
/// if that variable has no valid value.
int usable_vector_bytes();

template <int its_bytes>
struct VectorSize {
  static constexpr int bytes = its_bytes;
  template <class Scalar>
  static constexpr int lanes = its_bytes / static_cast<int>(sizeof(Scalar));
};

/// With the instructions that the whole build has: SSE2 or NEON, say.
template <int bytes>
struct Width : VectorSize<bytes> {
  /// Runs `body`, and all that it calls, with this width's instructions.
  template <class Body>
  [[gnu::noinline, gnu::flatten]] static void run(const Body& body) {
    body();
  }
  /// Keeps the compiler from loading a vector again for each of its uses.
  template <class V>
  static void pin(V& /*vector*/) {}
  /// A store to an aligned target that may bypass the caches. `finish_streams` must follow.
  template <class V>
  static void stream(V* target, const V& vector) {
    *target = vector;
  }
};

#if SPADIX_CHOOSES_WIDTH
#define SPADIX_DEFINE_WIDTH(bytes, features)                                                   \
  template <>                                                                                  \
  struct Width<bytes> : VectorSize<bytes> {                                                    \
    template <class Body>                                                                      \
    [[gnu::noinline, gnu::flatten, gnu::target(features)]] static void run(const Body& body) { \
      body();                                                                                  \
    }                                                                                          \
    template <class V>                                                                         \
    [[gnu::target(features)]] static void pin(V& vector) {                                     \
      asm("" : "+v"(vector));                                                                  \
    }                                                                                          \
    template <class V>                                                                         \
    [[gnu::target(features)]] static void stream(V* target, const V& vector) {                 \
      asm("vmovntps %1, %0" : "=m"(*target) : "v"(vector));                                    \
    }                                                                                          \
  };
SPADIX_DEFINE_WIDTH(32, "avx2,fma")
#ifndef SPADIX_EMULATE_AVX512
SPADIX_DEFINE_WIDTH(64, "avx512f,avx512vl,avx512dq,avx512bw,fma")
#endif
#undef SPADIX_DEFINE_WIDTH
#endif

inline void finish_streams() {
#if SPADIX_CHOOSES_WIDTH
  asm volatile("sfence" ::: "memory");
#endif
}

/// Calls `body` with the context's Width. It may not launch a device's kernel, since a device's
/// compiler, which has no such vectors, never sees it.
template <class Body>
void with_width([[maybe_unused]] const Context& ctx, [[maybe_unused]] const Body& body) {
#ifndef __CUDA_ARCH__
#if defined(SPADIX_ONLY_AVX2)  // for a check whose build would take too long with all widths
  body(Width<32>());
#else
#if SPADIX_CHOOSES_WIDTH
  if (ctx.vector_bytes() == 64) return body(Width<64>());
  if (ctx.vector_bytes() == 32) return body(Width<32>());
#endif
  body(Width<16>());
#endif
#endif
}

/// For a loop that the compiler vectorises itself.
template <class Body>
void vectorised(const Context& ctx, const Body& body) {
  with_width(ctx, [&](auto width) { width.run(body); });
}

}  // namespace spadix::detail
