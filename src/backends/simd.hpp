// Short vectors for the CPU schedules.
#pragma once

#include <cstring>
#include <spadix/backends/compat.hpp>
#include <spadix/backends/types.hpp>

namespace spadix::detail {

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
#if defined(__GNUC__) && !defined(__CUDACC__) && !defined(__HIPCC__)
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

/// Adds a vector's halves until `kept` lanes are left.
template <int kept, int lanes, class Scalar>
[[gnu::always_inline]] inline Vector<Scalar, kept> fold_lanes(Vector<Scalar, lanes> vector) {
  if constexpr (lanes == kept) {
    return vector;
  } else {
    Vector<Scalar, lanes / 2> halves[2];
    memcpy(halves, &vector, sizeof vector);
    halves[0] += halves[1];
    return fold_lanes<kept, lanes / 2, Scalar>(halves[0]);
  }
}

/// totals[k] = the sum of the lanes of vectors[k]. Four vectors share their last two additions.
template <int lanes, int count, class Scalar>
[[gnu::always_inline]] inline void sum_lanes(const Vector<Scalar, lanes>* vectors, Scalar* totals) {
  if constexpr (count == 4 && lanes >= 4) {
    using Quad = Vector<Scalar, 4>;
    const auto pair = [&](int k) {
      const Quad a = fold_lanes<4, lanes, Scalar>(vectors[k]);
      const Quad b = fold_lanes<4, lanes, Scalar>(vectors[k + 1]);
      Quad sum{a[0], a[1], b[0], b[1]};
      sum += Quad{a[2], a[3], b[2], b[3]};
      return sum;
    };
    const Quad ab = pair(0);
    const Quad cd = pair(2);
    Quad sum{ab[0], ab[2], cd[0], cd[2]};
    sum += Quad{ab[1], ab[3], cd[1], cd[3]};
    store_vector<4>(totals, sum);
  } else {
    SPADIX_UNROLL
    for (int k = 0; k < count; ++k) totals[k] = fold_lanes<1, lanes, Scalar>(vectors[k])[0];
  }
}

}  // namespace spadix::detail
