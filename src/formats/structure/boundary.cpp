#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/boundary.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/selection.hpp>

namespace spadix::detail {
namespace {

EntryMapPtr last_of_each(const Context& ctx, const EntryMapPtr& all) {
  if (!all || !all->starts) return all;
  const EntryMap map{all->sources, all->targets,
                     ctx.allocate<Offset>("spadix::boundary::lasts", all->targets), nullptr};
  const Offset* source = all->source.get();
  const Offset* starts = all->starts.get();
  Offset* last = map.source.get();
  for_each(
      ctx, "spadix::boundary::lasts", map.targets,
      KOKKOS_LAMBDA(Offset t) { last[t] = source[starts[t + 1] - 1]; });
  return std::make_shared<EntryMap>(map);
}

/// `rows` shares only the indices, since the list must not own itself.
Boundary build_boundary(const Context& ctx, const StructurePtr& list) {
  const Mapped sorted = coalesced(ctx, list);
  const Structure& s = *sorted.structure;
  return {Structure::coordinates(ctx, s.rows, 1, s.nnz, s.row_indices, s.columns),
          Structure::coordinates(ctx, s.rows, s.rows, s.nnz, s.row_indices, s.row_indices),
          last_of_each(ctx, sorted.map)};
}

/// Null if every entry is kept.
StructurePtr build_entries_on(const Context& ctx, const StructurePtr& s, const Structure& list) {
  const auto buffer = ctx.allocate<Offset>("spadix::boundary::marks", s->rows);
  Offset* is_fixed = buffer.get();
  const Index* listed = list.row_indices.get();
  set_numbers(ctx, "spadix::boundary::marks", is_fixed, s->rows, 0);
  for_each(
      ctx, "spadix::boundary::marks", list.nnz,
      KOKKOS_LAMBDA(Offset k) { is_fixed[listed[k]] = 1; });
  const Positions at = positions_of(ctx, s);
  const Matches kept = find_all(
      ctx, "spadix::boundary::entries", s->nnz,
      KOKKOS_LAMBDA(Offset p) { return is_fixed[at.row(p)] + is_fixed[at.column(p)] > 0; });
  return subset(ctx, s, kept);
}

}  // namespace

Support with_diagonal(const Context& ctx, const Support& support) {
  const Offset n = support.rows();
  const auto build = [&] { return diagonal_positions(ctx, n, n); };
  return united(ctx, support, {*support.structure->cached(ctx, build), support.transposed});
}

Boundary boundary_of(const Context& ctx, const StructurePtr& list) {
  return *list->cached(ctx, [&] { return build_boundary(ctx, list); });
}

Support entries_on(const Context& ctx, const Support& support, const Boundary& boundary) {
  const auto build = [&] { return build_entries_on(ctx, support.structure, *boundary.rows); };
  const StructurePtr kept = *boundary.rows->cached(ctx, build, support.structure);
  return kept ? Support{kept, support.transposed} : support;
}

}  // namespace spadix::detail
