#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/selection.hpp>

namespace spadix::detail {
namespace {

// The rows are found by bisection, since offsets would cost a number for each row of the matrix.
Selection build_rows(const Context& ctx, const StructurePtr& sorted, const Structure& list) {
  const Positions at = positions_of(ctx, sorted);
  const Offset nnz = sorted->nnz;
  const Offset count = list.nnz;
  const Index* listed = list.row_indices.get();
  const auto first_buffer = ctx.allocate<Offset>("spadix::select::firsts", count);
  const auto start_buffer = ctx.allocate<Offset>("spadix::select::starts", count + 1);
  Offset* firsts = first_buffer.get();
  Offset* starts = start_buffer.get();
  for_each(
      ctx, "spadix::select::count", count,
      KOKKOS_LAMBDA(Offset k) {
        firsts[k] = bisect(nnz, [&](Offset p) { return at.rows[p] >= listed[k]; });
        starts[k] = bisect(nnz, [&](Offset p) { return at.rows[p] > listed[k]; }) - firsts[k];
      },
      128);
  exclusive_scan(ctx, "spadix::select::scan", starts, count);
  const Offset total = ctx.read(starts + count);

  const StructurePtr to = from_keys(
      ctx, count, sorted->cols, total, KOKKOS_LAMBDA(Offset p) {
        const Offset k = bisect(count, [&](Offset i) { return starts[i + 1] > p; });
        return k << 32 | at.columns[firsts[k] + p - starts[k]];
      });
  const Positions placed = positions_of(ctx, to);
  const StructurePtr from = from_keys(
      ctx, sorted->rows, sorted->cols, total,
      KOKKOS_LAMBDA(Offset p) { return Offset{listed[placed.rows[p]]} << 32 | placed.columns[p]; });
  return {{to}, {from}};
}

/// `from` is left null if every entry is kept, since the structure must not own itself.
Selection build_shifted(const Context& ctx, const Support& support, Offset shift, Offset cols) {
  const Structure& s = *support.structure;
  const bool flip = support.transposed;
  const Positions at = positions_of(ctx, support.structure);
  const Matches kept = find_all(
      ctx, "spadix::select::columns", s.nnz, KOKKOS_LAMBDA(Offset p) {
        const Offset column = (flip ? at.row(p) : at.column(p)) + shift;
        return column >= 0 && column < cols;
      });
  const Offset* items = kept.items.get();
  const Offset step = flip ? shift * (Offset{1} << 32) : shift;
  const auto moved = KOKKOS_LAMBDA(Offset p) { return at.key(items[p]) + step; };
  return {{from_keys(ctx, flip ? cols : s.rows, flip ? s.cols : cols, kept.count, moved), flip},
          {subset(ctx, support.structure, kept), flip}};
}

/// Null if every entry is kept.
StructurePtr build_band(const Context& ctx, const StructurePtr& s, Offset least, Offset most) {
  const Positions at = positions_of(ctx, s);
  const Matches kept = find_all(
      ctx, "spadix::select::band", s->nnz, KOKKOS_LAMBDA(Offset p) {
        const Offset band = Offset{at.column(p)} - at.row(p);
        return band >= least && band <= most;
      });
  return subset(ctx, s, kept);
}

}  // namespace

Selection selected_rows(const Context& ctx, const Support& support, const StructurePtr& list) {
  const auto build = [&] {
    return build_rows(ctx, coalesced(ctx, as_coordinates(ctx, support)).structure, *list);
  };
  return *list->cached(ctx, build, support.structure, {support.transposed});
}

Selection shifted_columns(const Context& ctx, const Support& support, Offset shift, Offset cols) {
  const Selection selection =
      *support.structure->cached(ctx, [&] { return build_shifted(ctx, support, shift, cols); },
                                 nullptr, {support.transposed, shift, cols});
  return {selection.to, selection.from ? selection.from : support};
}

Support band_of(const Context& ctx, const Support& support, Offset least, Offset most) {
  if (support.transposed) return band_of(ctx, support.flipped(), -most, -least).flipped();
  const StructurePtr band = *support.structure->cached(
      ctx, [&] { return build_band(ctx, support.structure, least, most); }, nullptr, {least, most});
  return band ? Support{band} : support;
}

StructurePtr indexed_positions(const Context& ctx, Offset rows, Offset cols, const Structure& list,
                               Offset width, int axis) {
  const Index* listed = list.row_indices.get();
  return from_keys(
      ctx, rows, cols, list.nnz, KOKKOS_LAMBDA(Offset k) {
        return axis == 0 ? Offset{listed[k]} << 32 | k % width : k / width << 32 | listed[k];
      });
}

StructurePtr diagonal_positions(const Context& ctx, Offset rows, Offset cols) {
  const Offset count = std::min(rows, cols);
  const Buffer<Index> indices = ramp(ctx, count, 1);
  return Structure::coordinates(ctx, rows, cols, count, indices, indices);
}

StructurePtr diagonal_as_row(const Context& ctx, const StructurePtr& entries) {
  return *entries->cached(ctx, [&] {
    const StructurePtr plain = as_coordinates(ctx, {entries});
    return Structure::coordinates(ctx, 1, std::min(plain->rows, plain->cols), plain->nnz,
                                  ramp(ctx, plain->nnz, 0), plain->columns);
  });
}

StructurePtr all_positions(const Context& ctx, Offset rows, Offset cols) {
  return row_range(ctx, rows, cols, 0, rows);
}

StructurePtr row_range(const Context& ctx, Offset rows, Offset cols, Offset first, Offset count) {
  const StructurePtr list = from_keys(
      ctx, rows, 1, count, KOKKOS_LAMBDA(Offset k) { return (first + k) << 32; });
  return Structure::whole_rows(ctx, list, cols);
}

}  // namespace spadix::detail
