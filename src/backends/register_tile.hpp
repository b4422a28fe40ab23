#pragma once

#include <spadix/backends/simd.hpp>
#include <spadix/backends/strided.hpp>

namespace spadix::detail {

/// The columns [first, first + width) of a row, held in `vectors` CPU registers. The last vector
/// ends at the tile's edge and may overlap the one before, so no width needs a mask or a scalar
/// remainder.
template <class Scalar, int lanes, int vectors>
struct RegisterTile {
  struct Sum {
    Vector<Scalar, lanes> part[vectors];

    KOKKOS_FORCEINLINE_FUNCTION void operator+=(const Sum& other) {
      SPADIX_UNROLL
      for (int v = 0; v < vectors; ++v) part[v] += other.part[v];
    }
  };

  Offset first;
  Offset width;

  KOKKOS_FORCEINLINE_FUNCTION Offset start(int v) const {
    return vectors > 1 && v == vectors - 1 ? width - lanes : Offset{v} * lanes;
  }

  /// Only a tile of one column can read a row that is not contiguous.
  KOKKOS_FORCEINLINE_FUNCTION const Scalar* address(StridedRow<const Scalar> row) const {
    return lanes == 1 ? &row[first] : row.data + first;
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_scaled(Sum& sum, Scalar factor,
                                              StridedRow<const Scalar> row) const {
    const Scalar* source = address(row);
    SPADIX_UNROLL
    for (int v = 0; v < vectors; ++v) sum.part[v] += factor * load_vector<lanes>(source + start(v));
  }

  KOKKOS_FORCEINLINE_FUNCTION void prefetch(StridedRow<const Scalar> row) const {
    constexpr int per_line = 64 / sizeof(Scalar);
    SPADIX_UNROLL
    for (int j = 0; j < lanes * vectors; j += per_line) detail::prefetch(address(row) + j);
  }

  KOKKOS_FORCEINLINE_FUNCTION void blend(StridedRow<Scalar> row, Scalar alpha, const Sum& sum,
                                         Scalar beta) const {
    if (lanes == 1 || row.stride != 1) {
      Scalar spilled[lanes * vectors];
      store(spilled, sum);
      for (Offset j = 0; j < (lanes == 1 ? 1 : width); ++j) {
        detail::blend(row[first + j], alpha, spilled[j], beta);
      }
    } else {
      // Every load comes before any store, because vectors may overlap.
      Sum result;
      SPADIX_UNROLL
      for (int v = 0; v < vectors; ++v) result.part[v] = alpha * sum.part[v];
      if (beta != 0) add_scaled(result, beta, {row.data, 1});
      store(row.data + first, result);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void store(Scalar* target, const Sum& sum) const {
    SPADIX_UNROLL
    for (int v = 0; v < vectors; ++v) store_vector<lanes>(target + start(v), sum.part[v]);
  }
};

}  // namespace spadix::detail
