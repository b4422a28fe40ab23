#include <spadix/backends/primitives/listed_rows.hpp>
#include <spadix/backends/primitives/member_loops.hpp>
#include <spadix/formats/structure/row_moves.hpp>

namespace spadix::detail {
namespace {

/// Rows of up to this many columns, such as coordinates, get loops of a fixed length on a CPU.
constexpr Offset narrow = 4;
/// They take so little time that their memory is asked for further ahead.
constexpr Offset narrow_ahead = 8 * listed_ahead;

template <class Body>
void with_narrow_width(Offset width, const Body& body) {
  if (width == 1) body(std::integral_constant<Offset, 1>());
  if (width == 2) body(std::integral_constant<Offset, 2>());
  if (width == 3) body(std::integral_constant<Offset, 3>());
  if (width == 4) body(std::integral_constant<Offset, 4>());
}

/// On a host, runs body(b, top, bottom) on whole rows, each of about `length` operations.
template <class Body>
void for_rows_of_members(const Context& ctx, const char* label, Offset members, Offset rows,
                         Offset length, const Body& body) {
  if (members != 1) return for_member_blocks(ctx, label, members, rows, length / 4, body);
  for_ranges(ctx, label, rows, length, [&](Offset top, Offset bottom) { body(0, top, bottom); });
}

template <class Scalar>
struct CopyListedRows {
  const Index* list;
  StridedBatch<const Scalar> table;
  StridedBatch<Scalar> out;

  KOKKOS_FORCEINLINE_FUNCTION CopyListedRows member(Offset b) const {
    return {list, {table.member(b), 0}, {out.member(b), 0}};
  }
  KOKKOS_FUNCTION void operator()(Offset k, Offset j) const {
    out.first(k, j) = table.first(list[k], j);
  }
};

template <Offset width, class Scalar>
void copy_narrow_rows(const CopyListedRows<Scalar> kernel, Offset top, Offset bottom) {
  for (Offset k = top; k < bottom; ++k) {
    if (k + narrow_ahead < bottom) prefetch(&kernel.table.first(kernel.list[k + narrow_ahead], 0));
    for (Offset j = 0; j < width; ++j) kernel(k, j);
  }
}

/// The rows have unit strides.
template <class Scalar>
void copy_wide_rows(CopyListedRows<Scalar> kernel, const Rectangle piece, Offset rows) {
  kernel.table.first.col_stride = kernel.out.first.col_stride = 1;
  for (Offset k = piece.top; k < piece.bottom; ++k) {
    if (k + listed_ahead < rows) {
      prefetch_listed(&kernel.table.first(kernel.list[k + listed_ahead], piece.left),
                      piece.right - piece.left);
    }
    for (Offset j = piece.left; j < piece.right; ++j) kernel(k, j);
  }
}

template <class Scalar>
void copy_listed_rows_of(const Context& ctx, const char* label, const Index* list,
                         const Array& table, const Array& out) {
  const CopyListedRows<Scalar> kernel{list, table.strided_batch<const Scalar>(),
                                      out.strided_batch<Scalar>()};
  const bool is_host = ctx.schedule() == Schedule::tiles;
  if (is_host && out.cols <= narrow) {
    const auto rows = [&](Offset b, Offset top, Offset bottom) {
      with_narrow_width(out.cols, [&](auto width) {
        copy_narrow_rows<decltype(width)::value>(kernel.member(b), top, bottom);
      });
    };
    return for_rows_of_members(ctx, label, out.members, out.rows, 2 * out.cols, rows);
  }
  if (!is_host || table.col_stride != 1 || out.col_stride != 1)
    return for_elements_of_members(ctx, label, out.members, out.rows, out.cols, kernel);
  const auto copy_piece = [&](Offset b, const Rectangle& piece) {
    vectorised(ctx, [&] { copy_wide_rows(kernel.member(b), piece, out.rows); });
  };
  if (out.members == 1) {
    return for_rectangles(ctx, label, out.rows, out.cols, 2, false,
                          [&](const Rectangle& piece) { copy_piece(0, piece); });
  }
  for_member_blocks(ctx, label, out.members, out.rows, out.cols / 2,
                    [&](Offset b, Offset top, Offset end) {
                      copy_piece(b, {top, end, 0, out.cols});
                    });
}

/// As many arrays as one launch takes.
constexpr int most_source_arrays = 8;

template <class Scalar>
struct CollectRows : Adds<double> {
  struct Source {
    Offset first;
    StridedBatch<const Scalar> rows;
    const Index* lines;
    StridedBatch<const Scalar> weights;
  };
  struct Term {
    Scalar weight;
    StridedRow<const Scalar> row;
  };
  /// The kernel is too large to copy for each member.
  struct Member {
    const CollectRows& all;
    Offset b;

    KOKKOS_FORCEINLINE_FUNCTION double total(Span span, Offset j, Steps steps) const {
      return all.total(span, j, steps, b);
    }
    KOKKOS_FORCEINLINE_FUNCTION void finish(Offset t, Offset j, double sum) const {
      all.finish(t, j, sum, b);
    }
  };

  const Offset* source;
  const Offset* starts;
  Source arrays[most_source_arrays];
  int array_count;
  Offset given;  // the sources in all the arrays
  StridedBatch<Scalar> targets;

  KOKKOS_FORCEINLINE_FUNCTION Member member(Offset b) const { return {*this, b}; }
  KOKKOS_FORCEINLINE_FUNCTION bool is_given(Offset p) const {
    return static_cast<std::uint64_t>(source[p]) < static_cast<std::uint64_t>(given);
  }
  KOKKOS_FORCEINLINE_FUNCTION Span line(Offset t) const {
    Span span = starts != nullptr ? Span{starts[t], starts[t + 1]} : Span{t, t + 1};
    while (span.end > span.begin && !is_given(span.end - 1)) --span.end;
    return span;
  }
  KOKKOS_FORCEINLINE_FUNCTION Term term(Offset p, Offset b = 0) const {
    int which = 0;
    for (int k = 1; k < array_count; ++k) which += source[p] >= arrays[k].first ? 1 : 0;
    const Source& array = arrays[which];
    const Offset k = source[p] - array.first;
    if (array.lines == nullptr) return {1, array.rows.member(b).row(k)};
    return {array.weights(b, 0, k), array.rows.member(b).row(array.lines[k])};
  }
  KOKKOS_FORCEINLINE_FUNCTION double total(Span span, Offset j, Steps steps, Offset b = 0) const {
    double sum = span.size() > 0 ? -0.0 : 0.0;  // a lone -0 stays -0
    for (Offset p = steps.begin; p < steps.end; p += steps.step) {
      const Term x = term(p, b);
      sum += x.weight * x.row[j];
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset t, Offset j, double sum, Offset b = 0) const {
    targets(b, t, j) = static_cast<Scalar>(sum);
  }

  /// For a host: the kernel of one member.
  CollectRows alone(Offset b) const {
    CollectRows own = *this;
    for (int k = 0; k < array_count; ++k) {
      own.arrays[k].rows.first = arrays[k].rows.member(b);
      if (arrays[k].lines != nullptr) own.arrays[k].weights.first = arrays[k].weights.member(b);
    }
    own.targets.first = targets.member(b);
    return own;
  }
};

/// For one array of plain rows, which may have any strides. A row's sums stay in registers.
template <Offset width, class Scalar>
void collect_narrow_rows(const CollectRows<Scalar>& kernel, Offset b, Offset top, Offset bottom,
                         Offset positions) {
  const Strided<const Scalar> rows = kernel.arrays[0].rows.member(b);
  const Offset* source = kernel.source;
  for (Offset t = top; t < bottom; ++t) {
    const Span span = kernel.line(t);
    double sums[width];
    for (double& sum : sums) sum = span.size() > 0 ? -0.0 : 0.0;
    for (Offset p = span.begin; p < span.end; ++p) {
      if (p + narrow_ahead < positions && kernel.is_given(p + narrow_ahead))
        prefetch(&rows(source[p + narrow_ahead], 0));
      for (Offset j = 0; j < width; ++j) sums[j] += rows(source[p], j);
    }
    for (Offset j = 0; j < width; ++j) kernel.finish(t, j, sums[j], b);
  }
}

/// A CPU takes a term at a time, for all the columns. The rows have unit strides.
template <class Scalar>
void collect_by_terms(const CollectRows<Scalar>& all, Offset b, const Rectangle& piece,
                      Offset positions) {
  constexpr Offset few = 8;  // so many terms are added in their own precision
  constexpr Offset panel = 64;
  const CollectRows<Scalar> kernel = all.alone(b);
  const Offset cols = piece.right - piece.left;
  const auto term = [&](Offset p) {
    const Offset later = p + listed_ahead;
    if (later < positions && kernel.is_given(later))
      prefetch_listed(kernel.term(later).row.data + piece.left, cols);
    const auto x = kernel.term(p);
    return std::pair(x.weight, x.row.data + piece.left);
  };
  for (Offset t = piece.top; t < piece.bottom; ++t) {
    const Span span = kernel.line(t);
    Scalar* __restrict out = &kernel.targets.first(t, piece.left);
    if (span.size() == 0) {
      std::fill_n(out, cols, 0);
    } else if (span.size() <= few) {
      const auto [first_weight, first] = term(span.begin);
      for (Offset j = 0; j < cols; ++j) out[j] = first_weight * first[j];
      for (Offset p = span.begin + 1; p < span.end; ++p) {
        const auto [weight, row] = term(p);
        for (Offset j = 0; j < cols; ++j) out[j] += weight * row[j];
      }
    } else {
      for (Offset left = 0; left < cols; left += panel) {
        const Offset count = std::min(panel, cols - left);
        double sums[panel] = {};
        for (Offset p = span.begin; p < span.end; ++p) {
          const auto [weight, row] = term(p);
          for (Offset j = 0; j < count; ++j) sums[j] += weight * row[left + j];
        }
        for (Offset j = 0; j < count; ++j) out[left + j] = static_cast<Scalar>(sums[j]);
      }
    }
  }
}

template <class Scalar>
struct WeighRows {
  const Index* lines;
  StridedBatch<const Scalar> weights;
  StridedBatch<const Scalar> rows;
  StridedBatch<Scalar> out;

  KOKKOS_FORCEINLINE_FUNCTION WeighRows member(Offset b) const {
    return {lines, {weights.member(b), 0}, {rows.member(b), 0}, {out.member(b), 0}};
  }
  KOKKOS_FUNCTION void operator()(Offset k, Offset j) const {
    out.first(k, j) = weights.first(0, k) * rows.first(lines[k], j);
  }
};

/// The sources one below the other, in one array.
template <class Scalar>
SourceRows in_one_array(const Context& ctx, const std::vector<SourceRows>& sources, Offset width,
                        Offset members) {
  const char* label = "spadix::collect::stack";
  Offset count = 0;
  for (const SourceRows& source : sources) count += source.count;
  const Array all = scratch_array(ctx, label, scalar_type_of<Scalar>(), count, width, members);
  Offset first = 0;
  for (const SourceRows& source : sources) {
    const Array own = all.transposed().columns(first, source.count).transposed();
    first += source.count;
    if (source.lines == nullptr) {
      copy(ctx, source.rows, own);
      continue;
    }
    for_elements_of_members(
        ctx, label, members, source.count, width,
        WeighRows<Scalar>{source.lines, source.weights.strided_batch<const Scalar>(),
                          source.rows.strided_batch<const Scalar>(), own.strided_batch<Scalar>()});
  }
  return {count, all};
}

template <class Scalar>
void collect_rows_of(const Context& ctx, const EntryMap& map, std::vector<SourceRows> sources,
                     const Array& targets) {
  const char* label = "spadix::collect::rows";
  const Offset members = targets.members;
  const auto is_empty = [](const SourceRows& source) { return source.count == 0; };
  sources.erase(std::remove_if(sources.begin(), sources.end(), is_empty), sources.end());
  if (sources.size() > most_source_arrays)
    sources = {in_one_array<Scalar>(ctx, sources, map.width, members)};
  const bool is_host = ctx.schedule() == Schedule::tiles;
  const bool is_narrow =
      is_host && map.width <= narrow && sources.size() == 1 && sources[0].lines == nullptr;

  CollectRows<Scalar> kernel{};
  kernel.source = map.source.get();
  kernel.starts = map.starts.get();
  kernel.targets = targets.reshaped(map.targets, map.width).strided_batch<Scalar>();
  for (SourceRows& source : sources) {
    if (!is_narrow && !source.rows.has_unit_col_stride())
      source.rows = contiguous(ctx, source.rows);
    kernel.arrays[kernel.array_count++] = {kernel.given, source.rows.strided_batch<const Scalar>(),
                                           source.lines,
                                           source.weights.strided_batch<const Scalar>()};
    kernel.given += source.count;
  }
  const Offset positions = map.starts ? map.sources : map.targets;
  const Offset length = positions / map.targets;
  if (!is_host || (map.width == 1 && !is_narrow))
    return reduce_spans_of_members(ctx, label, members, map.targets, map.width, length, kernel);
  // Whole rows, so that none is cut where the thread count would have it.
  const auto rows = [&](Offset b, Offset top, Offset end) {
    if (!is_narrow)
      return vectorised(ctx, [&] {
        collect_by_terms(kernel, b, {top, end, 0, map.width}, positions);
      });
    with_narrow_width(map.width, [&](auto width) {
      collect_narrow_rows<decltype(width)::value>(kernel, b, top, end, positions);
    });
  };
  const Offset work = is_narrow ? 4 * map.width : map.width + 16;
  for_rows_of_members(ctx, label, members, map.targets, (1 + length) * work, rows);
}

}  // namespace

void copy_listed_rows(const Context& ctx, const char* label, const Index* list, const Array& table,
                      const Array& out) {
  if (out.size() == 0) return;
  with_scalar(out.type, [&](auto zero) {
    copy_listed_rows_of<decltype(zero)>(ctx, label, list, table, out);
  });
}

void collect_rows(const Context& ctx, const EntryMap& map, const std::vector<SourceRows>& sources,
                  const Array& targets) {
  if (targets.size() == 0) return;
  if (!targets.is_contiguous()) {
    const Array packed = scratch_array(ctx, "spadix::collect::packed", targets.type, 1,
                                       targets.cols, targets.members);
    collect_rows(ctx, map, sources, packed);
    return copy(ctx, packed, targets);
  }
  with_scalar(targets.type,
              [&](auto zero) { collect_rows_of<decltype(zero)>(ctx, map, sources, targets); });
}

}  // namespace spadix::detail
