#include <spadix/backends/primitives/listed_rows.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/selection.hpp>

namespace spadix::detail {
namespace {

/// Copies the columns of the listed rows and, unless `numbers` is null, notes their entries.
struct CopyRows {
  RowEntries from;
  const Offset* firsts;
  const Offset* starts;
  Offset count;
  Index* columns;
  Index* numbers;

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    const CopyRows own = *this;
    Offset k = 0;
    for (Offset p = begin; p < end; ++k) {
      if (own.starts[k + 1] <= p)
        k += bisect(own.count - k, [&](Offset n) { return own.starts[k + n + 1] > p; });
      if (k + listed_ahead < own.count) prefetch(own.from.columns + own.firsts[k + listed_ahead]);
      const Offset shift = own.firsts[k] - own.starts[k];
      const Offset stop = own.starts[k + 1] < end ? own.starts[k + 1] : end;
      for (Offset q = p; q < stop; ++q) own.columns[q] = own.from.columns[q + shift];
      for (Offset q = p; own.numbers != nullptr && q < stop; ++q)
        own.numbers[q] = static_cast<Index>(own.from.entry(q + shift));
      p = stop;
    }
  }
};

/// Without `entries` if they cannot be numbered.
PickedRows build_rows(const Context& ctx, const Support& support, const Structure& list) {
  const RowEntries from = row_entries(ctx, support);
  const Offset count = list.nnz;
  const Index* listed = list.row_indices.get();
  const auto first_buffer = ctx.allocate<Offset>("spadix::select::firsts", count);
  const auto offsets = ctx.allocate<Offset>("spadix::pattern::row_offsets", count + 1);
  Offset* firsts = first_buffer.get();
  Offset* starts = offsets.get();
  for_each(
      ctx, "spadix::select::count", count, KOKKOS_LAMBDA(Offset k) {
        const Span row = from.row(listed[k]);
        firsts[k] = row.begin;
        starts[k] = row.size();
      });
  exclusive_scan(ctx, "spadix::select::scan", starts, count);
  const Offset total = ctx.read(starts + count);

  const bool is_numbered = support.nnz() <= max_extent;
  const auto columns = ctx.allocate<Index>("spadix::pattern::columns", total);
  const auto numbers =
      is_numbered ? ctx.allocate<Index>("spadix::select::entries", total) : nullptr;
  for_pieces(ctx, "spadix::select::rows", total, 4, 4,
             CopyRows{from, firsts, starts, count, columns.get(), numbers.get()});
  PickedRows picked{Structure::compressed(ctx, count, support.cols(), total, offsets, columns,
                                          Structure::Order::canonical),
                    nullptr};
  if (is_numbered) {
    picked.entries = Structure::coordinates(ctx, 1, support.nnz(), total, ramp(ctx, total, 0),
                                            numbers, Structure::Order::mixed);
  }
  return picked;
}

StructurePtr build_sources(const Context& ctx, const StructurePtr& rows, const Structure& list) {
  const Positions at = positions_of(ctx, rows);
  const Index* listed = list.row_indices.get();
  return from_keys(
      ctx, list.rows, rows->cols, rows->nnz,
      KOKKOS_LAMBDA(Offset p) { return Offset{listed[at.rows[p]]} << 32 | at.columns[p]; });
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

PickedRows picked_rows(const Context& ctx, const Support& support, const StructurePtr& list) {
  return *list->cached(ctx, [&] { return build_rows(ctx, support, *list); }, support.structure,
                       {support.transposed});
}

Selection selected_rows(const Context& ctx, const Support& support, const StructurePtr& list) {
  const StructurePtr rows = picked_rows(ctx, support, list).rows;
  return {rows, *rows->cached(ctx, [&] { return build_sources(ctx, rows, *list); })};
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
  const auto key = KOKKOS_LAMBDA(Offset k) {
    return axis == 0 ? Offset{listed[k]} << 32 | k % width : k / width << 32 | listed[k];
  };
  // Labels, one to a row, are in order. Any other indices are unlikely to be.
  const bool ascends = axis == 1 && (width == 1 || list.order == Structure::Order::canonical);
  return from_keys(ctx, rows, cols, list.nnz, key,
                   ascends ? Structure::Order::canonical : Structure::Order::mixed);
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
      ctx, rows, 1, count, KOKKOS_LAMBDA(Offset k) { return (first + k) << 32; },
      Structure::Order::canonical);
  return Structure::whole_rows(ctx, list, cols);
}

}  // namespace spadix::detail
