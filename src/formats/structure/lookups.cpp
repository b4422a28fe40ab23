#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/lookups.hpp>

namespace spadix::detail {
namespace {

constexpr auto as_read = Structure::Order::mixed;

StructurePtr build_stacked(const Context& ctx, const StructurePtr& a, const StructurePtr& b) {
  if (a->row_list)
    return Structure::whole_rows(ctx, build_stacked(ctx, a->row_list, b->row_list), a->cols);
  const Positions first = positions_of(ctx, a);
  const Positions second = positions_of(ctx, b);
  const Offset split = a->nnz;
  const auto key = KOKKOS_LAMBDA(Offset p) {
    return p < split ? first.key(p) : second.key(p - split);
  };
  return from_keys(ctx, a->rows, a->cols, split + b->nnz, key, as_read);
}

StructurePtr build_relisted(const Context& ctx, const Structure& rows, const Index* places,
                            Offset count) {
  const auto buffer = ctx.allocate<Index>("spadix::pattern::row_indices", count);
  Index* chosen = buffer.get();
  const Index* listed = rows.row_list->row_indices.get();
  for_each(
      ctx, "spadix::pattern::relist", count,
      KOKKOS_LAMBDA(Offset k) { chosen[k] = listed[places[k]]; });
  return Structure::whole_rows(ctx, Structure::row_list_of(ctx, rows.rows, count, buffer, as_read),
                               rows.cols);
}

bool has_entry_k_in_column_k(const Context& ctx, const Structure& s) {
  const Index* columns = s.columns.get();
  const auto is_elsewhere = KOKKOS_LAMBDA(Offset p) { return columns[p] != p; };
  return s.nnz == s.cols &&
         find_first(ctx, "spadix::pattern::is_bags", s.nnz, is_elsewhere) == s.nnz;
}

StructurePtr with_columns(const Context& ctx, const Structure& s, Offset cols,
                          const Buffer<Index>& columns, Structure::Order order) {
  return s.offsets
             ? Structure::compressed(ctx, s.rows, cols, s.nnz, s.offsets, columns, order)
             : Structure::coordinates(ctx, s.rows, cols, s.nnz, s.row_indices, columns, order);
}

ThroughRows build_through(const Context& ctx, const Structure& s, const Structure& rows) {
  ThroughRows through;
  if (!*s.cached(ctx, [&] { return has_entry_k_in_column_k(ctx, s); })) {
    through.reads = build_relisted(ctx, rows, s.columns.get(), s.nnz);
    through.spread = with_columns(ctx, s, s.nnz, ramp(ctx, s.nnz, 1), Structure::Order::canonical);
  }
  const Structure& list = *(through.reads ? *through.reads : rows).row_list;
  through.product = with_columns(ctx, s, rows.rows, list.row_indices, as_read);
  return through;
}

KeptBags build_kept_bags(const Context& ctx, const Structure& bags, const Structure& kept,
                         Offset width) {
  const auto buffer = ctx.allocate<Offset>("spadix::pattern::row_offsets", bags.rows + 1);
  Offset* offsets = buffer.get();
  const Offset* given = bags.offsets.get();
  const Index* places = kept.row_indices.get();
  const Offset count = kept.nnz;
  for_each(
      ctx, "spadix::pattern::kept_bags", bags.rows + 1,
      KOKKOS_LAMBDA(Offset b) {
        offsets[b] = bisect(count, [&](Offset k) { return places[k] >= given[b]; });
      },
      64);
  constexpr auto canonical = Structure::Order::canonical;
  const Buffer<Index> zeros = ramp(ctx, count, 0);
  const auto list = Structure::coordinates(ctx, kept.cols, 1, count, kept.columns, zeros, as_read);
  return {
      Structure::compressed(ctx, bags.rows, count, count, buffer, ramp(ctx, count, 1), canonical),
      Structure::coordinates(ctx, 1, kept.rows, count, zeros, kept.row_indices, canonical),
      Structure::whole_rows(ctx, list, width)};
}

}  // namespace

StructurePtr stacked(const Context& ctx, const StructurePtr& a, const StructurePtr& b) {
  return *a->cached(
      ctx, [&] { return build_stacked(ctx, a, b); }, b);
}

StructurePtr relisted(const Context& ctx, const StructurePtr& rows, const StructurePtr& list) {
  return *rows->cached(
      ctx, [&] { return build_relisted(ctx, *rows, list->row_indices.get(), list->nnz); }, list);
}

ThroughRows through_rows(const Context& ctx, const StructurePtr& matrix, const StructurePtr& rows) {
  return *rows->cached(
      ctx, [&] { return build_through(ctx, *matrix, *rows); }, matrix);
}

StructurePtr without_ignored(const Context& ctx, const Structure& list) {
  const Index* listed = list.row_indices.get();
  const Matches kept = find_all(
      ctx, "spadix::select::not_ignored", list.nnz,
      KOKKOS_LAMBDA(Offset k) { return listed[k] >= 0; });
  const Offset* items = kept.items.get();
  const auto key = KOKKOS_LAMBDA(Offset p) { return items[p] << 32 | listed[items[p]]; };
  return from_keys(ctx, list.nnz, list.rows, kept.count, key, Structure::Order::canonical);
}

KeptBags kept_bags(const Context& ctx, const StructurePtr& bags, const StructurePtr& kept,
                   Offset width) {
  return *kept->cached(ctx, [&] { return build_kept_bags(ctx, *bags, *kept, width); }, bags,
                       {width});
}

}  // namespace spadix::detail
