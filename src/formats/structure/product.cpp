// Each row lists the columns of the rows of b that it meets, sorts them and drops the repeats. The
// rows go in batches whose lists fit one buffer. On a CPU a thread takes a row, and on a GPU a
// batch is listed and sorted as a whole.
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/product.hpp>

namespace spadix::detail {
namespace {

KOKKOS_FUNCTION void sift_down(Index* heap, Offset root, Offset count) {
  const Index item = heap[root];
  for (Offset child = 2 * root + 1; child < count; root = child, child = 2 * root + 1) {
    if (child + 1 < count && heap[child + 1] > heap[child]) ++child;
    if (heap[child] <= item) break;
    heap[root] = heap[child];
  }
  heap[root] = item;
}

/// Returns how many distinct items there are, which then come first.
KOKKOS_FUNCTION Offset sort_distinct(Index* items, Offset count) {
  if (count <= 64) {
    for (Offset k = 1; k < count; ++k) {
      const Index item = items[k];
      Offset hole = k;
      for (; hole > 0 && items[hole - 1] > item; --hole) items[hole] = items[hole - 1];
      items[hole] = item;
    }
  } else {
    for (Offset root = count / 2; root-- > 0;) sift_down(items, root, count);
    for (Offset end = count - 1; end > 0; --end) {
      const Index largest = items[0];
      items[0] = items[end];
      items[end] = largest;
      sift_down(items, 0, end);
    }
  }
  Offset distinct = 0;
  for (Offset k = 0; k < count; ++k) {
    if (k == 0 || items[k] != items[distinct - 1]) items[distinct++] = items[k];
  }
  return distinct;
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

Batch list_batch(const Context& ctx, RowEntries a, RowEntries b, const Offset* starts,
                 Offset first_row, Offset end_row, Index* lists) {
  const Offset rows = end_row - first_row;
  Batch batch{first_row, end_row, ctx.allocate<Offset>("spadix::spgemm::offsets", rows + 1),
              nullptr, 0};
  Offset* offsets = batch.offsets.get();
  for_each(
      ctx, "spadix::spgemm::list", rows,
      KOKKOS_LAMBDA(Offset r) {
        const Offset i = first_row + r;
        Index* list = lists + (starts[i] - starts[first_row]);
        Offset count = 0;
        for (Offset p = a.offsets[i]; p < a.offsets[i + 1]; ++p) {
          const Span met = b.row(a.columns[p]);
          for (Offset q = met.begin; q < met.end; ++q) list[count++] = b.columns[q];
        }
        offsets[r] = sort_distinct(list, count);
      },
      1024);
  exclusive_scan(ctx, "spadix::spgemm::scan", offsets, rows);
  batch.entries = ctx.read(offsets + rows);
  batch.columns = ctx.allocate<Index>("spadix::spgemm::columns", batch.entries);
  Index* columns = batch.columns.get();
  for_each(
      ctx, "spadix::spgemm::keep", rows,
      KOKKOS_LAMBDA(Offset r) {
        const Index* list = lists + (starts[first_row + r] - starts[first_row]);
        for (Offset p = offsets[r]; p < offsets[r + 1]; ++p) columns[p] = list[p - offsets[r]];
      },
      64);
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

  // No row meets a row of b twice, so any one row's list fits.
  const Offset capacity =
      std::min(ctx.read(starts + rows), std::max(left.nnz() + right.nnz(), Offset{1} << 22));
  const bool by_teams = ctx.schedule() == Schedule::teams;
  const auto lists = ctx.allocate<Index>("spadix::spgemm::lists", by_teams ? 0 : capacity);
  std::vector<Batch> batches;
  Offset nnz = 0;
  for (Offset row = 0; row < rows; row = batches.back().end_row) {
    const Offset end = end_of_batch(ctx, starts, row, rows, capacity);
    batches.push_back(by_teams ? sort_batch(ctx, a, b, row, end, right.cols())
                               : list_batch(ctx, a, b, starts, row, end, lists.get()));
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
