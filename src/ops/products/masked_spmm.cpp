#include <spadix/ops/products/masked_spmm.hpp>
#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/shared_columns.hpp>

namespace spadix::detail {
namespace {

/// The schedule's columns are the result's members.
template <class Scalar>
struct MaskedSpmm : Adds<double> {
  struct Line : Span {
    Offset column;
  };

  RowEntries rows;
  Strided<const Scalar> a;
  StridedBatch<const Scalar> x;
  Positions at;
  Strided<Scalar> y;
  bool transposed;
  Offset summed;

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset entry) const {
    const Offset i = at.row(entry);
    const Offset j = at.column(entry);
    return {rows.row(transposed ? j : i), transposed ? i : j};
  }
  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset member, Steps steps) const {
    double sum = 0;
    for (Offset b = member; b < member + summed; ++b) {
      for (Offset p = steps.begin; p < steps.end; p += steps.step)
        sum += a(b, rows.entry(p)) * x(b, rows.columns[p], line.column);
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset entry, Offset member, double sum) const {
    y(member, entry) = static_cast<Scalar>(sum);
  }
};

/// One thread owns each element of dx, so there are no atomics.
template <class Scalar>
struct MaskedSpmmAdjoint {
  RowEntries a_columns;
  Strided<const Scalar> a;
  RowEntries dy_rows;
  Strided<const Scalar> dy;
  StridedBatch<Scalar> dx;
  Offset width;
  Offset too_long;
  Offset summed;

  /// For a run of elements of the rows that a's columns reach, through all the members.
  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    for_member_runs(begin, end, a_columns.lines * width, [&](Offset member, Span run) {
      for (Offset b = member; b < member + summed; ++b) add(b, run.begin, run.end);
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(Offset b, Offset begin, Offset end) const {
    for (Offset line = begin / width; line * width < end; ++line) {
      const Span own = a_columns.line(line);
      if (own.size() >= too_long) continue;
      const Offset k = a_columns.row_of(line);
      const Offset first = begin - line * width;
      const Offset last = end - line * width;
      for (Offset p = own.begin; p < own.end; ++p) {
        const Span row = dy_rows.row(a_columns.columns[p]);
        if (row.size() == 0 || (first > 0 && dy_rows.columns[row.end - 1] < first)) continue;
        const Scalar factor = a(b, a_columns.entry(p));
        for (Offset q = first > 0 ? advance(dy_rows.columns, row.begin, row.end, first) : row.begin;
             q < row.end && dy_rows.columns[q] < last; ++q) {
          dx(b, k, dy_rows.columns[q]) += factor * dy(b, dy_rows.entry(q));
        }
      }
    }
  }
};

}  // namespace

void masked_spmm(const Context& ctx, const Operand& a, const Array& x, const Operand& y) {
  with_scalar(x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const Offset summed = summed_members(y.values, a.values, x);
    reduce_spans(ctx, "spadix::masked_spmm::entries", y.support.nnz(), y.values.members,
                 summed * mean_length(a.support),
                 MaskedSpmm<Scalar>{{},
                                    row_entries(ctx, a.support),
                                    values_by_member<const Scalar>(a.values),
                                    x.strided_batch<const Scalar>(),
                                    positions_of(ctx, y.support.structure),
                                    values_by_member<Scalar>(y.values),
                                    y.support.transposed,
                                    summed});
  });
}

void masked_spmm_adjoint(const Context& ctx, const Operand& a, const Operand& dy, const Array& dx) {
  // dx is summed in place, over a column of a and perhaps over the members.
  const Offset summed = summed_members(dx, a.values, dy.values);
  if (dx.type == ScalarType::float32 && (summed > 1 || has_long_rows(ctx, a.support.flipped()))) {
    const Array sums = scratch_array(ctx, "spadix::masked_spmm_adjoint::sums", ScalarType::float64,
                                     dx.rows, dx.cols, dx.members);
    masked_spmm_adjoint(ctx, {a.support, in_double(ctx, a.values)},
                        {dy.support, in_double(ctx, dy.values)}, sums);
    return copy(ctx, sums, dx);
  }
  const RowEntries a_columns = row_entries(ctx, a.support.flipped());
  const Offset too_long = least_for_dots(ctx, a.support.flipped());
  // A piece has about 16 entries of each row of dy that it meets.
  const Offset piece = std::clamp<Offset>(dx.cols / (1 + mean_length(dy.support) / 16), 1, 512);
  fill(ctx, dx, 0);
  with_scalar(dx.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_pieces(ctx, "spadix::masked_spmm_adjoint::rows", dx.members * a_columns.lines * dx.cols,
               piece,
               1 + 4 * summed * (1 + mean_length(a.support.flipped())) *
                       (1 + mean_length(dy.support)) / (1 + dx.cols),
               MaskedSpmmAdjoint<Scalar>{a_columns, values_by_member<const Scalar>(a.values),
                                         row_entries(ctx, dy.support),
                                         values_by_member<const Scalar>(dy.values),
                                         dx.strided_batch<Scalar>(), dx.cols, too_long, summed});
  });
  if (ctx.schedule() == Schedule::teams && has_long_rows(ctx, a.support.flipped()))
    sparse_dots(ctx, a.transposed(), dy.transposed(), {{}, dx}, too_long);
}

}  // namespace spadix::detail
