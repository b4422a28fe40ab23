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

  /// Calls add(position in b, position in c) for the columns that both rows have.
  template <class Add>
  KOKKOS_FORCEINLINE_FUNCTION void search(Span b_k, Span c_i, const Add& add) const {
    if (b_k.size() <= c_i.size()) {
      for_shared(b_rows.columns, {b_k.begin, b_k.end, 1}, c_rows.columns, c_i, add);
    } else {
      for_shared(c_rows.columns, {c_i.begin, c_i.end, 1}, b_rows.columns, b_k,
                 [&](Offset in_c, Offset in_b) { add(in_b, in_c); });
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_in_place(Span c_i, Span a_i) const {
    for (Offset q = c_i.begin; q < c_i.end; ++q) c[c_rows.entry(q)] = 0;
    if (a_i.size() >= too_long) return;
    for (Offset p = a_i.begin; p < a_i.end; ++p) {
      const Scalar a_ik = a[a_rows.entry(p)];
      search(b_rows.row(a_rows.columns[p]), c_i, [&](Offset in_b, Offset in_c) {
        c[c_rows.entry(in_c)] += a_ik * b[b_rows.entry(in_b)];
      });
    }
  }

  /// The same sums in the same order, in a dense row of the `width` columns from c's first. The
  /// element after those takes all other columns, and like the gaps it is never read.
  KOKKOS_FORCEINLINE_FUNCTION void add_in_window(Span c_i, Span a_i, Scalar* window,
                                                 std::uint32_t width) const {
    const Index first = c_rows.columns[c_i.begin];
    for (Offset q = c_i.begin; q < c_i.end; ++q) window[c_rows.columns[q] - first] = 0;
    for (Offset p = a_i.begin; p < a_i.end; ++p) {
      const Span b_k = b_rows.row(a_rows.columns[p]);
      const Scalar a_ik = a[a_rows.entry(p)];
      const auto add = [&](Offset in_b, Offset /*in_c*/) {
        const auto place = static_cast<std::uint32_t>(b_rows.columns[in_b] - first);
        window[place < width ? place : width] += a_ik * b[b_rows.entry(in_b)];
      };
      if (b_k.size() > 16 * c_i.size()) {
        search(b_k, c_i, add);
      } else {
        SPADIX_ROLLED
        for (Offset q = b_k.begin; q < b_k.end; ++q) add(q, 0);
      }
    }
    for (Offset q = c_i.begin; q < c_i.end; ++q)
      c[c_rows.entry(q)] = window[c_rows.columns[q] - first];
  }

  /// For a run of c's positions. Rows that span fewer than `room` columns go through the window.
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Offset begin, Offset end, Scalar* window = nullptr,
                                              Offset room = 0) const {
    for (Offset line = 0, ready = 0; begin < end; ++line) {
      if (c_rows.offsets[line + 1] <= begin) {
        line += bisect(c_rows.lines - line,
                       [&](Offset k) { return c_rows.offsets[line + k + 1] > begin; });
      }
      const Offset stop = c_rows.offsets[line + 1] < end ? c_rows.offsets[line + 1] : end;
      const Span a_i = a_rows.row(c_rows.row_of(line));
      const Offset width = Offset{c_rows.columns[stop - 1]} - c_rows.columns[begin] + 1;
      if (window != nullptr && width < room) {
        while (ready <= width) window[ready++] = 0;
        add_in_window({begin, stop}, a_i, window, static_cast<std::uint32_t>(width));
      } else {
        add_in_place({begin, stop}, a_i);
      }
      begin = stop;
    }
  }
};

/// On a CPU each part has a window. Together those take no more memory than the entries do.
template <class Scalar>
void add_rows_in_windows(const Context& ctx, const AddRows<Scalar>& rows, const Support& c,
                         Offset all_entries, Offset work_per_entry) {
  const int parts = std::min(count_parts(ctx, c.nnz() * work_per_entry), 4 * ctx.threads());
  constexpr Offset line = cache_line / sizeof(Scalar);
  const Offset room = (std::min(c.cols(), all_entries / parts) / line + 2) * line;
  const Array windows =
      scratch_array(ctx, "spadix::spgemm::windows", scalar_type_of<Scalar>(), parts, room);
  for_parts(ctx, "spadix::spgemm::rows", parts, [&](int part) {
    AddRows<Scalar> own = rows;
    const auto run = [&]() __attribute__((always_inline)) {
      own(part_start(c.nnz(), parts, part), part_start(c.nnz(), parts, part + 1),
          windows.as<Scalar>() + part * room, room);
    };
    // The usual case is compiled apart, without the tests in its inner loops.
    if (own.b_rows.listed == nullptr && own.b_rows.order == nullptr &&
        own.c_rows.order == nullptr) {
      own.b_rows.listed = nullptr;
      own.b_rows.order = own.c_rows.order = nullptr;
      return run();
    }
    run();
  });
}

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
  const Offset work = 4 + 4 * (1 + mean_length(a.support)) * (1 + mean_length(b.support)) /
                              (1 + mean_length(c.support));
  with_scalar(c.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const AddRows<Scalar> rows{row_entries(ctx, a.support),
                               row_entries(ctx, b.support),
                               row_entries(ctx, c.support),
                               left.as<const Scalar>(),
                               right.as<const Scalar>(),
                               c.values.as<Scalar>(),
                               too_long};
    if (ctx.schedule() == Schedule::teams)
      return for_pieces(ctx, "spadix::spgemm::rows", c.support.nnz(), piece, work, rows);
    add_rows_in_windows(ctx, rows, c.support, a.support.nnz() + b.support.nnz() + c.support.nnz(),
                        work);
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
