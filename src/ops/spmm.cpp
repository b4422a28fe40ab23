// y_i = alpha sum_p a_p x_{column(p)} + beta y_i, over the entries p of row i.
//
// The transposed product is the same kernel over the pattern's columns, and the adjoints are
// dx = a^T dy and da = sddmm(dy, x).
#include <spadix/backends/row_schedule.hpp>
#include <spadix/ops/gemm.hpp>
#include <spadix/ops/products.hpp>

namespace spadix::detail {
namespace {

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
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum,
                                             Offset p) const {
    tile.add_scaled(sum, values[permuted ? order[p] : p], x.row(columns[p]));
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
};

template <class Scalar, bool permuted>
void run(const Context& ctx, const RowGroups& groups, double alpha, const Array& values,
         const Array& x, double beta, const Array& y) {
  const Spmm<Scalar, permuted> kernel{groups.columns.get(),      groups.order.get(),
                                      values.as<const Scalar>(), x.strided<const Scalar>(),
                                      y.strided<Scalar>(),       static_cast<Scalar>(alpha),
                                      static_cast<Scalar>(beta)};
  const RowReads reads{x.has_unit_col_stride(), x.bytes() + (permuted ? values.bytes() : 0)};
  sum_rows(ctx, "spadix::spmm::rows", groups, y.cols, reads, kernel);
}

/// Whole rows are a placement times a dense block, so most of the work is a dense product.
void spmm_whole_rows(const Context& ctx, double alpha, const Operand& a, const Array& x,
                     double beta, const Array& y) {
  const Operand placement = placement_of(ctx, a);
  const Array block = block_of(ctx, a);
  const Array listed = scratch_array(ctx, "spadix::spmm::listed_rows", y.type, block.rows, y.cols);
  if (a.support.transposed) {
    spmm(ctx, 1, placement.transposed(), x, 0, listed);
    gemm(ctx, alpha, block.transposed(), listed, beta, y);
  } else {
    gemm(ctx, 1, block, x, 0, listed);
    spmm(ctx, alpha, placement, listed, beta, y);
  }
}

}  // namespace

void spmm(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y) {
  if (y.size() == 0) return;
  if (!a.support) return gemm(ctx, alpha, a.values, x, beta, y);
  if (a.support.is_whole_rows()) return spmm_whole_rows(ctx, alpha, a, x, beta, y);

  const auto groups = row_groups(ctx, a.support);
  const Array values = contiguous(ctx, a.values);
  const Array rows = packed_rows(ctx, x, groups->entries);
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto kernel = groups->order ? run<Scalar, true> : run<Scalar, false>;
    kernel(ctx, *groups, alpha, values, rows, beta, y);
  });
}

}  // namespace spadix::detail
