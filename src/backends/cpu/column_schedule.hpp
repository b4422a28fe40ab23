// On a CPU: the sums of row_schedule.hpp, but over the entries of each column. Threads share out
// the rows, and each adds into all the columns of a private copy. The copies then meet in a fixed
// order.
#pragma once

#include <cstring>
#include <spadix/backends/cpu/carry.hpp>
#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/long_columns.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

/// For a pattern of rows x cols: whether the copies stay near the cores and cost little to add up,
/// while a walk by columns would keep missing the caches.
inline bool suits_column_sums(const Context& ctx, Offset rows, Offset cols, Offset entries,
                              Offset width, Offset scalar_bytes) {
  const Offset cached = core_cache_bytes / scalar_bytes;
  return ctx.schedule() == Schedule::tiles && rows >= 3 * cols && entries >= rows &&
         entries >= 4 * cols * ctx.threads() && width <= 8 * cached / std::max<Offset>(cols, 1) &&
         rows * width + entries > 4 * cached;
}

/// A tile that has in registers the one dense row that all the entries of a sparse row read.
template <class Tile>
struct HoldingTile {
  using Sum = typename Tile::Sum;

  const Tile& tile;
  Sum held;

  template <class Scalar>
  [[gnu::always_inline]] void add_scaled(Sum& sum, Scalar factor,
                                         typename Tile::Row /*row*/) const {
    tile.add_scaled(sum, factor, held);
  }
};

/// `carries` has room for one of each long column.
template <class Tile, class Kernel>
[[gnu::always_inline]] inline void scatter_block(const Kernel& shared, const RowPlan& plan,
                                                 RowBlock block, Tile tile,
                                                 Strided<const typename Kernel::Scalar> x,
                                                 const LongColumns& long_columns,
                                                 typename Tile::Sum* sums,
                                                 Carry<typename Tile::Sum>* carries) {
  const Kernel kernel = shared;
  const Index* columns = plan.columns.get();
  const LongColumns::Break* next = long_columns.first_break(block.offsets[block.first]);
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset end = block.offsets[row + 1];
    const HoldingTile<Tile> holding{tile, tile.load(x.row(row))};
    for (Offset p = block.offsets[row];;) {
      const Offset stop = drifts<typename Kernel::Scalar> ? std::min(end, next->position) : end;
      if (end <= block.prefetch_end) {
        for (; p < stop; ++p) {
          tile.prefetch(sums[columns[p + prefetch_distance]]);
          kernel.add_entry(holding, sums[columns[p]], p, row);
        }
      }
      for (; p < stop; ++p) kernel.add_entry(holding, sums[columns[p]], p, row);
      if (stop == end) break;
      carries[next->slot].add(sums[columns[p]]);
      sums[columns[p]] = {};
      carries[(++next)->slot].prefetch();
    }
  }
  if constexpr (drifts<typename Kernel::Scalar>) {
    for (Index slot = 0; slot < long_columns.count(); ++slot) {
      auto& sum = sums[long_columns.columns[slot]];
      carries[slot].add_to(sum);
    }
  }
}

/// Finishes row j of the kernel with the sum over the entries at (i, j). The kernel's `add_entry`
/// takes i as a fourth argument, and reads row i of `x`.
template <class Kernel>
void sum_columns(const Context& ctx, const char* label, const RowPlan& plan,
                 const LongColumns& long_columns, Offset cols, Offset width,
                 Strided<const typename Kernel::Scalar> x, const Kernel& kernel) {
  const int parts = ctx.threads();
  const auto sum_tile = [&](auto tile, Offset first) {
    using Width = typename decltype(tile)::Width;
    using Sum = typename decltype(tile)::Sum;
    const Kernel own = kernel.from_column(first);
    const Offset stride = ceil_div(cols, cache_line) * cache_line;  // so no line has two writers
    const Offset bytes = stride * Offset{sizeof(Sum)};
    const Offset slots = long_columns.count();
    const Buffer<char> memory =
        ctx.scratch(label, parts * (bytes + slots * Offset{sizeof(Carry<Sum>)}) + cache_line);
    const auto misfit = reinterpret_cast<std::intptr_t>(memory.get()) % cache_line;
    auto* copies = reinterpret_cast<Sum*>(memory.get() + cache_line - misfit);
    const Offset prefetch_end = bytes > core_cache_bytes ? plan.entries - prefetch_distance : -1;
    for_parts(ctx, label, parts, [&](int part) {
      std::fill_n(copies + part * stride, cols, Sum{});
      auto* carries = reinterpret_cast<Carry<Sum>*>(copies + parts * stride) + part * slots;
      std::memset(carries, 0, slots * sizeof(Carry<Sum>));
      const RowBlock block{plan.offsets.get(), prefetch_end, first_row(plan, parts, part),
                           first_row(plan, parts, part + 1)};
      Width::run([&] {
        scatter_block(own, plan, block, tile, x.from_column(first), long_columns,
                      copies + part * stride, carries);
      });
    });
    for_ranges(ctx, label, cols, parts * tile.width, [&](Offset begin, Offset end) {
      Width::run([&] {
        for (Offset j = begin; j < end; ++j) {
          for (int part = 1; part < parts; ++part) copies[j] += copies[part * stride + j];
          own.finish_row(tile, copies[j], j);
        }
      });
    });
  };
  with_width(ctx, [&](auto vectors) {
    ColumnTiles<decltype(vectors), typename Kernel::Scalar>(width, true).for_each(sum_tile);
  });
}

}  // namespace spadix::detail
