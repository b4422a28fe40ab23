#include <spadix/backends/primitives/search.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/merge.hpp>

namespace spadix::detail {
namespace {

EntryMap first_of_each(const Context& ctx, const EntryMap& all) {
  EntryMap map{all.sources, all.targets,
               ctx.allocate<Offset>("spadix::coalesce::firsts", all.targets), nullptr, all.width};
  const Offset* source = all.source.get();
  const Offset* starts = all.starts.get();
  Offset* first = map.source.get();
  for_each(
      ctx, "spadix::coalesce::firsts", all.targets,
      KOKKOS_LAMBDA(Offset t) { first[t] = source[starts[t]]; });
  return map;
}

EntryMap search_entries(const Context& ctx, const Support& source, const Support& target) {
  EntryMap map{source.nnz(), target.nnz(),
               ctx.allocate<Offset>("spadix::lookup::sources", target.nnz()), nullptr};
  const Positions in = positions_of(ctx, source.structure);
  const Positions of = positions_of(ctx, target.structure);
  const bool flip = source.transposed != target.transposed;
  const Offset count = source.nnz();
  Offset* found = map.source.get();
  for_each(
      ctx, "spadix::lookup::search", target.nnz(),
      KOKKOS_LAMBDA(Offset t) {
        const Offset key = of.key(t, flip);
        const Offset p = bisect(count, [&](Offset k) { return in.key(k) >= key; });
        found[t] = p < count && in.key(p) == key ? p : -1;
      },
      64);
  return map;
}

/// The entries of `of` that `in` has, or those that it lacks.
Matches entries_shared(const Context& ctx, const Support& of, const Support& in, bool shared) {
  const EntryMapPtr map = lookup(ctx, in, of);
  const Offset* found = map->source.get();
  return find_all(
      ctx, "spadix::lookup::shared", of.nnz(),
      KOKKOS_LAMBDA(Offset p) { return (found[p] >= 0) == shared; });
}

// The two builders return null where the result is `a`, which must not own itself.
StructurePtr build_union(const Context& ctx, const Support& a, const Support& b) {
  const Matches extra = entries_shared(ctx, b, a, false);
  if (extra.count == 0) return nullptr;
  const Positions first = positions_of(ctx, a.structure);
  const Positions second = positions_of(ctx, b.structure);
  const Offset* items = extra.items.get();
  const Offset nnz = a.nnz();
  const bool flip = a.transposed != b.transposed;
  const StructurePtr both = from_keys(
      ctx, a.structure->rows, a.structure->cols, nnz + extra.count, KOKKOS_LAMBDA(Offset p) {
        return p < nnz ? first.key(p) : second.key(items[p - nnz], flip);
      });
  const StructurePtr sorted = sort_and_merge(ctx, both).structure;
  return sorted ? sorted : both;
}

StructurePtr build_intersection(const Context& ctx, const Support& a, const Support& b) {
  return subset(ctx, a.structure, entries_shared(ctx, a, b, true));
}

StructurePtr build_covered(const Context& ctx, const Support& a, const Support& b) {
  const Positions of = positions_of(ctx, a.structure);
  const Positions in = positions_of(ctx, b.structure);
  const bool flip = a.transposed != b.transposed;
  const Offset count = b.nnz();
  const Offset mask =
      (b.structure->rows == 1 ? 0 : max_extent << 32) | (b.structure->cols == 1 ? 0 : max_extent);
  const Matches kept = find_all(
      ctx, "spadix::lookup::covered", a.nnz(), KOKKOS_LAMBDA(Offset t) {
        const Offset key = of.key(t, flip) & mask;
        const Offset p = bisect(count, [&](Offset k) { return in.key(k) >= key; });
        return p < count && in.key(p) == key;
      });
  return subset(ctx, a.structure, kept);
}

using Builder = StructurePtr (*)(const Context&, const Support&, const Support&);

template <Builder build>
Support combined(const Context& ctx, const Support& a, const Support& b) {
  if (a == b) return a;
  const bool flip = a.transposed != b.transposed;
  const auto build_once = [&] {
    if (flip || !a.is_whole_rows() || !b.is_whole_rows()) return build(ctx, a, b);
    const StructurePtr list = build(ctx, {a.structure->row_list}, {b.structure->row_list});
    return list ? Structure::whole_rows(ctx, list, a.structure->cols) : nullptr;
  };
  const StructurePtr result = *a.structure->cached(ctx, build_once, b.structure, {flip});
  return {result ? result : a.structure, a.transposed};
}

Mapped build_repeated(const Context& ctx, const StructurePtr& s, Offset rows, Offset cols) {
  // The result runs over the copies down, then over the entries, then over the copies across.
  const Offset down = s->rows == rows ? 1 : rows;
  const Offset across = s->cols == cols ? 1 : cols;
  const Offset nnz = s->nnz;
  const Offset copies = down * across;
  const Positions at = positions_of(ctx, s);
  const auto key = KOKKOS_LAMBDA(Offset p) {
    return at.key(p / across % nnz) + (p / across / nnz << 32) + p % across;
  };
  const EntryMap map{nnz * copies, nnz,
                     ctx.allocate<Offset>("spadix::broadcast::sources", nnz * copies),
                     ctx.allocate<Offset>("spadix::broadcast::starts", nnz + 1)};
  Offset* source = map.source.get();
  Offset* starts = map.starts.get();
  for_each(
      ctx, "spadix::broadcast::sources", nnz * copies, KOKKOS_LAMBDA(Offset k) {
        source[k] = (k % copies / across * nnz + k / copies) * across + k % across;
      });
  for_each(
      ctx, "spadix::broadcast::starts", nnz + 1,
      KOKKOS_LAMBDA(Offset t) { starts[t] = t * copies; });
  return {from_keys(ctx, rows, cols, nnz * copies, key), std::make_shared<EntryMap>(map)};
}

CompactRows build_compact(const Context& ctx, const Support& support) {
  const StructurePtr list = enclosing_rows(ctx, support, 1)->row_list;
  const StructurePtr all = as_coordinates(ctx, support);
  const auto buffer = ctx.allocate<Index>("spadix::pattern::row_indices", all->nnz);
  Index* places = buffer.get();
  const Index* rows = all->row_indices.get();
  const Index* listed = list->row_indices.get();
  const Offset count = list->nnz;
  for_each(
      ctx, "spadix::pattern::compact", all->nnz,
      KOKKOS_LAMBDA(Offset p) {
        places[p] =
            static_cast<Index>(bisect(count, [&](Offset k) { return listed[k] >= rows[p]; }));
      },
      64);
  return {list, Structure::coordinates(ctx, count, all->cols, all->nnz, buffer, all->columns)};
}

template <class Scalar>
Matches find_nonzeros_of(const Context& ctx, const Array& dense) {
  const bool has_parts = is_complex(dense.type);
  const auto elements = (has_parts ? dense.part(0) : dense).strided<const Scalar>();
  const Offset cols = dense.cols;
  return find_all(
      ctx, "spadix::nonzeros::find", dense.size(), KOKKOS_LAMBDA(Offset k) {
        const Scalar* element = &elements(k / cols, k % cols);
        return element[0] != 0 || (has_parts && element[1] != 0);
      });
}

Matches find_nonzeros(const Context& ctx, const Array& dense) {
  if (dense.members != 1) {
    fail("to_csr", "the members of a batch share one pattern, so it cannot be found from their ",
         "values: use with_values on a matrix that has the pattern");
  }
  return (real_type(dense.type) == ScalarType::float32 ? find_nonzeros_of<float>
                                                       : find_nonzeros_of<double>)(ctx, dense);
}

}  // namespace

Mapped coalesced(const Context& ctx, const StructurePtr& structure) {
  if (structure->order == Structure::Order::canonical) return {structure, nullptr};
  const auto result = structure->cached(ctx, [&] { return sort_and_merge(ctx, structure); });
  return result->structure ? *result : Mapped{structure, nullptr};
}

EntryMapPtr first_entries(const Context& ctx, const StructurePtr& structure) {
  EntryMapPtr all = coalesced(ctx, structure).map;
  if (!all || !all->starts) return all;
  return structure->cached(ctx, [&] { return first_of_each(ctx, *all); });
}

EntryMapPtr lookup(const Context& ctx, const Support& source, const Support& target) {
  return target.structure->cached(ctx, [&] { return search_entries(ctx, source, target); },
                                  source.structure, {source.transposed != target.transposed});
}

StructurePtr subset(const Context& ctx, const StructurePtr& structure, const Matches& kept) {
  if (kept.count == structure->nnz) return nullptr;
  const Positions at = positions_of(ctx, structure);
  const Offset* items = kept.items.get();
  return from_keys(
      ctx, structure->rows, structure->cols, kept.count,
      KOKKOS_LAMBDA(Offset p) { return at.key(items[p]); },
      structure->order == Structure::Order::canonical ? structure->order
                                                      : Structure::Order::unknown);
}

Support united(const Context& ctx, const Support& a, const Support& b) {
  return combined<build_union>(ctx, a, b);
}

Support intersected(const Context& ctx, const Support& a, const Support& b) {
  return combined<build_intersection>(ctx, a, b);
}

Support covered(const Context& ctx, const Support& a, const Support& b) {
  const StructurePtr kept = *a.structure->cached(ctx, [&] { return build_covered(ctx, a, b); },
                                                 b.structure, {a.transposed != b.transposed});
  return kept ? Support{kept, a.transposed} : a;
}

Mapped repeated(const Context& ctx, const StructurePtr& structure, Offset rows, Offset cols) {
  return *structure->cached(ctx, [&] { return build_repeated(ctx, structure, rows, cols); },
                            nullptr, {rows, cols});
}

StructurePtr enclosing_rows(const Context& ctx, const Support& support, Offset cols) {
  const auto build = [&] {
    const StructurePtr entries = as_coordinates(ctx, support);
    const auto list =
        Structure::row_list_of(ctx, entries->rows, entries->nnz, entries->row_indices);
    return Structure::whole_rows(ctx, coalesced(ctx, list).structure, cols);
  };
  return *support.structure->cached(ctx, build, nullptr, {support.transposed, cols});
}

bool is_hypersparse(const Support& support) {
  const bool has_offsets =
      support.structure->kind == Structure::Kind::compressed && !support.transposed;
  return !has_offsets && support.rows() / 16 > support.nnz();
}

CompactRows compact_rows(const Context& ctx, const Support& support) {
  return *support.structure->cached(ctx, [&] { return build_compact(ctx, support); }, nullptr,
                                    {support.transposed});
}

StructurePtr nonzero_entries(const Context& ctx, const StructurePtr& structure,
                             const Array& values) {
  return subset(ctx, structure, find_nonzeros(ctx, values));
}

StructurePtr nonzeros(const Context& ctx, const Array& dense) {
  const Matches found = find_nonzeros(ctx, dense);
  const Offset* items = found.items.get();
  const Offset cols = dense.cols;
  return from_keys(
      ctx, dense.rows, cols, found.count,
      KOKKOS_LAMBDA(Offset p) { return items[p] / cols << 32 | items[p] % cols; });
}

}  // namespace spadix::detail
