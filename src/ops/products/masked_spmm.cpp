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
    const Span own = rows.row(i);
    double sum = 0;
    for (Offset p = own.begin; p < own.end; ++p) {
      sum += a[rows.entry(p)] * x(rows.columns[p], j);
    }
    y[entry] = static_cast<Scalar>(sum);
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

  KOKKOS_FUNCTION void operator()(Offset line) const {
    const Offset k = a_columns.row_of(line);
    for (Offset p = a_columns.offsets[line]; p < a_columns.offsets[line + 1]; ++p) {
      const Span row = dy_rows.row(a_columns.columns[p]);
      const Scalar factor = a[a_columns.entry(p)];
      for (Offset q = row.begin; q < row.end; ++q) {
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
  if (dx.type == ScalarType::float32 && has_long_rows(ctx, a.support.flipped())) {
    const Array sums = scratch_array(ctx, "spadix::masked_spmm_adjoint::sums", ScalarType::float64,
                                     dx.rows, dx.cols);
    masked_spmm_adjoint(ctx, {a.support, in_double(ctx, a.values)},
                        {dy.support, in_double(ctx, dy.values)}, sums);
    return copy(ctx, sums, dx);
  }
  const RowEntries a_columns = row_entries(ctx, a.support.flipped());
  fill(ctx, dx, 0);
  with_scalar(dx.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::masked_spmm_adjoint::rows", a_columns.lines,
             MaskedSpmmAdjoint<Scalar>{
                 a_columns, a.values.strided<const Scalar>().row(0), row_entries(ctx, dy.support),
                 dy.values.strided<const Scalar>().row(0), dx.strided<Scalar>()},
             work_per_row(a.support.flipped()) * work_per_row(dy.support) / 4);
  });
}

}  // namespace spadix::detail
