// c = a b and db = a^T dc are one product, at the entries of its result, and da = dc b^T is a dot
// product for each entry. One thread owns each entry of a result, so there are no atomics.
#include <spadix/ops/products/shared_columns.hpp>
#include <spadix/ops/products/spgemm.hpp>

namespace spadix::detail {
namespace {

/// Adds a_ik times row k of b to row i of c, for each entry of row i of a.
template <class Scalar>
struct AddRows {
  RowEntries a_rows;
  RowEntries b_rows;
  RowEntries c_rows;
  const Scalar* a;
  const Scalar* b;
  Scalar* c;
  Offset too_long;

  KOKKOS_FORCEINLINE_FUNCTION void add_to(Span c_i, Span a_i) const {
    for (Offset p = a_i.begin; p < a_i.end; ++p) {
      const Span b_k = b_rows.row(a_rows.columns[p]);
      const Scalar a_ik = a[a_rows.entry(p)];
      const auto add = [&](Offset in_b, Offset in_c) {
        c[c_rows.entry(in_c)] += a_ik * b[b_rows.entry(in_b)];
      };
      if (b_k.size() <= c_i.size()) {
        for_shared(b_rows.columns, {b_k.begin, b_k.end, 1}, c_rows.columns, c_i, add);
      } else {
        for_shared(c_rows.columns, {c_i.begin, c_i.end, 1}, b_rows.columns, b_k,
                   [&](Offset in_c, Offset in_b) { add(in_b, in_c); });
      }
    }
  }

  /// For a run of c's positions.
  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    for (Offset line = 0; begin < end; ++line) {
      if (c_rows.offsets[line + 1] <= begin) {
        line += bisect(c_rows.lines - line,
                       [&](Offset k) { return c_rows.offsets[line + k + 1] > begin; });
      }
      const Offset stop = c_rows.offsets[line + 1] < end ? c_rows.offsets[line + 1] : end;
      const Span a_i = a_rows.row(c_rows.row_of(line));
      if (a_i.size() < too_long) add_to({begin, stop}, a_i);
      begin = stop;
    }
  }
};

void multiply_sparse(const Context& ctx, const Operand& a, const Operand& b, const Operand& c) {
  // c is summed in place, over a row of a.
  if (c.values.type == ScalarType::float32 && has_long_rows(ctx, a.support)) {
    const Array sums =
        scratch_array(ctx, "spadix::spgemm::sums", ScalarType::float64, 1, c.values.cols);
    multiply_sparse(ctx, {a.support, in_double(ctx, a.values)},
                    {b.support, in_double(ctx, b.values)}, {c.support, sums});
    return copy(ctx, sums, c.values);
  }
  const Array left = contiguous(ctx, a.values);
  const Array right = contiguous(ctx, b.values);
  const Offset too_long = least_for_dots(ctx, a.support);
  // Each piece searches all the rows that it meets, so it has as many entries as there are of
  // those.
  const Offset piece =
      std::clamp<Offset>(mean_length(a.support), 16, std::min<Offset>(too_long, 1024));
  fill(ctx, c.values, 0);
  with_scalar(c.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_pieces(ctx, "spadix::spgemm::rows", c.support.nnz(), piece,
               4 + 4 * (1 + mean_length(a.support)) * (1 + mean_length(b.support)) /
                       (1 + mean_length(c.support)),
               AddRows<Scalar>{row_entries(ctx, a.support), row_entries(ctx, b.support),
                               row_entries(ctx, c.support), left.as<const Scalar>(),
                               right.as<const Scalar>(), c.values.as<Scalar>(), too_long});
  });
  if (ctx.schedule() == Schedule::teams && has_long_rows(ctx, a.support))
    sparse_dots(ctx, a, b.transposed(), c, too_long);
}

}  // namespace

void spgemm(const Context& ctx, const std::array<Operand, 3>& matrices, std::size_t target) {
  const auto& [a, b, c] = matrices;
  if (target == 0) return sparse_dots(ctx, c, b, a);
  target == 1 ? multiply_sparse(ctx, a.transposed(), c, b) : multiply_sparse(ctx, a, b, c);
}

}  // namespace spadix::detail
