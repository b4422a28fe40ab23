#pragma once

#include <spadix/backends/cpu/twin_rows.hpp>

namespace spadix::detail {

/// From a list of lanes GCC would load a vector that lies in memory one lane at a time.
template <class Part, int... k>
[[gnu::always_inline]] inline Part swap_pairs(Part z, std::integer_sequence<int, k...> /*lanes*/) {
#if defined(__clang__) || (__GNUC__ >= 12 && !defined(__CUDACC__))
  return __builtin_shufflevector(z, z, (k ^ 1)...);
#else
  constexpr int n = sizeof...(k);
  using Lanes = Vector<std::conditional_t<sizeof(Part) == 4 * n, std::int32_t, std::int64_t>, n>;
  return __builtin_shuffle(z, Lanes{(k ^ 1)...});
#endif
}

/// i sign z, for the complex numbers in a vector.
template <int lanes, class Scalar, class Part>
[[gnu::always_inline]] inline Part turned(Part z, Scalar sign) {
  const Part signs =
      sign * make_vector<Scalar, lanes>([](int k) { return Scalar(k % 2 == 0 ? -1 : 1); });
  return signs * swap_pairs(z, std::make_integer_sequence<int, lanes>());
}

/// A register tile on interleaved complex numbers. It sums the products with the factors' real
/// parts and with their imaginary parts apart. So an entry costs two multiply-adds a vector and no
/// shuffle, and conjugates cost one sign a row.
template <class Reals>
struct ComplexTile : Reals {
  using Part = typename Reals::Part;
  using Row = typename Reals::Row;

  struct Sum : Reals::Sum {
    typename Reals::Sum imaginary;

    [[gnu::always_inline]] void operator+=(const Sum& other) {
      Reals::Sum::operator+=(other);
      imaginary += other.imaginary;
    }
  };

  explicit ComplexTile(Offset its_width) : Reals{its_width} {}

  template <class Scalar>
  [[gnu::always_inline]] void add_scaled(Sum& sum, ComplexFactor<Scalar> factor, Row row) const {
    if constexpr (Reals::vector_count > 2) row.data = opaque(row.data);
    SPADIX_UNROLL
    for (int v = 0; v < Reals::vector_count; ++v) {
      Part part = this->part_of(row, v);
      if constexpr (sizeof(Part) >= 16) Reals::Width::pin(part);
      add_to_part(sum, v, factor, part);
    }
  }

  [[gnu::always_inline]] void keep_if(bool wanted, Sum& sum) const {
    Reals::keep_if(wanted, sum);
    Reals::keep_if(wanted, sum.imaginary);
  }

  /// The sum that `blend` takes. With a `sign` of -1 it is that for the conjugate factors.
  template <class Scalar>
  [[gnu::always_inline]] Sum joined(const Sum& sum, Scalar sign) const {
    Sum whole{};
    SPADIX_UNROLL
    for (int v = 0; v < Reals::vector_count; ++v) {
      whole.part[v] = sum.part[v] + turned<Reals::lane_count>(sum.imaginary.part[v], sign);
    }
    return whole;
  }
};

template <class Sum, class Scalar, class Part>
[[gnu::always_inline]] inline void add_to_part(Sum& sum, int v, ComplexFactor<Scalar> factor,
                                               Part part) {
  sum.part[v] += factor.re * part;
  sum.imaginary.part[v] += factor.im * part;
}

/// The same with one sum and a shuffle for each entry, for sums that live in memory.
template <class Reals>
struct TurningTile : Reals {
  using Sum = typename Reals::Sum;

  explicit TurningTile(Offset its_width) : Reals{its_width} {}

  /// `source` is a dense row, or one that is loaded already.
  template <class Scalar, class Source>
  [[gnu::always_inline]] void add_scaled(Sum& sum, ComplexFactor<Scalar> factor,
                                         const Source& source) const {
    SPADIX_UNROLL
    for (int v = 0; v < Reals::vector_count; ++v) {
      const auto part = this->part_of(source, v);
      auto product = turned<Reals::lane_count>(part, factor.im);
      // Each copy of this loop must fuse the same multiplication.
      if constexpr (sizeof product >= 16) Reals::Width::pin(product);
      sum.part[v] += product + factor.re * part;
    }
  }
};

/// The columns are contiguous, and an even number. Each vector takes two registers, of which
/// AVX-512 has twice as many.
template <template <class> class Tile, class Width, class Scalar,
          int most = Width::bytes == 64 ? 8 : 4>
struct ComplexTiles : ColumnTiles<Width, Scalar, most> {
  using ColumnTiles<Width, Scalar, most>::ColumnTiles;

  template <class Body>
  void for_each(const Body& body) const {
    ColumnTiles<Width, Scalar, most>::for_each([&](auto reals, Offset first) {
      using Reals = decltype(reals);
      if constexpr (Reals::lane_count > 1) body(Tile<Reals>(reals.width), first);
    });
  }
};

template <class Width, class Scalar>
using TurningTiles = ComplexTiles<TurningTile, Width, Scalar>;

template <class Width, class Scalar>
struct TilesFor<Width, ComplexFactor<Scalar>> {
  using Rows = ComplexTiles<ComplexTile, Width, Scalar>;
  using Twins = ComplexTiles<ComplexTile, Width, Scalar,
                             Width::bytes == 64 ? twin_vectors : twin_vectors / 2>;
};

}  // namespace spadix::detail
