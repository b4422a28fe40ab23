#pragma once

#include <spadix/backends/primitives/factors.hpp>
#include <spadix/backends/primitives/teams.hpp>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

template <class Scalar>
inline constexpr int full_pack = pack_bytes / sizeof(Scalar);

/// One lane's part of a dense row: `packs` runs of `pack` columns. Its neighbours have the runs
/// between, so that their loads together cover whole cache lines. Only packs of one column can be
/// read from a row that is not contiguous and aligned.
template <class Scalar, int pack, int packs>
struct LaneTile {
  static constexpr int columns = pack * packs;
  using Part = Pack<Scalar, pack>;

  struct Sum {
    Part part[packs];

    KOKKOS_FORCEINLINE_FUNCTION Scalar& operator[](int k) {
      return part[k / pack].scalars[k % pack];
    }
    KOKKOS_FORCEINLINE_FUNCTION Scalar operator[](int k) const {
      return part[k / pack].scalars[k % pack];
    }
  };

  /// For the columns from `panel` on, of `width` in all.
  KOKKOS_FORCEINLINE_FUNCTION LaneTile(Offset panel, int lane, int lanes, Offset width,
                                       bool aligned_output = false)
      : first(panel + Offset{lane} * pack), step(lanes * pack), writes_packs(aligned_output) {
    SPADIX_UNROLL
    for (int v = 0; v < packs; ++v) count += start(v) < width ? 1 : 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION Offset start(int v) const { return first + Offset{v} * step; }

  /// Columns past the edge are 0.
  KOKKOS_FORCEINLINE_FUNCTION Sum load(StridedRow<const Scalar> row) const {
    Sum loaded{};
    SPADIX_UNROLL
    for (int v = 0; v < packs; ++v) {
      const Scalar* source = row.data + start(v) * (pack > 1 ? 1 : row.stride);
      if (v < count) loaded.part[v] = read_only(reinterpret_cast<const Part*>(source));
    }
    return loaded;
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_scaled(Sum& sum, Scalar factor, const Sum& row) const {
    SPADIX_UNROLL
    for (int k = 0; k < columns; ++k) sum[k] += factor * row[k];
  }
  /// A pack holds whole complex numbers.
  KOKKOS_FORCEINLINE_FUNCTION void add_scaled(Sum& sum, ComplexFactor<Scalar> factor,
                                              const Sum& row) const {
    static_assert(pack % 2 == 0);
    SPADIX_UNROLL
    for (int k = 0; k < columns; k += 2) {
      sum[k] += factor.re * row[k] - factor.im * row[k + 1];
      sum[k + 1] += factor.re * row[k + 1] + factor.im * row[k];
    }
  }
  KOKKOS_FORCEINLINE_FUNCTION void add_scaled(Sum& sum, ComplexFactor<Scalar> factor,
                                              StridedRow<const Scalar> row) const {
    add_scaled(sum, factor, load(row));
  }
  KOKKOS_FORCEINLINE_FUNCTION void add_scaled(Sum& sum, Scalar factor,
                                              StridedRow<const Scalar> row) const {
    add_scaled(sum, factor, load(row));
  }

  KOKKOS_FORCEINLINE_FUNCTION Scalar dot(const Sum& left, const Sum& right) const {
    Scalar sum = 0;
    SPADIX_UNROLL
    for (int k = 0; k < columns; ++k) sum += left[k] * right[k];
    return sum;
  }

  KOKKOS_FORCEINLINE_FUNCTION void blend(StridedRow<Scalar> row, Scalar alpha, const Sum& sum,
                                         Scalar beta) const {
    SPADIX_UNROLL
    for (int v = 0; v < packs; ++v) {
      if (v >= count) continue;
      if (pack > 1 && writes_packs) {
        Part& target = *reinterpret_cast<Part*>(row.data + start(v));
        Part result{};
        if (beta != 0) result = target;
        SPADIX_UNROLL
        for (int k = 0; k < pack; ++k)
          detail::blend(result.scalars[k], alpha, sum.part[v].scalars[k], beta);
        target = result;
      } else {
        SPADIX_UNROLL
        for (int k = 0; k < pack; ++k)
          detail::blend(row[start(v) + k], alpha, sum.part[v].scalars[k], beta);
      }
    }
  }

  Offset first;
  int step;
  int count = 0;  // of the packs that lie before the edge
  bool writes_packs;
};

/// A team's threads as groups of lanes.
struct Lanes {
  explicit Lanes(int its_count) : count(its_count) {
    while (1 << bits < count) ++bits;
  }
  KOKKOS_FORCEINLINE_FUNCTION int lane(int thread) const { return thread & (count - 1); }
  KOKKOS_FORCEINLINE_FUNCTION int group(int thread) const { return thread >> bits; }

  int count;  // a power of two
  int bits = 0;
};

/// A tuning's parameter, or the schedule's own choice.
inline int chosen(int parameter, int otherwise) { return parameter > 0 ? parameter : otherwise; }

}  // namespace spadix::detail
