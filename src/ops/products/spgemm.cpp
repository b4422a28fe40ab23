// All three kernels visit, for each entry (i, k) of a, the columns that row k of b and row i of c
// share. One thread owns each row of the target, so there are no atomics.
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/products/spgemm.hpp>

namespace spadix::detail {
namespace {

/// The first position from `p` on whose column is at least `column`. The last one's is.
KOKKOS_FORCEINLINE_FUNCTION Offset advance(const Index* columns, Offset p, Offset end,
                                           Index column) {
  constexpr Offset stride = 16;
  if (p + stride < end && columns[p + stride] < column) {
    return p + bisect(end - p, [&](Offset k) { return columns[p + k] >= column; });
  }
  while (columns[p] < column) ++p;
  return p;
}

/// Calls visit(p, q) for the positions at which two sorted rows share a column.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void for_shared(const RowEntries& few, Span row, const RowEntries& many,
                                            Span other, const Visit& visit) {
  Offset q = other.begin;
  const Offset end = other.end;
  if (q == end) return;
  const Index last = many.columns[end - 1];
  for (Offset p = row.begin; p < row.end && few.columns[p] <= last; ++p) {
    q = advance(many.columns, q, end, few.columns[p]);
    if (many.columns[q] == few.columns[p]) visit(p, q);
  }
}

template <class Scalar, int target>
struct Spgemm {
  RowEntries a_lines;  // by column if the target is b, and otherwise by row
  RowEntries b_rows;
  RowEntries c_rows;
  Scalar* a;
  Scalar* b;
  Scalar* c;

  KOKKOS_FUNCTION void operator()(Offset line) const {
    const Offset own = a_lines.row_of(line);
    const Span fixed = (target == 1 ? b_rows : c_rows).row(own);
    for (Offset p = a_lines.offsets[line]; p < a_lines.offsets[line + 1]; ++p) {
      const Span met = (target == 1 ? c_rows : b_rows).row(a_lines.columns[p]);
      const Span b_k = target == 1 ? fixed : met;
      const Span c_i = target == 1 ? met : fixed;
      const Scalar a_ik = target == 0 ? 0 : a[a_lines.entry(p)];
      double sum = 0;
      const auto visit = [&](Offset in_b, Offset in_c) {
        Scalar& b_kj = b[b_rows.entry(in_b)];
        Scalar& c_ij = c[c_rows.entry(in_c)];
        if (target == 0) sum += b_kj * c_ij;
        if (target == 1) b_kj += a_ik * c_ij;
        if (target == 2) c_ij += a_ik * b_kj;
      };
      if (b_k.size() <= c_i.size()) {
        for_shared(b_rows, b_k, c_rows, c_i, visit);
      } else {
        for_shared(c_rows, c_i, b_rows, b_k, [&](Offset in_c, Offset in_b) { visit(in_b, in_c); });
      }
      if (target == 0) a[a_lines.entry(p)] = static_cast<Scalar>(sum);
    }
  }
};

template <class Scalar, int target>
void run(const Context& ctx, const std::array<Operand, 3>& m, const std::array<Array, 3>& values) {
  const Support lines = target == 1 ? m[0].support.flipped() : m[0].support;
  const RowEntries a_lines = row_entries(ctx, lines);
  if (target != 0) fill(ctx, values[target], 0);
  for_each(ctx, "spadix::spgemm::rows", a_lines.lines,
           Spgemm<Scalar, target>{a_lines, row_entries(ctx, m[1].support),
                                  row_entries(ctx, m[2].support), values[0].as<Scalar>(),
                                  values[1].as<Scalar>(), values[2].as<Scalar>()},
           work_per_row(lines) * work_per_row(m[1].support) / 4);
}

}  // namespace

void spgemm(const Context& ctx, const std::array<Operand, 3>& matrices, std::size_t target) {
  const Support& a = matrices[0].support;
  // These two targets are summed in place, over a line of a.
  if (target != 0 && matrices[0].values.type == ScalarType::float32 &&
      has_long_rows(ctx, target == 1 ? a.flipped() : a)) {
    std::array<Operand, 3> wide = matrices;
    for (std::size_t k = 0; k < 3; ++k) {
      const Array& own = matrices[k].values;
      wide[k].values =
          k == target ? scratch_array(ctx, "spadix::spgemm::sums", ScalarType::float64, 1, own.cols)
                      : in_double(ctx, own);
    }
    spgemm(ctx, wide, target);
    return copy(ctx, wide[target].values, matrices[target].values);
  }
  std::array<Array, 3> values;
  for (std::size_t k = 0; k < 3; ++k)
    values[k] = k == target ? matrices[k].values : contiguous(ctx, matrices[k].values);
  with_scalar(values[0].type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto kernel = target == 0   ? run<Scalar, 0>
                        : target == 1 ? run<Scalar, 1>
                                      : run<Scalar, 2>;
    kernel(ctx, matrices, values);
  });
}

}  // namespace spadix::detail
