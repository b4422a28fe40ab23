// All three kernels visit, for each entry (i, k) of a, the columns that row k of b and row i of c
// share. One thread owns each row of the target, so there are no atomics and no scratch memory.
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
KOKKOS_FORCEINLINE_FUNCTION void for_shared(const RowEntries& few, Offset row,
                                            const RowEntries& many, Offset other,
                                            const Visit& visit) {
  Offset q = many.offsets[other];
  const Offset end = many.offsets[other + 1];
  if (q == end) return;
  const Index last = many.columns[end - 1];
  for (Offset p = few.offsets[row]; p < few.offsets[row + 1] && few.columns[p] <= last; ++p) {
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
    if (target != 0) {
      const RowEntries& own = target == 1 ? b_rows : c_rows;
      for (Offset p = own.offsets[line]; p < own.offsets[line + 1]; ++p)
        (target == 1 ? b : c)[own.entry(p)] = 0;
    }
    for (Offset p = a_lines.offsets[line]; p < a_lines.offsets[line + 1]; ++p) {
      const Offset i = target == 1 ? a_lines.columns[p] : line;
      const Offset k = target == 1 ? line : a_lines.columns[p];
      Scalar a_ik = target == 0 ? 0 : a[a_lines.entry(p)];
      const auto visit = [&](Offset in_b, Offset in_c) {
        Scalar& b_kj = b[b_rows.entry(in_b)];
        Scalar& c_ij = c[c_rows.entry(in_c)];
        if (target == 0) a_ik += b_kj * c_ij;
        if (target == 1) b_kj += a_ik * c_ij;
        if (target == 2) c_ij += a_ik * b_kj;
      };
      if (b_rows.offsets[k + 1] - b_rows.offsets[k] <= c_rows.offsets[i + 1] - c_rows.offsets[i]) {
        for_shared(b_rows, k, c_rows, i, visit);
      } else {
        for_shared(c_rows, i, b_rows, k, [&](Offset in_c, Offset in_b) { visit(in_b, in_c); });
      }
      if (target == 0) a[a_lines.entry(p)] = a_ik;
    }
  }
};

template <class Scalar, int target>
void run(const Context& ctx, const std::array<Operand, 3>& m, const std::array<Array, 3>& values) {
  const Support lines = target == 1 ? m[0].support.flipped() : m[0].support;
  for_each(ctx, "spadix::spgemm::rows", lines.rows(),
           Spgemm<Scalar, target>{row_entries(ctx, lines), row_entries(ctx, m[1].support),
                                  row_entries(ctx, m[2].support), values[0].as<Scalar>(),
                                  values[1].as<Scalar>(), values[2].as<Scalar>()},
           work_per_row(lines) * work_per_row(m[1].support) / 4);
}

}  // namespace

void spgemm(const Context& ctx, const std::array<Operand, 3>& matrices, std::size_t target) {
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
