// Each row lists the columns of the rows of b that it meets, sorts them and drops the repeats. The
// rows go in batches whose lists fit one buffer. On a CPU a thread takes a row, and a small table
// keeps nearly all repeats off its list. On a GPU a batch is listed and sorted as a whole.
#include <algorithm>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/product.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// Returns how many distinct items there are, which then come first. A short list is sorted by
/// counting the items below each, which takes vectors and no branches.
Offset sort_distinct(Index* items, Offset count) {
  constexpr int lanes = 8;
  constexpr int most_counted = 128;
  if (count > most_counted) {
    std::sort(items, items + count);
    return std::unique(items, items + count) - items;
  }
  Index given[most_counted + lanes];
  Index places[most_counted + lanes];
  for (Offset first = 0; first < count; first += lanes) {
    Index own[lanes];
    Index below[lanes] = {};
    for (int k = 0; k < lanes; ++k) own[k] = items[first + k];
    for (Offset other = 0; other < count; ++other) {
      SPADIX_ROLLED
      for (int k = 0; k < lanes; ++k) below[k] += items[other] < own[k] ? 1 : 0;
    }
    std::copy_n(own, lanes, given + first);
    std::copy_n(below, lanes, places + first);
  }
  Offset sum = 0;
  for (Offset k = 0; k < count; ++k) {
    items[places[k]] = given[k];
    sum += places[k];
  }
  if (2 * sum == count * (count - 1)) return count;
  // Repeats share a place, and leave those after it unset.
  std::sort(places, places + count);
  const Offset distinct = std::unique(places, places + count) - places;
  for (Offset k = 0; k < distinct; ++k) items[k] = items[places[k]];
  return distinct;
}

/// What `sort_distinct` may read past a list's end.
constexpr Offset list_padding = 8;

/// Lists the rows [first, end) one after another, and notes their lengths. `seen` has the last row
/// and column for each of its `slots`. Columns that share a slot are merely listed again.
void list_rows(const RowEntries a, const RowEntries b, Offset first, Offset end, Offset cols,
               Offset* seen, Offset slots, Index* list, Offset* lengths) {
  std::fill_n(seen, slots, -1);
  const Offset last_ahead = b.listed == nullptr ? a.offsets[end] - 2 * rows_ahead : 0;
  for (Offset i = first; i < end; list += *lengths++, ++i) {
    const Span own = a.line(i);
    // The unknowns of one node of a mesh have the same row.
    if (i > first && std::equal(a.columns + own.begin, a.columns + own.end,
                                a.columns + a.offsets[i - 1], a.columns + own.begin)) {
      *lengths = lengths[-1];
      std::copy(list - *lengths, list, list);
      continue;
    }
    Offset count = 0;
    for (Offset p = own.begin; p < own.end; ++p) {
      if (p < last_ahead) prefetch_rows(b, a.columns + p);
      const Span met = b.row(a.columns[p]);
      for (Offset q = met.begin; q < met.end; ++q) {
        const Index column = b.columns[q];
        const Offset key = i << 32 | column;
        if (seen[column & (slots - 1)] == key) continue;
        seen[column & (slots - 1)] = key;
        list[count++] = column;
      }
    }
    if (cols > slots || 16 * count < cols) {
      *lengths = sort_distinct(list, count);
      continue;
    }
    // The table has this row in order, and is not much longer.
    *lengths = count;
    for (Offset column = 0, k = 0; k < count; ++column) {
      list[k] = static_cast<Index>(column);
      k += seen[column] >> 32 == i ? 1 : 0;
    }
  }
}

struct Batch {
  Offset first_row;
  Offset end_row;
  Buffer<Offset> offsets;  // from 0
  Buffer<Index> columns;
  Offset entries;
};

/// The last row up to which the lists, from `first_row` on, fit the capacity.
Offset end_of_batch(const Context& ctx, const Offset* starts, Offset first_row, Offset rows,
                    Offset capacity) {
  const auto buffer = ctx.allocate<Offset>("spadix::spgemm::batch", 1);
  Offset* end = buffer.get();
  for_each(
      ctx, "spadix::spgemm::batch", 1, KOKKOS_LAMBDA(Offset) {
        *end = bisect(rows, [&](Offset i) { return starts[i + 1] - starts[first_row] > capacity; });
      });
  return ctx.read(end);
}

int most_list_parts(const Context& ctx) { return 4 * ctx.threads(); }

/// `lists` has room for the whole lists, and for each part's padding.
Batch list_batch(const Context& ctx, RowEntries a, RowEntries b, const Offset* starts,
                 Offset first_row, Offset end_row, Offset cols, Index* lists) {
  const Offset rows = end_row - first_row;
  const Offset listed = ctx.read(starts + end_row) - ctx.read(starts + first_row);
  const int parts = std::min(count_parts(ctx, 4 * (listed + rows)), most_list_parts(ctx));
  Offset slots = 1;
  while (slots < std::min({cols, listed / parts, std::max(8 * listed / rows, Offset{1} << 14)}))
    slots *= 2;
  const auto seen = ctx.allocate<Offset>("spadix::spgemm::seen", parts * slots);
  const auto first_of = [&](int part) {
    const Offset load = part_start(listed + rows, parts, part);
    const Offset* own = starts + first_row;
    const auto is_before = [&](const Offset& start) {
      return start - *own + (&start - own) < load;
    };
    return std::partition_point(own, own + rows, is_before) - own;
  };
  const auto list_of = [&](int part) {
    return lists + (starts[first_row + first_of(part)] - starts[first_row]) + part * list_padding;
  };

  Batch batch{first_row, end_row, ctx.allocate<Offset>("spadix::spgemm::offsets", rows + 1),
              nullptr, 0};
  Offset* offsets = batch.offsets.get();
  for_parts(ctx, "spadix::spgemm::list", parts, [&](int part) {
    vectorised(ctx, [&] {
      list_rows(a, b, first_row + first_of(part), first_row + first_of(part + 1), cols,
                seen.get() + part * slots, slots, list_of(part), offsets + first_of(part));
    });
  });
  exclusive_scan(ctx, "spadix::spgemm::scan", offsets, rows);
  batch.entries = ctx.read(offsets + rows);
  batch.columns = ctx.allocate<Index>("spadix::spgemm::columns", batch.entries);
  for_parts(ctx, "spadix::spgemm::keep", parts, [&](int part) {
    const Offset begin = offsets[first_of(part)];
    std::copy_n(list_of(part), offsets[first_of(part + 1)] - begin, batch.columns.get() + begin);
  });
  return batch;
}

Batch sort_batch(const Context& ctx, RowEntries a, RowEntries b, Offset first_row, Offset end_row,
                 Offset cols) {
  const Offset rows = end_row - first_row;
  const Offset first = ctx.read(a.offsets + first_row);
  const Offset count = ctx.read(a.offsets + end_row) - first;
  const auto start_buffer = ctx.allocate<Offset>("spadix::spgemm::starts", count + 1);
  Offset* starts = start_buffer.get();
  for_each(
      ctx, "spadix::spgemm::count", count,
      KOKKOS_LAMBDA(Offset k) { starts[k] = b.row(a.columns[first + k]).size(); });
  exclusive_scan(ctx, "spadix::spgemm::scan", starts, count);
  const StructurePtr listed = from_keys(
      ctx, rows, cols, ctx.read(starts + count), KOKKOS_LAMBDA(Offset item) {
        const Offset k = bisect(count, [&](Offset n) { return starts[n + 1] > item; });
        const Offset row =
            bisect(rows, [&](Offset r) { return a.offsets[first_row + r + 1] > first + k; });
        return row << 32 | b.columns[b.row(a.columns[first + k]).begin + item - starts[k]];
      });
  const auto sorted = row_groups(ctx, {coalesced(ctx, listed).structure});
  return {first_row, end_row, sorted->offsets, sorted->columns, sorted->entries};
}

/// The length of each row's list, and that of its longest part.
struct ListLengths {
  struct Total {
    KOKKOS_FORCEINLINE_FUNCTION explicit Total(Offset length) : sum(length), most(length) {}
    Offset sum;
    Offset most;
  };

  RowEntries a;
  RowEntries b;
  Offset* sums;
  Offset* mosts;

  KOKKOS_FORCEINLINE_FUNCTION static Total join(Total x, Total y) {
    x.sum += y.sum;
    if (y.most > x.most) x.most = y.most;
    return x;
  }
  KOKKOS_FORCEINLINE_FUNCTION Span line(Offset i) const { return a.line(i); }
  KOKKOS_FORCEINLINE_FUNCTION Total total(Span /*line*/, Offset /*j*/, Steps steps) const {
    Total all(0);
    for (Offset p = steps.begin; p < steps.end; p += steps.step)
      all = join(all, Total(b.row(a.columns[p]).size()));
    return all;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset /*j*/, Total all) const {
    sums[i] = all.sum;
    mosts[i] = all.most;
  }
};

StructurePtr joined(const Context& ctx, const std::vector<Batch>& batches, Offset rows, Offset cols,
                    Offset nnz) {
  if (batches.size() == 1)
    return Structure::compressed(ctx, rows, cols, nnz, batches[0].offsets, batches[0].columns);
  const auto offset_buffer = ctx.allocate<Offset>("spadix::pattern::row_offsets", rows + 1);
  const auto column_buffer = ctx.allocate<Index>("spadix::pattern::columns", nnz);
  Offset before = 0;
  for (const Batch& batch : batches) {
    Offset* offsets = offset_buffer.get() + batch.first_row;
    Index* columns = column_buffer.get() + before;
    const Offset* own_offsets = batch.offsets.get();
    const Index* own_columns = batch.columns.get();
    for_each(
        ctx, "spadix::spgemm::join", batch.end_row - batch.first_row,
        KOKKOS_LAMBDA(Offset r) { offsets[r] = before + own_offsets[r]; });
    for_each(
        ctx, "spadix::spgemm::join", batch.entries,
        KOKKOS_LAMBDA(Offset p) { columns[p] = own_columns[p]; });
    before += batch.entries;
  }
  set_numbers(ctx, "spadix::spgemm::join", offset_buffer.get() + rows, 1, nnz);
  return Structure::compressed(ctx, rows, cols, nnz, offset_buffer, column_buffer);
}

StructurePtr build_product(const Context& ctx, const Support& left, const Support& right,
                           const std::function<void(Offset)>& check) {
  const RowEntries a = row_entries(ctx, left);
  const RowEntries b = row_entries(ctx, right);
  const Offset rows = a.lines;
  const auto start_buffer = ctx.allocate<Offset>("spadix::spgemm::starts", rows + 1);
  const auto least_buffer = ctx.allocate<Offset>("spadix::spgemm::least", rows + 1);
  Offset* starts = start_buffer.get();
  Offset* least = least_buffer.get();
  reduce_spans(ctx, "spadix::spgemm::count", rows, 1, mean_length(left),
               ListLengths{a, b, starts, least});
  exclusive_scan(ctx, "spadix::spgemm::scan", starts, rows);
  exclusive_scan(ctx, "spadix::spgemm::scan", least, rows);
  check(ctx.read(least + rows));

  // No row meets a row of b twice, so any one row's list fits. A CPU touches only the memory that
  // the lists take without their repeats.
  const bool by_teams = ctx.schedule() == Schedule::teams;
  const Offset capacity =
      std::min(ctx.read(starts + rows),
               std::max((by_teams ? 1 : 4) * (left.nnz() + right.nnz()), Offset{1} << 22));
  const auto lists = ctx.allocate<Index>(
      "spadix::spgemm::lists", by_teams ? 0 : capacity + most_list_parts(ctx) * list_padding);
  std::vector<Batch> batches;
  Offset nnz = 0;
  for (Offset row = 0; row < rows; row = batches.back().end_row) {
    const Offset end = end_of_batch(ctx, starts, row, rows, capacity);
    batches.push_back(by_teams
                          ? sort_batch(ctx, a, b, row, end, right.cols())
                          : list_batch(ctx, a, b, starts, row, end, right.cols(), lists.get()));
    nnz += batches.back().entries;
    check(nnz);
  }
  StructurePtr by_line = joined(ctx, batches, rows, right.cols(), nnz);
  if (rows == left.rows()) return by_line;
  const Positions at = positions_of(ctx, by_line);
  StructurePtr by_row = from_keys(
      ctx, left.rows(), right.cols(), nnz,
      KOKKOS_LAMBDA(Offset p) { return a.row_of(at.rows[p]) << 32 | at.columns[p]; });
  ctx.fence();  // before the lines go
  return by_row;
}

}  // namespace

Support product_support(const Context& ctx, const Support& a, const Support& b,
                        const std::function<void(Offset)>& check) {
  // A product that repeats a factor's positions, as in a time loop, shares that factor's structure.
  const auto build = [&]() -> std::pair<StructurePtr, bool> {
    const Support product{build_product(ctx, a, b, check)};
    const auto equals = [&](const Support& x) {
      return x.rows() == product.rows() && x.cols() == product.cols() && x.nnz() == product.nnz() &&
             intersected(ctx, product, x) == product;
    };
    const bool is_b = equals(b);
    return {is_b || equals(a) ? nullptr : product.structure, is_b};
  };
  const auto found = a.structure->cached(ctx, build, b.structure, {a.transposed, b.transposed});
  return found->first ? Support{found->first} : found->second ? b : a;
}

}  // namespace spadix::detail
