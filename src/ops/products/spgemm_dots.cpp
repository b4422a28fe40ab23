#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/shared_columns.hpp>

namespace spadix::detail {
namespace {

/// The schedule's columns are the result's members.
template <class Scalar>
struct SparseDots : Adds<double> {
  /// The shorter of the two rows, which is walked while the other is searched.
  struct Line : Span {
    Span other;
    bool is_left;
  };

  RowEntries left;
  RowEntries right;
  Strided<const Scalar> a;
  Strided<const Scalar> b;
  Positions at;  // without rows if `out` is dense
  bool transposed;
  StridedBatch<Scalar> out;
  Offset least;
  Offset summed;

  KOKKOS_FUNCTION Offset row(Offset k) const {
    return at.rows == nullptr ? k / at.width : transposed ? at.column(k) : at.row(k);
  }
  KOKKOS_FUNCTION Offset column(Offset k) const { return transposed ? at.row(k) : at.column(k); }

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset k) const {
    const Span own = left.row(row(k));
    const Span other = own.size() < least ? Span{0, 0} : right.row(column(k));
    return own.size() <= other.size() ? Line{own, other, true} : Line{other, own, false};
  }

  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset member, Steps steps) const {
    double sum = 0;
    const bool is_left = line.is_left;
    for_shared(is_left ? left.columns : right.columns, steps,
               is_left ? right.columns : left.columns, line.other, [&](Offset p, Offset q) {
                 const Offset in_a = left.entry(is_left ? p : q);
                 const Offset in_b = right.entry(is_left ? q : p);
                 for (Offset m = member; m < member + summed; ++m) sum += a(m, in_a) * b(m, in_b);
               });
    return sum;
  }

  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset k, Offset member, double sum) const {
    if (least > 0 && left.row(row(k)).size() < least) return;
    (at.rows == nullptr ? out(member, row(k), column(k)) : out(member, 0, k)) =
        static_cast<Scalar>(sum);
  }
};

}  // namespace

void sparse_dots(const Context& ctx, const Operand& left, const Operand& right, const Operand& out,
                 Offset least) {
  if (out.values.size() == 0) return;
  const Positions at = out.support ? positions_of(ctx, out.support.structure)
                                   : Positions{nullptr, nullptr, out.values.cols};
  with_scalar(out.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    reduce_spans(ctx, "spadix::spgemm::dots", out.values.rows * out.values.cols, out.values.members,
                 std::min(mean_length(left.support), mean_length(right.support)),
                 SparseDots<Scalar>{{},
                                    row_entries(ctx, left.support),
                                    row_entries(ctx, right.support),
                                    values_by_member<const Scalar>(left.values),
                                    values_by_member<const Scalar>(right.values),
                                    at,
                                    out.support.transposed,
                                    out.values.strided_batch<Scalar>(),
                                    least,
                                    summed_members(out.values, left.values, right.values)});
  });
}

}  // namespace spadix::detail
