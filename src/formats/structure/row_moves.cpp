#include <spadix/backends/primitives/listed_rows.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/row_moves.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct CopyListedRows {
  const Index* list;
  Strided<const Scalar> table;
  Strided<Scalar> out;

  KOKKOS_FUNCTION void operator()(Offset k, Offset j) const { out(k, j) = table(list[k], j); }
};

/// As many arrays as one launch takes.
constexpr int most_source_arrays = 8;

template <class Scalar>
struct CollectRows : Adds<double> {
  struct Source {
    Offset first;
    Strided<const Scalar> rows;
    const Index* lines;
    StridedRow<const Scalar> weights;
  };
  struct Term {
    Scalar weight;
    StridedRow<const Scalar> row;
  };

  const Offset* source;
  const Offset* starts;
  Source arrays[most_source_arrays];
  int array_count;
  Offset given;  // the sources in all the arrays
  Strided<Scalar> targets;

  KOKKOS_FORCEINLINE_FUNCTION bool is_given(Offset p) const {
    return static_cast<std::uint64_t>(source[p]) < static_cast<std::uint64_t>(given);
  }
  KOKKOS_FORCEINLINE_FUNCTION Span line(Offset t) const {
    Span span = starts != nullptr ? Span{starts[t], starts[t + 1]} : Span{t, t + 1};
    while (span.end > span.begin && !is_given(span.end - 1)) --span.end;
    return span;
  }
  KOKKOS_FORCEINLINE_FUNCTION Term term(Offset p) const {
    int which = 0;
    for (int k = 1; k < array_count; ++k) which += source[p] >= arrays[k].first ? 1 : 0;
    const Source& array = arrays[which];
    const Offset k = source[p] - array.first;
    if (array.lines == nullptr) return {1, array.rows.row(k)};
    return {array.weights[k], array.rows.row(array.lines[k])};
  }
  KOKKOS_FORCEINLINE_FUNCTION double total(Span span, Offset j, Steps steps) const {
    double sum = span.size() > 0 ? -0.0 : 0.0;  // a lone -0 stays -0
    for (Offset p = steps.begin; p < steps.end; p += steps.step) {
      const Term x = term(p);
      sum += x.weight * x.row[j];
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset t, Offset j, double sum) const {
    targets(t, j) = static_cast<Scalar>(sum);
  }
};

/// A CPU takes a term at a time, for all the columns. The rows have unit strides.
template <class Scalar>
void collect_by_terms(const CollectRows<Scalar>& shared, const Rectangle& piece, Offset positions) {
  constexpr Offset few = 8;  // so many terms are added in their own precision
  constexpr Offset panel = 64;
  const CollectRows<Scalar> kernel = shared;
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
    Scalar* __restrict out = &kernel.targets(t, piece.left);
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
  StridedRow<const Scalar> weights;
  Strided<const Scalar> rows;
  Strided<Scalar> out;

  KOKKOS_FUNCTION void operator()(Offset k, Offset j) const {
    out(k, j) = weights[k] * rows(lines[k], j);
  }
};

/// The sources one below the other, in one array.
template <class Scalar>
SourceRows in_one_array(const Context& ctx, const std::vector<SourceRows>& sources, Offset width) {
  const char* label = "spadix::collect::stack";
  Offset count = 0;
  for (const SourceRows& source : sources) count += source.count;
  const Array all = scratch_array(ctx, label, scalar_type_of<Scalar>(), count, width);
  Offset first = 0;
  for (const SourceRows& source : sources) {
    const Array own = all.transposed().columns(first, source.count).transposed();
    first += source.count;
    if (source.lines == nullptr) {
      copy(ctx, source.rows, own);
      continue;
    }
    for_elements(ctx, label, source.count, width,
                 WeighRows<Scalar>{source.lines, source.weights.strided<const Scalar>().row(0),
                                   source.rows.strided<const Scalar>(), own.strided<Scalar>()});
  }
  return {count, all};
}

template <class Scalar>
void collect_rows_of(const Context& ctx, const EntryMap& map, std::vector<SourceRows> sources,
                     const Array& targets) {
  const char* label = "spadix::collect::rows";
  const auto is_empty = [](const SourceRows& source) { return source.count == 0; };
  sources.erase(std::remove_if(sources.begin(), sources.end(), is_empty), sources.end());
  if (sources.size() > most_source_arrays)
    sources = {in_one_array<Scalar>(ctx, sources, map.width)};

  CollectRows<Scalar> kernel{};
  kernel.source = map.source.get();
  kernel.starts = map.starts.get();
  kernel.targets = {targets.as<Scalar>(), map.width, 1};
  for (SourceRows& source : sources) {
    if (!source.rows.has_unit_col_stride()) source.rows = contiguous(ctx, source.rows);
    kernel.arrays[kernel.array_count++] = {kernel.given, source.rows.strided<const Scalar>(),
                                           source.lines,
                                           source.weights.strided<const Scalar>().row(0)};
    kernel.given += source.count;
  }
  const Offset positions = map.starts ? map.sources : map.targets;
  const Offset length = positions / map.targets;
  if (ctx.schedule() == Schedule::teams || map.width == 1)
    return reduce_spans(ctx, label, map.targets, map.width, length, kernel);
  // Whole rows, so that none is cut where the thread count would have it.
  for_ranges(ctx, label, map.targets, (1 + length) * (map.width + 16), [&](Offset top, Offset end) {
    vectorised(ctx, [&] { collect_by_terms(kernel, {top, end, 0, map.width}, positions); });
  });
}

}  // namespace

void copy_listed_rows(const Context& ctx, const char* label, const Index* list, const Array& table,
                      const Array& out) {
  if (out.size() == 0) return;
  with_scalar(out.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const CopyListedRows<Scalar> kernel{list, table.strided<const Scalar>(), out.strided<Scalar>()};
    if (ctx.schedule() == Schedule::teams || table.col_stride != 1 || out.col_stride != 1)
      return for_elements(ctx, label, out.rows, out.cols, kernel);
    const Offset rows = out.rows;
    for_row_pieces(ctx, label, rows, out.cols, 2, false, [&](Offset k, Offset begin, Offset end) {
      CopyListedRows<Scalar> local = kernel;
      local.table.col_stride = local.out.col_stride = 1;
      if (k + listed_ahead < rows)
        prefetch_listed(&local.table(list[k + listed_ahead], begin), end - begin);
      for (Offset j = begin; j < end; ++j) local(k, j);
    });
  });
}

void collect_rows(const Context& ctx, const EntryMap& map, const std::vector<SourceRows>& sources,
                  const Array& targets) {
  if (targets.size() == 0) return;
  if (!targets.is_contiguous()) {
    const Array packed =
        scratch_array(ctx, "spadix::collect::packed", targets.type, 1, targets.cols);
    collect_rows(ctx, map, sources, packed);
    return copy(ctx, packed, targets);
  }
  (targets.type == ScalarType::float32 ? collect_rows_of<float>
                                       : collect_rows_of<double>)(ctx, map, sources, targets);
}

}  // namespace spadix::detail
