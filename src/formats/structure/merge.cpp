// The ways to a canonical form. Only the last sorts all the entries by both their indices.
#include <algorithm>
#include <numeric>
#include <spadix/backends/primitives/key_groups.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/merge.hpp>

namespace spadix::detail {
namespace {

constexpr auto merged_order = Structure::Order::canonical;

EntryMapPtr map_of(Offset sources, Offset targets, const Buffer<Offset>& order,
                   const Buffer<Offset>& starts) {
  return std::make_shared<EntryMap>(
      EntryMap{sources, targets, order, targets < sources ? starts : nullptr});
}

bool is_found_canonical(const Context& ctx, const StructurePtr& s) {
  const char* label = "spadix::coalesce::is_canonical";
  if (s->kind == Structure::Kind::compressed && ctx.schedule() == Schedule::tiles) {
    const Offset* offsets = s->offsets.get();
    const Index* columns = s->columns.get();
    const auto is_mixed = KOKKOS_LAMBDA(Offset i) {
      int descents = 0;
      for (Offset p = offsets[i] + 1; p < offsets[i + 1]; ++p)
        descents |= columns[p - 1] >= columns[p] ? 1 : 0;
      return descents != 0;
    };
    return find_first(ctx, label, s->rows, is_mixed) == s->rows;
  }
  const Positions at = positions_of(ctx, s);
  const auto out_of_order = KOKKOS_LAMBDA(Offset p) { return p > 0 && at.key(p - 1) >= at.key(p); };
  return find_first(ctx, label, s->nnz, out_of_order) == s->nnz;
}

/// For one row or one column.
Mapped merge_list(const Context& ctx, const StructurePtr& s) {
  const Positions at = positions_of(ctx, s);
  const bool is_column = s->cols == 1;
  const KeyGroups groups =
      group_by_key(ctx, is_column ? at.rows : at.columns, s->nnz, is_column ? s->rows : s->cols);
  const Buffer<Index> zeros = ramp(ctx, groups.count, 0);
  return {
      Structure::coordinates(ctx, s->rows, s->cols, groups.count, is_column ? groups.keys : zeros,
                             is_column ? zeros : groups.keys, merged_order),
      map_of(s->nnz, groups.count, groups.order, groups.starts)};
}

/// Sorts some entries, which ascend, by column. Returns how many columns differ.
Offset sort_line(const Index* columns, Offset* entries, Offset count) {
  constexpr int few = 32;
  const auto by_column = [columns](Offset a, Offset b) {
    return columns[a] < columns[b] || (columns[a] == columns[b] && a < b);
  };
  const bool is_mixed = !std::is_sorted(entries, entries + count, by_column);
  if (is_mixed && count > few) {
    std::sort(entries, entries + count, by_column);
  } else if (is_mixed) {
    // An entry's place is the count of those before it, which takes no branch.
    Index keys[few];
    Offset given[few];
    for (int k = 0; k < count; ++k) keys[k] = columns[given[k] = entries[k]];
    Index places[few] = {};
    for (int k = static_cast<int>(count); k < few; ++k) keys[k] = 0;
    for (int other = 0; other < count; ++other) {
      const Index key = keys[other];
      for (int k = 0; k < few; ++k) places[k] += key - (other < k ? 1 : 0) < keys[k] ? 1 : 0;
    }
    for (int k = 0; k < count; ++k) entries[places[k]] = given[k];
  }
  Offset distinct = count > 0 ? 1 : 0;
  for (Offset k = 1; k < count; ++k)
    distinct += columns[entries[k - 1]] != columns[entries[k]] ? 1 : 0;
  return distinct;
}

/// Whether a line would hold up one thread with a long sort.
bool has_long_mixed_line(const Context& ctx, const KeyGroups& lines, const Index* columns) {
  const Offset* starts = lines.starts.get();
  const Offset* order = lines.order.get();
  const auto is_long_and_mixed = KOKKOS_LAMBDA(Offset k) {
    if (starts[k + 1] - starts[k] <= 4096) return false;
    for (Offset p = starts[k] + 1; p < starts[k + 1]; ++p) {
      if (order != nullptr ? columns[order[p - 1]] > columns[order[p]]
                           : columns[p - 1] > columns[p])
        return true;
    }
    return false;
  };
  return find_first(ctx, "spadix::coalesce::long_rows", lines.count, is_long_and_mixed) <
         lines.count;
}

/// On a CPU the entries are grouped by row, if they are not yet, and each row is put in order.
/// Empty if that would be slow.
Mapped merge_by_rows(const Context& ctx, const Structure& s) {
  const char* label = "spadix::coalesce::rows";
  const bool has_offsets = s.kind == Structure::Kind::compressed;
  const KeyGroups lines = has_offsets ? KeyGroups{s.rows, nullptr, s.offsets, nullptr}
                                      : group_by_key(ctx, s.row_indices.get(), s.nnz, s.rows);
  const Index* columns = s.columns.get();
  if (has_long_mixed_line(ctx, lines, columns)) return {};

  const auto sorted = has_offsets ? ctx.allocate<Offset>(label, s.nnz) : lines.order;
  const auto offset_buffer = ctx.allocate<Offset>("spadix::pattern::row_offsets", lines.count + 1);
  const Offset* starts = lines.starts.get();
  Offset* order = sorted.get();
  Offset* offsets = offset_buffer.get();
  const Offset work = 4 + 8 * s.nnz / std::max<Offset>(lines.count, 1);
  for_ranges(ctx, label, lines.count, work, [&](Offset begin, Offset end) {
    vectorised(ctx, [=] {
      if (has_offsets) std::iota(order + starts[begin], order + starts[end], starts[begin]);
      for (Offset k = begin; k < end; ++k)
        offsets[k] = sort_line(columns, order + starts[k], starts[k + 1] - starts[k]);
    });
  });
  exclusive_scan(ctx, label, offsets, lines.count);
  const Offset nnz = ctx.read(offsets + lines.count);

  const auto kept = ctx.allocate<Index>("spadix::pattern::columns", nnz);
  const auto rows =
      has_offsets ? nullptr : ctx.allocate<Index>("spadix::pattern::row_indices", nnz);
  const auto firsts = nnz < s.nnz ? ctx.allocate<Offset>(label, nnz + 1) : nullptr;
  for_ranges(ctx, label, lines.count, work, [&](Offset begin, Offset end) {
    Index* kept_columns = kept.get();
    Offset* first_sources = firsts.get();
    for (Offset k = begin; k < end; ++k) {
      Index last = -1;
      for (Offset p = starts[k], t = offsets[k]; p < starts[k + 1]; ++p) {
        if (columns[order[p]] == last) continue;
        if (first_sources != nullptr) first_sources[t] = p;
        kept_columns[t++] = last = columns[order[p]];
      }
      if (rows)
        std::fill(rows.get() + offsets[k], rows.get() + offsets[k + 1], lines.keys.get()[k]);
    }
  });
  if (firsts) set_numbers(ctx, label, firsts.get() + nnz, 1, s.nnz);
  return {has_offsets
              ? Structure::compressed(ctx, s.rows, s.cols, nnz, offset_buffer, kept, merged_order)
              : Structure::coordinates(ctx, s.rows, s.cols, nnz, rows, kept, merged_order),
          map_of(s.nnz, nnz, sorted, firsts)};
}

Mapped merge_by_sorting(const Context& ctx, const StructurePtr& s) {
  const Positions at = positions_of(ctx, s);
  const Offset nnz = s->nnz;
  const auto descends = KOKKOS_LAMBDA(Offset p) {
    return p > 0 && at.columns[p - 1] > at.columns[p];
  };
  Buffer<Offset> by_column;  // the transpose of a sorted structure needs no such pass
  if (s->order == Structure::Order::mixed ||
      find_first(ctx, "spadix::coalesce::is_by_column", nnz, descends) < nnz) {
    by_column = stable_order(ctx, at.columns, nnz, s->cols);
  }
  const auto sorted = stable_order(ctx, at.rows, nnz, s->rows, std::move(by_column));
  const Offset* order = sorted.get();

  const Matches runs = find_all(
      ctx, "spadix::coalesce::starts", nnz,
      KOKKOS_LAMBDA(Offset p) { return p == 0 || at.key(order[p - 1]) != at.key(order[p]); });
  const Offset* starts = runs.items.get();
  const auto key = KOKKOS_LAMBDA(Offset t) { return at.key(order[starts[t]]); };
  return {from_keys(ctx, s->rows, s->cols, runs.count, key, merged_order),
          map_of(nnz, runs.count, sorted, runs.items)};
}

}  // namespace

Mapped sort_and_merge(const Context& ctx, const StructurePtr& s) {
  if (s->row_list) {
    const Mapped list = sort_and_merge(ctx, s->row_list);
    if (!list.structure) return {};
    auto map = std::make_shared<EntryMap>(*list.map);
    map->width = s->cols;
    return {Structure::whole_rows(ctx, list.structure, s->cols), map};
  }
  if (s->order != Structure::Order::mixed && is_found_canonical(ctx, s)) return {};
  if (s->rows == 1 || s->cols == 1) return merge_list(ctx, s);
  const Mapped by_rows = ctx.schedule() == Schedule::tiles ? merge_by_rows(ctx, *s) : Mapped{};
  return by_rows.structure ? by_rows : merge_by_sorting(ctx, s);
}

}  // namespace spadix::detail
