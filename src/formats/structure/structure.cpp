#include <algorithm>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/formats/structure/structure.hpp>
#include <utility>

namespace spadix::detail {
namespace {

std::shared_ptr<Structure> blank(const Context& ctx, Structure::Kind kind, Offset rows, Offset cols,
                                 Offset nnz, Structure::Order order) {
  auto structure = std::make_shared<Structure>();
  if (ctx.pool() != nullptr) structure->privacy = ctx.pool()->privacy();
  structure->order = order;
  structure->kind = kind;
  structure->rows = rows;
  structure->cols = cols;
  structure->nnz = nnz;
  structure->access = ctx.own_access();
  return structure;
}

StructurePtr expand_offsets(const Context& ctx, const Structure& s) {
  const auto buffer = ctx.allocate<Index>("spadix::pattern::row_indices", s.nnz);
  Index* row_indices = buffer.get();
  const Offset* offsets = s.offsets.get();
  const Offset rows = s.rows;
  for_blocks(
      ctx, "spadix::pattern::expand_offsets", s.nnz, KOKKOS_LAMBDA(Offset begin, Offset end) {
        Offset row = bisect(rows, [&](Offset i) { return offsets[i + 1] > begin; });
        for (Offset p = begin; p < end; ++p) {
          if (offsets[row + 1] <= p) ++row;
          if (offsets[row + 1] <= p)
            row += bisect(rows - row, [&](Offset k) { return offsets[row + k + 1] > p; });
          row_indices[p] = static_cast<Index>(row);
        }
      });
  return Structure::coordinates(ctx, s.rows, s.cols, s.nnz, buffer, s.columns, s.order);
}

StructurePtr expand_rows(const Context& ctx, const StructurePtr& s) {
  const auto row_buffer = ctx.allocate<Index>("spadix::pattern::row_indices", s->nnz);
  const auto column_buffer = ctx.allocate<Index>("spadix::pattern::columns", s->nnz);
  Index* rows = row_buffer.get();
  Index* columns = column_buffer.get();
  const Positions at = positions_of(ctx, s);
  for_each(
      ctx, "spadix::pattern::expand_rows", s->nnz, KOKKOS_LAMBDA(Offset p) {
        rows[p] = at.row(p);
        columns[p] = at.column(p);
      });
  return Structure::coordinates(ctx, s->rows, s->cols, s->nnz, row_buffer, column_buffer, s->order);
}

RowGroups group_coordinates(const Context& ctx, const Structure& s) {
  RowGroups groups;
  groups.columns = s.columns;
  const Index* rows = s.row_indices.get();
  const Offset nnz = s.nnz;

  const auto descends = KOKKOS_LAMBDA(Offset p) { return p > 0 && rows[p - 1] > rows[p]; };
  if (find_first(ctx, "spadix::pattern::is_grouped", nnz, descends) < nnz) {
    groups.order = stable_order(ctx, rows, nnz, s.rows);
    groups.columns = ctx.allocate<Index>("spadix::pattern::columns", nnz);
    const Offset* order = groups.order.get();
    const Index* stored = s.columns.get();
    Index* columns = groups.columns.get();
    for_each(
        ctx, "spadix::pattern::permute", nnz,
        KOKKOS_LAMBDA(Offset p) { columns[p] = stored[order[p]]; });
  }

  groups.offsets = ctx.allocate<Offset>("spadix::pattern::row_offsets", s.rows + 1);
  Offset* offsets = groups.offsets.get();
  const Offset* order = groups.order.get();
  for_blocks(
      ctx, "spadix::pattern::compress", s.rows + 1, KOKKOS_LAMBDA(Offset begin, Offset end) {
        const auto row_at = [&](Offset p) { return rows[order != nullptr ? order[p] : p]; };
        Offset low = bisect(nnz, [&](Offset p) { return row_at(p) >= begin; });
        const Offset high = bisect(nnz, [&](Offset p) { return row_at(p) >= end; });
        for (Offset row = begin; row < end; ++row) {
          low += bisect(high - low, [&](Offset k) { return row_at(low + k) >= row; });
          offsets[row] = low;
        }
      });
  return groups;
}

/// On a CPU, the columns of a compressed structure take one counting sort. Each part of the rows
/// has a count for each column.
RowGroups count_columns(const Context& ctx, const Structure& s) {
  const char* label = "spadix::pattern::count_columns";
  const auto parts = static_cast<int>(std::clamp<Offset>(
      2 * s.nnz / (s.cols + 1), 1, std::min(count_parts(ctx, 4 * s.nnz), ctx.threads())));
  RowGroups groups{0, 0, ctx.allocate<Offset>("spadix::pattern::row_offsets", s.cols + 1),
                   ctx.allocate<Index>("spadix::pattern::columns", s.nnz),
                   ctx.allocate<Offset>("spadix::sort::order", s.nnz)};
  const auto table = ctx.allocate<Offset>(label, parts * s.cols);
  const auto for_own_entries = [&](int part, const auto& visit) {
    const Offset* offsets = s.offsets.get();
    const Index* columns = s.columns.get();
    Offset* own = table.get() + part * s.cols;
    const Offset end = part_start(s.nnz, parts, part + 1);
    Offset p = part_start(s.nnz, parts, part);
    for (Offset i = std::upper_bound(offsets, offsets + s.rows, p) - offsets - 1; p < end; ++i) {
      for (const Offset stop = std::min(offsets[i + 1], end); p < stop; ++p)
        visit(own[columns[p]]++, i, p);
    }
  };
  for_parts(ctx, label, parts, [&](int part) {
    std::fill_n(table.get() + part * s.cols, s.cols, 0);
    for_own_entries(part, [](Offset, Offset, Offset) {});
  });
  Offset* starts = groups.offsets.get();
  for_ranges(ctx, label, s.cols, parts, [&](Offset begin, Offset end) {
    for (Offset j = begin; j < end; ++j) {
      Offset sum = 0;
      for (int part = 0; part < parts; ++part)
        sum += std::exchange(table.get()[part * s.cols + j], sum);
      starts[j] = sum;
    }
  });
  exclusive_scan(ctx, label, starts, s.cols);
  for_parts(ctx, label, parts, [&](int part) {
    const Index* columns = s.columns.get();
    Index* rows = groups.columns.get();
    Offset* order = groups.order.get();
    for_own_entries(part, [&](Offset place, Offset i, Offset p) {
      rows[starts[columns[p]] + place] = static_cast<Index>(i);
      order[starts[columns[p]] + place] = p;
    });
  });
  return groups;
}

bool has_ascending_columns(const Context& ctx, const Structure& s) {
  const Index* columns = s.columns.get();
  const auto descends = KOKKOS_LAMBDA(Offset p) { return p > 0 && columns[p - 1] > columns[p]; };
  return find_first(ctx, "spadix::pattern::is_grouped", s.nnz, descends) == s.nnz;
}

RowGroups group_rows(const Context& ctx, const Support& support) {
  const Structure& s = *support.structure;
  RowGroups groups;
  if (s.kind == Structure::Kind::compressed && !support.transposed) {
    groups.offsets = s.offsets;
    groups.columns = s.columns;
  } else if (s.kind == Structure::Kind::compressed && ctx.schedule() == Schedule::tiles &&
             !has_ascending_columns(ctx, s)) {
    groups = count_columns(ctx, s);
  } else {
    groups = group_coordinates(ctx, *as_coordinates(ctx, support));
  }
  groups.rows = support.rows();
  groups.entries = s.nnz;
  return groups;
}

}  // namespace

Buffer<Index> ramp(const Context& ctx, Offset count, Index step) {
  auto buffer = ctx.allocate<Index>("spadix::pattern::columns", count);
  Index* columns = buffer.get();
  for_each(
      ctx, "spadix::pattern::ramp", count,
      KOKKOS_LAMBDA(Offset p) { columns[p] = static_cast<Index>(p * step); });
  return buffer;
}

StructurePtr Structure::compressed(const Context& ctx, Offset rows, Offset cols, Offset nnz,
                                   Buffer<Offset> offsets, Buffer<Index> columns, Order order) {
  const auto structure = blank(ctx, Kind::compressed, rows, cols, nnz, order);
  structure->offsets = std::move(offsets);
  structure->columns = std::move(columns);
  return structure;
}

StructurePtr Structure::coordinates(const Context& ctx, Offset rows, Offset cols, Offset nnz,
                                    Buffer<Index> row_indices, Buffer<Index> columns, Order order) {
  const auto structure = blank(ctx, Kind::coordinates, rows, cols, nnz, order);
  structure->row_indices = std::move(row_indices);
  structure->columns = std::move(columns);
  return structure;
}

StructurePtr Structure::whole_rows(const Context& ctx, StructurePtr row_list, Offset cols) {
  const auto structure =
      blank(ctx, Kind::whole_rows, row_list->rows, cols, row_list->nnz * cols, row_list->order);
  structure->row_list = std::move(row_list);
  return structure;
}

StructurePtr Structure::row_list_of(const Context& ctx, Offset rows, Offset count,
                                    Buffer<Index> row_indices, Order order) {
  return coordinates(ctx, rows, 1, count, std::move(row_indices), ramp(ctx, count, 0), order);
}

StructurePtr as_coordinates(const Context& ctx, const Support& support) {
  const StructurePtr& s = support.structure;
  if (support.transposed) {
    return *s->cached(ctx, [&] {
      const StructurePtr plain = as_coordinates(ctx, {s});
      return Structure::coordinates(ctx, s->cols, s->rows, s->nnz, plain->columns,
                                    plain->row_indices);
    });
  }
  if (s->kind == Structure::Kind::coordinates) return s;
  return *s->cached(
      ctx, [&] { return support.is_whole_rows() ? expand_rows(ctx, s) : expand_offsets(ctx, *s); });
}

Positions positions_of(const Context& ctx, const StructurePtr& structure) {
  if (structure->kind == Structure::Kind::whole_rows) {
    return {structure->row_list->row_indices.get(), nullptr, structure->cols};
  }
  const StructurePtr plain = as_coordinates(ctx, {structure});
  return {plain->row_indices.get(), plain->columns.get(), 0};
}

std::shared_ptr<const RowGroups> row_groups(const Context& ctx, const Support& support) {
  return support.structure->cached(ctx, [&] { return group_rows(ctx, support); }, nullptr,
                                   {support.transposed});
}

StructurePtr row_placement(const Context& ctx, const StructurePtr& structure) {
  return *structure->cached(ctx, [&] {
    const Structure& list = *structure->row_list;
    return Structure::coordinates(ctx, list.rows, list.nnz, list.nnz, list.row_indices,
                                  ramp(ctx, list.nnz, 1));
  });
}

}  // namespace spadix::detail
