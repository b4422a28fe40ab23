#pragma once

#include <spadix/backends/cpu/twin_rows.hpp>

namespace spadix::detail {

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
    constexpr int lanes = Reals::lane_count;
    const Part signs =
        sign * make_vector<Scalar, lanes>([](int k) { return Scalar(k % 2 == 0 ? -1 : 1); });
    Sum whole{};
    SPADIX_UNROLL
    for (int v = 0; v < Reals::vector_count; ++v) {
      const Part other = sum.imaginary.part[v];
      whole.part[v] =
          sum.part[v] + signs * make_vector<Scalar, lanes>([&](int k) { return other[k ^ 1]; });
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

/// The columns are contiguous, and an even number.
template <class Width, class Scalar, int most>
struct ComplexTiles : ColumnTiles<Width, Scalar, most> {
  using ColumnTiles<Width, Scalar, most>::ColumnTiles;

  template <class Body>
  void for_each(const Body& body) const {
    ColumnTiles<Width, Scalar, most>::for_each([&](auto reals, Offset first) {
      using Reals = decltype(reals);
      if constexpr (Reals::lane_count > 1) body(ComplexTile<Reals>(reals.width), first);
    });
  }
};

/// Half as many vectors as for real factors, but for AVX-512, which has twice the registers.
template <class Width, class Scalar>
struct TilesFor<Width, ComplexFactor<Scalar>> {
  using Rows = ComplexTiles<Width, Scalar, Width::bytes == 64 ? 8 : 4>;
  using Twins = ComplexTiles<Width, Scalar, Width::bytes == 64 ? twin_vectors : twin_vectors / 2>;
};

}  // namespace spadix::detail
