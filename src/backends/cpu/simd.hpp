// Short vectors for the CPU schedules. Whatever takes or returns one is always inlined, because
// the way to pass it differs between the widths' instruction sets.
#pragma once

#include <algorithm>
#include <cstring>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/vector_width.hpp>
#include <utility>

namespace spadix::detail {

/// A vector of one lane, which compilers would keep in memory.
template <class Scalar>
struct OneLane {
  Scalar lane;

  [[gnu::always_inline]] Scalar operator[](int /*k*/) const { return lane; }
  [[gnu::always_inline]] void operator+=(OneLane other) { lane += other.lane; }
  [[gnu::always_inline]] friend OneLane operator*(OneLane a, OneLane b) {
    return {a.lane * b.lane};
  }
  [[gnu::always_inline]] friend OneLane operator*(Scalar a, OneLane b) { return {a * b.lane}; }
};

template <class Scalar, int lanes>
struct VectorOf {
  typedef Scalar type  // NOLINT(modernize-use-using): GCC drops the attribute from an alias
      __attribute__((vector_size(lanes * sizeof(Scalar))));
};

template <class Scalar>
struct VectorOf<Scalar, 1> {
  using type = OneLane<Scalar>;
};

template <class Scalar, int lanes>
using Vector = typename VectorOf<Scalar, lanes>::type;

template <int lanes, class Scalar>
[[gnu::always_inline]] inline Vector<Scalar, lanes> load_vector(const Scalar* source) {
  Vector<Scalar, lanes> vector;
  memcpy(&vector, source, sizeof vector);
  return vector;
}

template <int lanes, class Scalar>
[[gnu::always_inline]] inline void store_vector(Scalar* target, Vector<Scalar, lanes> vector) {
  memcpy(target, &vector, sizeof vector);
}

/// The same address, with its origin hidden. GCC would otherwise compute that of each of a row's
/// vectors anew, and run out of registers.
template <class T>
[[gnu::always_inline]] inline T* opaque(T* address) {
#if defined(__GNUC__) && !defined(__CUDA_ARCH__)
  asm("" : "+r"(address));
#endif
  return address;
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
[[gnu::always_inline]] inline Vector<Scalar, lanes> keep_lanes(Vector<Scalar, lanes> vector,
                                                               int edge) {
  // Not a comparison: its type would be fixed here, where the width's instructions are not known.
  constexpr int words = lanes * sizeof(Scalar) / 4;
  using Words = Vector<std::int32_t, words>;
  const Words lane = make_vector<std::int32_t, words>([](int k) { return k * lanes / words; });
  const Words is_before = (lane - edge) >> 31;
  return reinterpret_cast<Vector<Scalar, lanes>>(reinterpret_cast<Words>(vector) &
                                                 (before ? is_before : ~is_before));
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
#if defined(__clang__) || (__GNUC__ >= 12 && !defined(__CUDACC__))
  return __builtin_shufflevector(a, b, from(k)...) +
         __builtin_shufflevector(a, b, from(k) + run...);
#else
  using Lanes = Vector<std::conditional_t<sizeof(V) == 4 * n, std::int32_t, std::int64_t>, n>;
  return __builtin_shuffle(a, b, Lanes{from(k)...}) +
         __builtin_shuffle(a, b, Lanes{from(k) + run...});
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

}  // namespace spadix::detail
