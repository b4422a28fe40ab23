// The rows go in batches, after each of which the caller may refuse the product. On a GPU a batch
// lists all its terms, sorts them and drops the repeats. product_words.hpp has the CPU's way.
#include <algorithm>
#include <atomic>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/product.hpp>
#include <spadix/formats/structure/product_words.hpp>
#include <utility>

namespace spadix::detail {
namespace {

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
    return Structure::compressed(ctx, rows, cols, nnz, batches[0].offsets, batches[0].columns,
                                 Structure::Order::canonical);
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
  return Structure::compressed(ctx, rows, cols, nnz, offset_buffer, column_buffer,
                               Structure::Order::canonical);
}

StructurePtr product_by_sorting(const Context& ctx, const Support& left, const Support& right,
                                const Offset* starts, const std::function<void(Offset)>& check) {
  const RowEntries a = row_entries(ctx, left);
  const RowEntries b = row_entries(ctx, right);
  // No row meets a row of b twice, so any one row's list fits.
  const Offset capacity = std::max(left.nnz() + right.nnz(), Offset{1} << 22);
  std::vector<Batch> batches;
  Offset nnz = 0;
  for (Offset row = 0; row < a.lines; row = batches.back().end_row) {
    const Offset end = end_of_batch(ctx, starts, row, a.lines, capacity);
    batches.push_back(sort_batch(ctx, a, b, row, end, right.cols()));
    nnz += batches.back().entries;
    check(nnz);
  }
  return joined(ctx, batches, a.lines, right.cols(), nnz);
}

StructurePtr product_by_words(const Context& ctx, const Support& left, const Support& right,
                              const Offset* starts, const std::function<void(Offset)>& check) {
  const ProductWords words(ctx, left, right, starts);
  const Offset rows = row_entries(ctx, left).lines;
  const Offset capacity = std::max(16 * (left.nnz() + right.nnz()), Offset{1} << 24);
  const auto offset_buffer = ctx.allocate<Offset>("spadix::pattern::row_offsets", rows + 1);
  Offset* offsets = offset_buffer.get();
  Offset nnz = 0;
  for (Offset row = 0, end = 0; row < rows; row = end) {
    end = end_of_batch(ctx, starts, row, rows, capacity);
    words.count(row, end, offsets);
    for_parts(ctx, "spadix::spgemm::scan", 1, [&](int) {
      Offset sum = nnz;
      for (Offset i = row; i < end; ++i) sum += std::exchange(offsets[i], sum);
      nnz = sum;
    });
    check(nnz);
  }
  set_numbers(ctx, "spadix::spgemm::scan", offsets + rows, 1, nnz);
  const auto columns = ctx.allocate<Index>("spadix::pattern::columns", nnz);
  words.list(offsets, columns.get());
  return Structure::compressed(ctx, rows, right.cols(), nnz, offset_buffer, columns,
                               Structure::Order::canonical);
}

/// The structure that has been built for a b, or null.
std::atomic<const Structure*>& built_product(const Context& ctx, const Support& a,
                                             const Support& b) {
  const auto none = [] { return std::make_unique<std::atomic<const Structure*>>(nullptr); };
  return **a.structure->cached(ctx, none, b.structure, {a.transposed, b.transposed});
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

  const auto build = ctx.schedule() == Schedule::teams ? product_by_sorting : product_by_words;
  StructurePtr by_line = build(ctx, left, right, starts, check);
  if (rows == left.rows()) return by_line;
  const Positions at = positions_of(ctx, by_line);
  StructurePtr by_row = from_keys(
      ctx, left.rows(), right.cols(), by_line->nnz,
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
  if (!found->first) return found->second ? b : a;
  built_product(ctx, a, b) = found->first.get();
  return {found->first};
}

bool is_whole_product(const Context& ctx, const Support& a, const Support& b, const Support& c) {
  return !c.transposed && built_product(ctx, a, b) == c.structure.get();
}

}  // namespace spadix::detail
