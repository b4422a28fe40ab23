// c = a b and db = a^T dc are one product, at the entries of its result, and da = dc b^T is a dot
// product for each entry. One thread owns each entry of a result, so there are no atomics.
#include <spadix/formats/structure/product.hpp>
#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/shared_columns.hpp>
#include <spadix/ops/products/spgemm.hpp>
#include <spadix/ops/products/spgemm_whole.hpp>

namespace spadix::detail {
namespace {

/// Calls visit(line, positions) for the rows, or parts of rows, in a run of positions.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void for_lines(const RowEntries& rows, Offset begin, Offset end,
                                           const Visit& visit) {
  for (Offset line = 0; begin < end; ++line) {
    if (rows.offsets[line + 1] <= begin) {
      line +=
          bisect(rows.lines - line, [&](Offset k) { return rows.offsets[line + k + 1] > begin; });
    }
    const Offset stop = rows.offsets[line + 1] < end ? rows.offsets[line + 1] : end;
    visit(line, Span{begin, stop});
    begin = stop;
  }
}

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
  Offset a_stride;  // from one member to the next
  Offset b_stride;
  Offset c_entries;
  Offset summed;

  KOKKOS_FORCEINLINE_FUNCTION AddRows later(Offset members) const {
    AddRows own = *this;
    own.a += members * a_stride;
    own.b += members * b_stride;
    return own;
  }

  /// Calls visit(a member's kernel, line, positions) for a run of c's positions, which are numbered
  /// through all the members.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_run(Offset begin, Offset end, const Visit& visit) const {
    for_member_runs(begin, end, c_entries, [&](Offset member, Span run) {
      AddRows own = later(member);
      own.c += member * c_entries;
      for_lines(c_rows, run.begin, run.end, [&](Offset line, Span c_i) { visit(own, line, c_i); });
    });
  }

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
    for (Offset m = 0; m < summed; ++m) {
      const Scalar* right = b + m * b_stride;
      for (Offset p = a_i.begin; p < a_i.end; ++p) {
        const Scalar a_ik = a[m * a_stride + a_rows.entry(p)];
        search(b_rows.row(a_rows.columns[p]), c_i, [&](Offset in_b, Offset in_c) {
          c[c_rows.entry(in_c)] += a_ik * right[b_rows.entry(in_b)];
        });
      }
    }
  }

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    for_run(begin, end, [&](const AddRows& own, Offset line, Span c_i) {
      own.add_in_place(c_i, a_rows.row(c_rows.row_of(line)));
    });
  }
};

/// A dense row of `width` columns from `first` on, in which a CPU's thread adds up the same sums in
/// the same order without searching. The gaps between c's columns are never read.
template <class Scalar>
struct RowWindow {
  Scalar* sums;
  Index first;
  std::uint32_t width;

  /// Stops at a row of b with over `most` entries, and returns a's position there. It is a function
  /// of its own so that its loops keep everything in registers.
  template <bool is_plain>
  [[gnu::noinline]] KOKKOS_FUNCTION Offset add(const AddRows<Scalar>& rows, Span a_i,
                                               Offset most) const {
    const RowWindow own = *this;
    const RowEntries a_rows = rows.a_rows;
    const RowEntries b_rows = rows.b_rows;
    const Offset last_ahead = a_rows.offsets[a_rows.lines] - 2 * rows_ahead;
    for (Offset p = a_i.begin; p < a_i.end; ++p) {
      if (is_plain && p < last_ahead) {
        prefetch(rows.b + prefetch_rows(b_rows, a_rows.columns + p));
        prefetch(rows.a + a_rows.entry(p + rows_ahead));
      }
      const Span b_k = is_plain ? b_rows.line(a_rows.columns[p]) : b_rows.row(a_rows.columns[p]);
      if (b_k.size() > most) return p;
      const Scalar a_ik = rows.a[a_rows.entry(p)];
      for (Offset q = b_k.begin; q < b_k.end; ++q) {
        const auto place = static_cast<std::uint32_t>(b_rows.columns[q] - own.first);
        if (place < own.width) own.sums[place] += a_ik * rows.b[is_plain ? q : b_rows.entry(q)];
      }
    }
    return a_i.end;
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_member(const AddRows<Scalar>& rows, Span c_i,
                                              Span a_i) const {
    const Index* columns = rows.c_rows.columns;
    const bool is_plain = rows.b_rows.listed == nullptr && rows.b_rows.order == nullptr;
    const Offset most = 16 * c_i.size();
    for (;; ++a_i.begin) {
      a_i.begin = is_plain ? add<true>(rows, a_i, most) : add<false>(rows, a_i, most);
      if (a_i.size() == 0) break;
      const Scalar a_ik = rows.a[rows.a_rows.entry(a_i.begin)];
      rows.search(rows.b_rows.row(rows.a_rows.columns[a_i.begin]), c_i,
                  [&](Offset in_b, Offset in_c) {
                    sums[columns[in_c] - first] += a_ik * rows.b[rows.b_rows.entry(in_b)];
                  });
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void multiply(const AddRows<Scalar>& rows, Span c_i, Span a_i) const {
    const Index* columns = rows.c_rows.columns;
    for (Offset q = c_i.begin; q < c_i.end; ++q) sums[columns[q] - first] = 0;
    if (rows.summed > 0) add_member(rows, c_i, a_i);
    for (Offset m = 1; m < rows.summed; ++m) add_member(rows.later(m), c_i, a_i);
    for (Offset q = c_i.begin; q < c_i.end; ++q)
      rows.c[rows.c_rows.entry(q)] = sums[columns[q] - first];
  }
};

/// For a run of c's positions. A row that spans over `room` columns is summed in place.
template <class Scalar>
KOKKOS_FUNCTION void add_through_window(const AddRows<Scalar>& all, Offset begin, Offset end,
                                        Scalar* sums, Offset room) {
  Offset ready = 0;
  all.for_run(begin, end, [&](const AddRows<Scalar>& rows, Offset line, Span c_i) {
    const Span a_i = rows.a_rows.row(rows.c_rows.row_of(line));
    const Index first = rows.c_rows.columns[c_i.begin];
    const Offset width = Offset{rows.c_rows.columns[c_i.end - 1]} - first + 1;
    if (width > room) return rows.add_in_place(c_i, a_i);
    while (ready < width) sums[ready++] = 0;
    RowWindow<Scalar>{sums, first, static_cast<std::uint32_t>(width)}.multiply(rows, c_i, a_i);
  });
}

/// The parts' windows together take no more memory than the entries do.
template <class Scalar>
void add_rows_in_windows(const Context& ctx, const AddRows<Scalar>& rows, const Operand& c,
                         Offset all_entries, Offset work_per_entry) {
  const Offset count = c.values.size();
  const int parts = std::min(count_parts(ctx, count * work_per_entry), 4 * ctx.threads());
  constexpr Offset per_line = cache_line / sizeof(Scalar);
  const Offset room = (std::min(c.cols(), all_entries / parts) / per_line + 1) * per_line;
  const Array windows =
      scratch_array(ctx, "spadix::spgemm::windows", scalar_type_of<Scalar>(), parts, room);
  for_parts(ctx, "spadix::spgemm::rows", parts, [&](int part) {
    add_through_window(rows, part_start(count, parts, part), part_start(count, parts, part + 1),
                       windows.as<Scalar>() + part * room, room);
  });
}

void multiply_sparse(const Context& ctx, const Operand& a, const Operand& b, const Operand& c) {
  // c is summed in place, over a row of a and perhaps over the members.
  const Offset summed = summed_members(c.values, a.values, b.values);
  if (c.values.type == ScalarType::float32 && (summed > 1 || has_long_rows(ctx, a.support))) {
    const Array sums = scratch_array(ctx, "spadix::spgemm::sums", ScalarType::float64, 1,
                                     c.values.cols, c.values.members);
    multiply_sparse(ctx, {a.support, in_double(ctx, a.values)},
                    {b.support, in_double(ctx, b.values)}, {c.support, sums});
    return copy(ctx, sums, c.values);
  }
  const Array left = with_unit_columns(ctx, a.values);
  const Array right = with_unit_columns(ctx, b.values);
  const Offset too_long = least_for_dots(ctx, a.support);
  // Each piece searches all the rows that it meets, so it has as many entries as there are of
  // those.
  const Offset piece =
      std::clamp<Offset>(mean_length(a.support), 16, std::min<Offset>(too_long, 1024));
  const Offset work = 4 + 4 * summed * (1 + mean_length(a.support)) * (1 + mean_length(b.support)) /
                              (1 + mean_length(c.support));
  with_scalar(c.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const AddRows<Scalar> rows{row_entries(ctx, a.support),
                               row_entries(ctx, b.support),
                               row_entries(ctx, c.support),
                               left.as<const Scalar>(),
                               right.as<const Scalar>(),
                               c.values.as<Scalar>(),
                               too_long,
                               values_by_member<Scalar>(left).row_stride,
                               values_by_member<Scalar>(right).row_stride,
                               c.support.nnz(),
                               summed};
    if (ctx.schedule() == Schedule::teams) {
      constexpr int resident = 3;  // left to itself, a GPU's compiler spills to fit more teams
      const Offset pieces = ceil_div(c.values.size(), piece);
      const ItemTeams<BlockBody<AddRows<Scalar>>> body{{rows, c.values.size(), piece}, pieces};
      return for_teams<resident>(ctx, "spadix::spgemm::rows", ceil_div(pieces, most_team_threads),
                                 most_team_threads, body);
    }
    add_rows_in_windows(ctx, rows, c, a.support.nnz() + b.support.nnz() + c.support.nnz(), work);
  });
  if (ctx.schedule() == Schedule::teams && has_long_rows(ctx, a.support))
    sparse_dots(ctx, a, b.transposed(), c, too_long);
}

}  // namespace

void spgemm(const Context& ctx, const std::array<Operand, 3>& matrices, std::size_t target) {
  if (try_whole_spgemm(ctx, matrices, target)) return;
  const auto& [a, b, c] = matrices;
  if (target == 0) return sparse_dots(ctx, c, b, a);
  target == 1 ? multiply_sparse(ctx, a.transposed(), c, b) : multiply_sparse(ctx, a, b, c);
}

}  // namespace spadix::detail
