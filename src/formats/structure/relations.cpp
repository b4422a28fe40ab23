#include <spadix/backends/primitives/scan.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/product.hpp>
#include <spadix/formats/structure/relations.hpp>

namespace spadix::detail {
namespace {

struct RelationRows {
  const Offset* offsets;
  const Index* columns;

  KOKKOS_FUNCTION Offset length(Offset i) const { return offsets[i + 1] - offsets[i]; }
};

RelationRows rows_in(const Relation& a) { return {a->offsets.get(), a->columns.get()}; }

/// Counts the columns of a row, and lists them if it has a place for that.
struct RowWriter {
  Index* columns;
  Offset count;

  KOKKOS_FUNCTION void add(Offset column) {
    if (columns != nullptr) columns[count] = static_cast<Index>(column);
    ++count;
  }
  /// Row i, with each column c as c scale + shift.
  KOKKOS_FUNCTION void add_row(const RelationRows& rows, Offset i, Offset scale = 1,
                               Offset shift = 0) {
    const Index* own = rows.columns + rows.offsets[i];
    const Offset length = rows.length(i);
    for (Offset k = 0; columns != nullptr && k < length; ++k)
      columns[count + k] = static_cast<Index>(own[k] * scale + shift);
    count += length;
  }
};

template <class Row>
struct WriteRows {
  Row row;
  Offset* offsets;
  Index* columns;  // null while counting

  KOKKOS_FUNCTION void operator()(Offset i) const {
    RowWriter writer{columns != nullptr ? columns + offsets[i] : nullptr, 0};
    row(i, writer);
    if (columns == nullptr) offsets[i] = writer.count;
  }
};

/// The structure whose row i is what row(i, writer) adds.
template <class Row>
Relation from_rows(const Context& ctx, Offset rows, Offset cols, const Row& row,
                   const EntryCheck& check = nullptr,
                   Structure::Order order = Structure::Order::canonical) {
  const auto offsets = ctx.allocate<Offset>("spadix::pattern::row_offsets", rows + 1);
  for_each(ctx, "spadix::relation::count", rows, WriteRows<Row>{row, offsets.get(), nullptr}, 16);
  exclusive_scan(ctx, "spadix::relation::scan", offsets.get(), rows);
  const Offset nnz = ctx.read(offsets.get() + rows);
  if (check) check(nnz);
  const auto columns = ctx.allocate<Index>("spadix::pattern::columns", nnz);
  if (nnz > 0) {
    for_each(ctx, "spadix::relation::list", rows, WriteRows<Row>{row, offsets.get(), columns.get()},
             16 + nnz / rows);
  }
  ctx.fence();  // before the operands go
  return Structure::compressed(ctx, rows, cols, nnz, offsets, columns, order);
}

Relation with_column_count(const Context& ctx, const Relation& a, Offset cols) {
  if (a->cols == cols) return a;
  return Structure::compressed(ctx, a->rows, cols, a->nnz, a->offsets, a->columns, a->order);
}

/// The position of a column in a sorted row, or -1.
KOKKOS_INLINE_FUNCTION Offset place_of_column(const Index* columns, Span row, Index column) {
  const Offset p =
      row.begin + bisect(row.size(), [&](Offset k) { return columns[row.begin + k] >= column; });
  return p < row.end && columns[p] == column ? p : -1;
}

struct ProductPartners {
  Positions from;
  bool is_flipped;
  RowEntries via;
  RowEntries to;
  bool is_dense;
  Numbering numbers;

  KOKKOS_FUNCTION void operator()(Offset entry, RowWriter& writer) const {
    const Offset s = is_flipped ? from.column(entry) : from.row(entry);
    const Span met = via.row(is_flipped ? from.row(entry) : from.column(entry));
    if (is_dense) {
      for (Offset p = met.begin; p < met.end; ++p)
        writer.add(numbers.first + s * numbers.row_stride + via.columns[p] * numbers.col_stride);
      return;
    }
    // It walks the shorter row, and searches the other.
    const Span own = to.row(s);
    if (own.size() <= met.size()) {
      for (Offset p = own.begin; p < own.end; ++p) {
        if (place_of_column(via.columns, met, to.columns[p]) >= 0) writer.add(to.entry(p));
      }
      return;
    }
    for (Offset p = met.begin; p < met.end; ++p) {
      const Offset found = place_of_column(to.columns, own, via.columns[p]);
      if (found >= 0) writer.add(to.entry(found));
    }
  }
};

struct MergedRows {
  RelationRows a;
  RelationRows b;

  KOKKOS_FUNCTION void operator()(Offset i, RowWriter& writer) const {
    Offset p = a.offsets[i];
    Offset q = b.offsets[i];
    const Offset a_end = a.offsets[i + 1];
    const Offset b_end = b.offsets[i + 1];
    while (p < a_end && q < b_end) {
      const Index x = a.columns[p];
      const Index y = b.columns[q];
      writer.add(x < y ? x : y);
      p += x <= y ? 1 : 0;
      q += y <= x ? 1 : 0;
    }
    while (p < a_end) writer.add(a.columns[p++]);
    while (q < b_end) writer.add(b.columns[q++]);
  }
};

}  // namespace

Relation numbered_elements(const Context& ctx, Offset rows, Offset cols, const Numbering& numbers) {
  const Numbering own = numbers;
  return from_rows(
      ctx, rows * cols, own.count, KOKKOS_LAMBDA(Offset k, RowWriter & writer) {
        const auto i = static_cast<Index>(k) / static_cast<Index>(cols);
        writer.add(own.first + i * own.row_stride + (k - i * cols) * own.col_stride);
      });
}

Relation numbered_entries(const Context& ctx, const Support& support, const Numbering& numbers) {
  const Positions at = positions_of(ctx, support.structure);
  const Offset first = numbers.first;
  const Offset down = support.transposed ? numbers.col_stride : numbers.row_stride;
  const Offset across = support.transposed ? numbers.row_stride : numbers.col_stride;
  return from_rows(
      ctx, support.nnz(), numbers.count, KOKKOS_LAMBDA(Offset p, RowWriter & writer) {
        writer.add(first + at.row(p) * down + at.column(p) * across);
      });
}

Relation relation_of(const Context& ctx, const Support& support) {
  const auto groups =
      row_groups(ctx, {coalesced(ctx, support.structure).structure, support.transposed});
  return Structure::compressed(ctx, support.rows(), support.cols(), groups->entries,
                               groups->offsets, groups->columns, Structure::Order::canonical);
}

Relation relation_of(const Context& ctx, const EntryMap& map) {
  const Offset* source = map.source.get();
  const Offset* starts = map.starts.get();
  const auto sources = KOKKOS_LAMBDA(Offset t, RowWriter & writer) {
    const Offset end = starts != nullptr ? starts[t + 1] : t + 1;
    for (Offset p = starts != nullptr ? starts[t] : t; p < end; ++p) {
      if (source[p] >= 0) writer.add(source[p]);
    }
  };
  return relation_of(
      ctx, from_rows(ctx, map.targets, map.sources, sources, nullptr, Structure::Order::unknown));
}

Relation product_partners(const Context& ctx, const Support& from, const Support& via,
                          const Support& to, const Numbering& numbers, const EntryCheck& check) {
  const ProductPartners partners{positions_of(ctx, from.structure),
                                 from.transposed,
                                 row_entries(ctx, via),
                                 to ? row_entries(ctx, to) : RowEntries{},
                                 !to,
                                 numbers};
  return from_rows(ctx, from.nnz(), to ? to.nnz() : numbers.count, partners, check);
}

Relation tiled(const Context& ctx, const Relation& a, Offset members, Offset width,
               const EntryCheck& check) {
  if (members == 1 && width == 1) return a;
  const RelationRows own = rows_in(a);
  const auto rows = static_cast<Index>(a->rows);
  const Offset cols = a->cols;
  const auto copy = KOKKOS_LAMBDA(Offset k, RowWriter & writer) {
    const Index line = static_cast<Index>(k) / static_cast<Index>(width);
    writer.add_row(own, line % rows, width, (line / rows * cols - line) * width + k);
  };
  return from_rows(ctx, members * rows * width, members * cols * width, copy, check);
}

Relation composed(const Context& ctx, const Relation& a, const Relation& b,
                  const EntryCheck& check) {
  const RelationRows left = rows_in(a);
  const RelationRows right = rows_in(b);
  const auto has_several = KOKKOS_LAMBDA(Offset i) { return left.length(i) > 1; };
  if (b->nnz > 0 && find_first(ctx, "spadix::relation::is_map", a->rows, has_several) < a->rows)
    return product_support(ctx, a, b, check).structure;
  const auto picked = KOKKOS_LAMBDA(Offset i, RowWriter & writer) {
    if (left.length(i) > 0) writer.add_row(right, left.columns[left.offsets[i]]);
  };
  return from_rows(ctx, a->rows, b->cols, picked, check);
}

Relation either_of(const Context& ctx, const Relation& a, const Relation& b,
                   const EntryCheck& check) {
  if (a == b) return a;
  const Offset cols = std::max(a->cols, b->cols);
  const Relation both = from_rows(ctx, a->rows, cols, MergedRows{rows_in(a), rows_in(b)}, check);
  return both->nnz == a->nnz ? a : both->nnz == b->nnz ? b : both;
}

Abridged abridged(const Context& ctx, const Relation& a, Offset limit, Offset first_new) {
  if (a->nnz <= limit) return {};
  const RelationRows own = rows_in(a);
  const auto is_long = KOKKOS_LAMBDA(Offset i) { return own.length(i) > limit; };
  const Matches found = find_all(ctx, "spadix::relation::long_rows", a->rows, is_long);
  const Offset count = found.count;
  if (count == 0 || first_new + count > max_extent) return {};
  const Offset* items = found.items.get();
  const auto shortened = KOKKOS_LAMBDA(Offset i, RowWriter & writer) {
    if (own.length(i) <= limit) return writer.add_row(own, i);
    writer.add(first_new + bisect(count, [&](Offset k) { return items[k] >= i; }));
  };
  const auto listed = KOKKOS_LAMBDA(Offset k, RowWriter & writer) {
    writer.add_row(own, items[k]);
  };
  return {from_rows(ctx, a->rows, first_new + count, shortened),
          count == a->rows ? a : from_rows(ctx, count, a->cols, listed)};
}

Relation expanded(const Context& ctx, const Relation& a, Offset first_new,
                  const Relation& long_rows, const EntryCheck& check) {
  const RelationRows own = rows_in(a);
  const auto has_new = KOKKOS_LAMBDA(Offset i) {
    return own.length(i) > 0 && own.columns[own.offsets[i + 1] - 1] >= first_new;
  };
  if (a->cols <= first_new) return a;
  if (find_first(ctx, "spadix::relation::has_new", a->rows, has_new) == a->rows)
    return with_column_count(ctx, a, first_new);
  const RelationRows listed = rows_in(long_rows);
  const auto meaning = KOKKOS_LAMBDA(Offset j, RowWriter & writer) {
    j < first_new ? writer.add(j) : writer.add_row(listed, j - first_new);
  };
  return composed(ctx, a, from_rows(ctx, a->cols, first_new, meaning), check);
}

bool are_same_relation(const Context& ctx, const Structure& a, const Structure& b) {
  if (a.rows != b.rows || a.cols != b.cols || a.nnz != b.nnz) return false;
  const RelationRows x{a.offsets.get(), a.columns.get()};
  const RelationRows y{b.offsets.get(), b.columns.get()};
  const Offset rows = a.rows;
  const auto differs = KOKKOS_LAMBDA(Offset k) {
    return k < rows ? x.offsets[k] != y.offsets[k] : x.columns[k - rows] != y.columns[k - rows];
  };
  return find_first(ctx, "spadix::relation::compare", rows + a.nnz, differs) == rows + a.nnz;
}

}  // namespace spadix::detail
