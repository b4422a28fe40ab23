// On a CPU: vectors with a lane for each of a few members of a batch.
#pragma once

#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

/// The lanes that `add_pairs` adds: the first of each pair of runs or, if `is_second`, the other.
template <int run, int block, bool is_second, class V, int... k>
[[gnu::always_inline]] inline V pick_runs(V a, V b, std::integer_sequence<int, k...> /*lanes*/) {
  constexpr int n = sizeof...(k);
  constexpr auto from = [](int lane) {
    const int within = lane % (block / 2);
    return lane / block * block + within / run * 2 * run + within % run +
           (lane % block >= block / 2 ? n : 0) + (is_second ? run : 0);
  };
#if defined(__clang__) || (__GNUC__ >= 12 && !defined(__CUDACC__))
  return __builtin_shufflevector(a, b, from(k)...);
#else
  using Lanes = Vector<std::conditional_t<sizeof(V) == 4 * n, std::int32_t, std::int64_t>, n>;
  return __builtin_shuffle(a, b, Lanes{from(k)...});
#endif
}

/// Lane k of vectors[m] changes places with lane m of vectors[k].
template <class Scalar, int lanes, int count = 2>
[[gnu::always_inline]] inline void transpose_vectors(Vector<Scalar, lanes>* vectors) {
  constexpr int near = std::min(lanes, 16 / static_cast<int>(sizeof(Scalar)));
  constexpr int run = count <= near ? 1 : near;
  constexpr int block = count <= near ? near : lanes;
  constexpr auto all = std::make_integer_sequence<int, lanes>();
  Vector<Scalar, lanes> picked[lanes];
  SPADIX_UNROLL
  for (int k = 0; k < lanes; k += 2) {
    picked[k / 2] = pick_runs<run, block, false>(vectors[k], vectors[k + 1], all);
    picked[(k + lanes) / 2] = pick_runs<run, block, true>(vectors[k], vectors[k + 1], all);
  }
  SPADIX_UNROLL
  for (int k = 0; k < lanes; ++k) vectors[k] = picked[k];
  if constexpr (count < lanes) transpose_vectors<Scalar, lanes, 2 * count>(vectors);
}

/// Moves the numbers of `count` members, from `first` on, between an array with a row for each
/// member and one with `lanes` numbers for each column. Spare lanes repeat the last member.
template <class Width, class Scalar>
struct MemberVectors {
  static constexpr int lanes = Width::template lanes<Scalar>;
  using Part = Vector<Scalar, lanes>;

  Offset first;
  int count;

  /// The columns [begin, end).
  void load(Strided<const Scalar> source, Offset begin, Offset end, Scalar* target) const {
    Width::run([=, own = *this]() {
      const Scalar* rows[lanes];
      for (int m = 0; m < lanes; ++m) rows[m] = &source(own.first + std::min(m, own.count - 1), 0);
      Offset j = begin;
      for (; source.col_stride == 1 && j + lanes <= end; j += lanes) {
        Part parts[lanes];
        SPADIX_UNROLL
        for (int m = 0; m < lanes; ++m) parts[m] = load_vector<lanes>(rows[m] + j);
        transpose_vectors<Scalar, lanes>(parts);
        SPADIX_UNROLL
        for (int k = 0; k < lanes; ++k)
          store_vector<lanes>(target + (j - begin + k) * lanes, parts[k]);
      }
      SPADIX_ROLLED
      for (; j < end; ++j) {
        SPADIX_UNROLL
        for (int m = 0; m < lanes; ++m)
          target[(j - begin) * lanes + m] = rows[m][j * source.col_stride];
      }
    });
  }

  /// target = alpha source + beta target, in the columns [begin, end).
  void store(const Scalar* source, Scalar alpha, Scalar beta, Strided<Scalar> target, Offset begin,
             Offset end) const {
    Width::run([=, own = *this]() {
      Offset j = begin;
      for (; target.col_stride == 1 && beta == 0 && j + lanes <= end; j += lanes) {
        Part parts[lanes];
        SPADIX_UNROLL
        for (int k = 0; k < lanes; ++k)
          parts[k] = alpha * load_vector<lanes>(source + (j - begin + k) * lanes);
        transpose_vectors<Scalar, lanes>(parts);
        SPADIX_UNROLL
        for (int m = 0; m < lanes; ++m) {
          if (m < own.count) store_vector<lanes>(target.row(own.first + m).data + j, parts[m]);
        }
      }
      SPADIX_ROLLED
      for (; j < end; ++j) {
        SPADIX_ROLLED
        for (int m = 0; m < own.count; ++m)
          blend(target(own.first + m, j), alpha, source[(j - begin) * lanes + m], beta);
      }
    });
  }
};

}  // namespace spadix::detail
