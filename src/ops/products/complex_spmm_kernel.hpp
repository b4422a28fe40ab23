// The kernel of spmm_kernel.hpp for complex values, on the parts of x and y as real columns.
#pragma once

#include <spadix/backends/primitives/factors.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {

/// With `joins`, the tile sums two parts apart, and applies `sign` once a row when it joins them.
template <class T, bool permuted, bool joins>
struct ComplexSpmm {
  using Scalar = T;
  using Factor = ComplexFactor<Scalar>;

  Spmm<Scalar, permuted> reals;  // whose `values` has two for each entry
  Scalar sign;                   // of the values' imaginary parts

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum, Offset p,
                                             Offset k) const {
    const Scalar* value = reals.values + 2 * (permuted ? read_only(reals.order + p) : p);
    const Scalar im = read_only(value + 1);
    tile.add_scaled(sum, Factor{read_only(value), joins ? im : sign * im}, reals.x.row(k));
  }
  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum,
                                             Offset p) const {
    add_entry(tile, sum, p, read_only(reals.columns + p));
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void finish_row(const Tile& tile, const typename Tile::Sum& sum,
                                              Offset row) const {
    const StridedRow<Scalar> target{reals.y.row(row).data, 1};
    if constexpr (joins) {
      tile.blend(target, reals.alpha, tile.joined(sum, sign), reals.beta);
    } else {
      tile.blend(target, reals.alpha, sum, reals.beta);
    }
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(const Tile& tile, Offset p) const {
    if (permuted) prefetch(reals.values + 2 * reals.order[p]);
    tile.prefetch(reals.x.row(reals.columns[p]));
  }
  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(const Tile& tile, Offset p, Offset k) const {
    reals.look_ahead(tile, 2 * p, k);
  }

  ComplexSpmm from_column(Offset j) const { return {reals.from_column(j), sign}; }
  ComplexSpmm from_entry(Offset p, Offset k) const {
    ComplexSpmm later{reals.from_entry(p, k), sign};
    later.reals.values += p;
    return later;
  }
};

struct ColumnPlan;

/// The kernel on the column schedule, for `spmm_scattered`. The values of `a` are contiguous.
void complex_spmm_by_columns(const Context& ctx, const ColumnPlan& plan, double alpha,
                             const Operand& a, const Array& x, double beta, const Array& y);

}  // namespace spadix::detail
