// Short vectors for the CPU schedules.
#pragma once

#include <algorithm>
#include <cstring>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/types.hpp>
#include <utility>

#if defined(__GNUC__) && !defined(__CUDACC__) && !defined(__HIPCC__)
#define SPADIX_VECTOR_TYPES 1
#else
#define SPADIX_VECTOR_TYPES 0
#endif

#if SPADIX_VECTOR_TYPES && defined(__AVX__)
#define SPADIX_STREAMS 1
#include <immintrin.h>
#else
#define SPADIX_STREAMS 0
#endif

namespace spadix::detail {

inline constexpr bool has_vector_types = SPADIX_VECTOR_TYPES != 0;

#if defined(__AVX512F__)
inline constexpr int vector_bytes = 64;
#elif defined(__AVX__)
inline constexpr int vector_bytes = 32;
#else
inline constexpr int vector_bytes = 16;
#endif

template <class Scalar>
inline constexpr int native_lanes = vector_bytes / static_cast<int>(sizeof(Scalar));

/// `lanes` scalars with arithmetic by loops, for compilers and devices without vector types.
template <class Scalar, int lanes>
struct LoopVector {
  Scalar lane[lanes];

  KOKKOS_FORCEINLINE_FUNCTION Scalar& operator[](int k) { return lane[k]; }
  KOKKOS_FORCEINLINE_FUNCTION Scalar operator[](int k) const { return lane[k]; }
  KOKKOS_FORCEINLINE_FUNCTION void operator+=(const LoopVector& other) {
    for (int k = 0; k < lanes; ++k) lane[k] += other[k];
  }
  KOKKOS_FORCEINLINE_FUNCTION friend LoopVector operator*(LoopVector a, const LoopVector& b) {
    for (int k = 0; k < lanes; ++k) a[k] *= b[k];
    return a;
  }
  KOKKOS_FORCEINLINE_FUNCTION friend LoopVector operator*(Scalar a, LoopVector b) {
    for (int k = 0; k < lanes; ++k) b[k] *= a;
    return b;
  }
};

template <class Scalar, int lanes>
struct VectorOf {
#if SPADIX_VECTOR_TYPES
  typedef Scalar type  // NOLINT(modernize-use-using): GCC drops the attribute from an alias
      __attribute__((vector_size(lanes * sizeof(Scalar))));
#else
  using type = LoopVector<Scalar, lanes>;
#endif
};

template <class Scalar>
struct VectorOf<Scalar, 1> {
  using type = LoopVector<Scalar, 1>;
};

template <class Scalar, int lanes>
using Vector = typename VectorOf<Scalar, lanes>::type;

template <int lanes, class Scalar>
KOKKOS_FORCEINLINE_FUNCTION Vector<Scalar, lanes> load_vector(const Scalar* source) {
  Vector<Scalar, lanes> vector;
  memcpy(&vector, source, sizeof vector);
  return vector;
}

template <int lanes, class Scalar>
KOKKOS_FORCEINLINE_FUNCTION void store_vector(Scalar* target, Vector<Scalar, lanes> vector) {
  memcpy(target, &vector, sizeof vector);
}

template <class Scalar, class Lane, int... k>
[[gnu::always_inline]] inline auto make_vector(const Lane& lane, std::integer_sequence<int, k...>) {
  return Vector<Scalar, sizeof...(k)>{lane(k)...};
}

/// The vector of lane(0), lane(1) and so on.
template <class Scalar, int lanes, class Lane>
[[gnu::always_inline]] inline Vector<Scalar, lanes> make_vector(const Lane& lane) {
  return make_vector<Scalar>(lane, std::make_integer_sequence<int, lanes>());
}

/// Keeps the lanes before `edge`, or those from it on. The others become 0, whatever they held.
template <bool before, class Scalar, int lanes>
KOKKOS_FORCEINLINE_FUNCTION Vector<Scalar, lanes> keep_lanes(Vector<Scalar, lanes> vector,
                                                             int edge) {
  if constexpr (has_vector_types && lanes > 1) {
    using Integer = std::conditional_t<sizeof(Scalar) == 4, std::int32_t, std::int64_t>;
    const auto lane = make_vector<Integer, lanes>([](int k) { return Integer{k}; });
    return (before ? lane < edge : lane >= edge) ? vector : Vector<Scalar, lanes>{};
  } else {
    for (int k = 0; k < lanes; ++k) {
      if ((k < edge) != before) vector[k] = 0;
    }
    return vector;
  }
}

template <class Scalar, int lanes>
[[gnu::always_inline]] inline Scalar sum_lanes(Vector<Scalar, lanes> vector) {
  if constexpr (lanes == 1) {
    return vector[0];
  } else {
    auto half = make_vector<Scalar, lanes / 2>([&](int k) { return vector[k]; });
    half += make_vector<Scalar, lanes / 2>([&](int k) { return vector[k + lanes / 2]; });
    return sum_lanes<Scalar, lanes / 2>(half);
  }
}

/// Keeps the compiler from loading a vector again for each of its uses.
template <class V>
KOKKOS_FORCEINLINE_FUNCTION V in_register(V vector) {
#if SPADIX_VECTOR_TYPES && defined(__AVX__)
  asm("" : "+v"(vector));
#endif
  return vector;
}

/// For the vectors of `sum_each`: in each block of `block` lanes, the sums of neighbouring runs of
/// `run` lanes, first those of `a` and then those of `b`. These are the shuffles that hardware has.
template <int run, int block, class V, int... k>
[[gnu::always_inline]] inline V add_pairs(V a, V b, std::integer_sequence<int, k...> /*lanes*/) {
  constexpr int n = sizeof...(k);
  constexpr auto from = [](int lane) {
    const int within = lane % (block / 2);
    return lane / block * block + within / run * 2 * run + within % run +
           (lane % block >= block / 2 ? n : 0);
  };
#if SPADIX_VECTOR_TYPES && (defined(__clang__) || __GNUC__ >= 12)
  return __builtin_shufflevector(a, b, from(k)...) +
         __builtin_shufflevector(a, b, from(k) + run...);
#else
  return V{((from(k) < n ? a : b)[from(k) % n] + (from(k) < n ? a : b)[from(k) % n + run])...};
#endif
}

/// With `count` equal to `lanes`: lane k is the sum of the lanes of vectors[k].
template <class Scalar, int lanes, int count = lanes>
[[gnu::always_inline]] inline Vector<Scalar, lanes> sum_each(const Vector<Scalar, lanes>* vectors) {
  if constexpr (count == 1) {
    return vectors[0];
  } else {
    constexpr int near = std::min(lanes, 16 / static_cast<int>(sizeof(Scalar)));
    return add_pairs<(count <= near ? 1 : near), (count <= near ? near : lanes)>(
        sum_each<Scalar, lanes, count / 2>(vectors),
        sum_each<Scalar, lanes, count / 2>(vectors + count / 2),
        std::make_integer_sequence<int, lanes>());
  }
}

/// Whether `stream_vector` differs from `store_vector` at the native width.
inline constexpr bool can_stream = SPADIX_STREAMS != 0;

/// A store that bypasses the caches, to an aligned target. `finish_streams` must follow.
template <int lanes, class Scalar>
KOKKOS_FORCEINLINE_FUNCTION void stream_vector(Scalar* target, Vector<Scalar, lanes> vector) {
#if SPADIX_STREAMS
  if constexpr (lanes == native_lanes<Scalar>) {
#ifdef __AVX512F__
    return _mm512_stream_ps(reinterpret_cast<float*>(target), reinterpret_cast<__m512>(vector));
#else
    return _mm256_stream_ps(reinterpret_cast<float*>(target), reinterpret_cast<__m256>(vector));
#endif
  }
#endif
  store_vector<lanes>(target, vector);
}

inline void finish_streams() {
#if SPADIX_STREAMS
  _mm_sfence();
#endif
}

}  // namespace spadix::detail
