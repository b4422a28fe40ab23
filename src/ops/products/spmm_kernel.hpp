// y_i = alpha sum_p a_p x_{column(p)} + beta y_i, over the entries p of row i.
//
// The transposed product is the same kernel over the pattern's columns, and the adjoints are
// dx = a^T dy and da = sddmm(dy, x).
#pragma once

#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/device.hpp>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// With `permuted`, the rows' entries are not in stored order, and `order` finds their values.
template <class T, bool permuted>
struct Spmm {
  using Scalar = T;

  const Index* columns;
  const Offset* order;
  const Scalar* values;
  Strided<const Scalar> x;
  Strided<Scalar> y;
  Scalar alpha;
  Scalar beta;

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum, Offset p,
                                             Offset k) const {
    tile.add_scaled(sum, read_only(values + (permuted ? read_only(order + p) : p)), x.row(k));
  }
  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum,
                                             Offset p) const {
    add_entry(tile, sum, p, read_only(columns + p));
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void finish_row(const Tile& tile, const typename Tile::Sum& sum,
                                              Offset row) const {
    tile.blend(y.row(row), alpha, sum, beta);
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(const Tile& tile, Offset p) const {
    if (permuted) prefetch(values + order[p]);
    tile.prefetch(x.row(columns[p]));
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(const Tile& tile, Offset p, Offset k) const {
    prefetch(values + p);
    tile.prefetch(x.row(k));
  }

  Spmm from_column(Offset j) const {
    return {columns, order, values, x.from_column(j), y.from_column(j), alpha, beta};
  }
  Spmm from_entry(Offset p, Offset k) const {
    static_assert(!permuted);
    return {columns + p, order, values + p, {x.row(k).data, x.row_stride, x.col_stride},
            y,           alpha, beta};
  }
};

/// `values` is contiguous.
template <class Scalar, bool permuted>
Spmm<Scalar, permuted> make_spmm(const RowGroups& groups, double alpha, const Array& values,
                                 const Array& x, double beta, const Array& y) {
  return {groups.columns.get(),      groups.order.get(),  values.as<const Scalar>(),
          x.strided<const Scalar>(), y.strided<Scalar>(), static_cast<Scalar>(alpha),
          static_cast<Scalar>(beta)};
}

/// Runs the kernel on one block of a CPU's rows, on the calling thread. The rows of its x are
/// contiguous.
template <class Scalar>
void sum_rows_of_block(const Context& ctx, const Spmm<Scalar, false>& kernel, const RowBlock& block,
                       Offset width);

/// y = alpha a x + beta y by the row schedule, for a sparse `a` that is not of whole rows. If it is
/// complex, x and y are `as_reals` of aligned numbers.
void spmm_by_rows(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
                  const Array& y);
/// One kernel of that for a complex `a`, whose entries the plan lists.
void complex_spmm_by_plan(const Context& ctx, const RowPlan& plan, double alpha, const Operand& a,
                          const Array& x, double beta, const Array& y);

inline RowAccess access_of(const RowGroups& groups, const Array& x, double beta, const Array& y) {
  return {x.has_unit_col_stride() ? 1 : x.col_stride,
          x.bytes() + (groups.order ? groups.entries * size_of(y.type) : 0),
          beta == 0 && y.has_rows_of(cache_line) ? y.bytes() : 0,
          x.has_rows_of(pack_bytes),
          y.has_rows_of(pack_bytes),
          x.cols * size_of(x.type),
          beta == 0 && y.has_unit_col_stride()};
}

}  // namespace spadix::detail
