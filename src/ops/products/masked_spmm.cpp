#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/products/masked_spmm.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct MaskedSpmm {
  RowEntries rows;
  StridedRow<const Scalar> a;
  Strided<const Scalar> x;
  StridedRow<Scalar> y;
  bool transposed;

  KOKKOS_FUNCTION void operator()(Offset entry, Offset row, Offset column) const {
    const Offset i = transposed ? column : row;
    const Offset j = transposed ? row : column;
    Scalar sum = 0;
    for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) {
      sum += a[rows.entry(p)] * x(rows.columns[p], j);
    }
    y[entry] = sum;
  }
};

/// One thread owns a row of dx, so there are no atomics.
template <class Scalar>
struct MaskedSpmmAdjoint {
  RowEntries a_columns;
  StridedRow<const Scalar> a;
  RowEntries dy_rows;
  StridedRow<const Scalar> dy;
  Strided<Scalar> dx;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    for (Offset p = a_columns.offsets[k]; p < a_columns.offsets[k + 1]; ++p) {
      const Offset i = a_columns.columns[p];
      const Scalar factor = a[a_columns.entry(p)];
      for (Offset q = dy_rows.offsets[i]; q < dy_rows.offsets[i + 1]; ++q) {
        dx(k, dy_rows.columns[q]) += factor * dy[dy_rows.entry(q)];
      }
    }
  }
};

}  // namespace

void masked_spmm(const Context& ctx, const Operand& a, const Array& x, const Operand& y) {
  with_scalar(x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_entries(
        ctx, "spadix::masked_spmm::entries", y.support.structure,
        MaskedSpmm<Scalar>{row_entries(ctx, a.support), a.values.strided<const Scalar>().row(0),
                           x.strided<const Scalar>(), y.values.strided<Scalar>().row(0),
                           y.support.transposed});
  });
}

void masked_spmm_adjoint(const Context& ctx, const Operand& a, const Operand& dy, const Array& dx) {
  fill(ctx, dx, 0);
  with_scalar(dx.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::masked_spmm_adjoint::rows", dx.rows,
             MaskedSpmmAdjoint<Scalar>{
                 row_entries(ctx, a.support.flipped()), a.values.strided<const Scalar>().row(0),
                 row_entries(ctx, dy.support), dy.values.strided<const Scalar>().row(0),
                 dx.strided<Scalar>()},
             work_per_row(a.support.flipped()) * work_per_row(dy.support) / 4);
  });
}

}  // namespace spadix::detail
