// On a CPU: the sums of row_schedule.hpp, but over the entries of each column. Threads share out
// the rows, and each adds into all the columns of a private copy. The copies then meet in a fixed
// order.
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>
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

template <class Tile, class Kernel>
[[gnu::noinline]] void scatter_block(const Kernel& shared, const RowPlan& plan, RowBlock block,
                                     Tile tile, Strided<const typename Kernel::Scalar> x,
                                     typename Tile::Sum* sums) {
  const Kernel kernel = shared;
  const Index* columns = plan.columns.get();
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset end = block.offsets[row + 1];
    const auto held = tile.load(x.row(row));
    for (Offset p = block.offsets[row]; p < end; ++p) {
      if (end <= block.prefetch_end) tile.prefetch(sums[columns[p + prefetch_distance]]);
      tile.add_scaled(sums[columns[p]], kernel.factor(p), held);
    }
  }
}

/// Finishes row j of the kernel with the sum of factor(p) x_i over the entries p at (i, j).
template <class Kernel>
void sum_columns(const Context& ctx, const char* label, const RowPlan& plan, Offset cols,
                 Offset width, Strided<const typename Kernel::Scalar> x, const Kernel& kernel) {
  const int parts = std::min(ctx.threads(), count_parts(ctx, plan.entries * (width + 2)));
  ColumnTiles<typename Kernel::Scalar>(width, true).for_each([&](auto tile, Offset first) {
    using Sum = typename decltype(tile)::Sum;
    const Kernel own = kernel.from_column(first);
    const Offset stride = ceil_div(cols, cache_line) * cache_line;  // so no line has two writers
    const Offset bytes = stride * Offset{sizeof(Sum)};
    const Buffer<char> memory = ctx.scratch(label, parts * bytes + cache_line);
    const auto misfit = reinterpret_cast<std::intptr_t>(memory.get()) % cache_line;
    auto* copies = reinterpret_cast<Sum*>(memory.get() + cache_line - misfit);
    const Offset prefetch_end = bytes > core_cache_bytes ? plan.entries - prefetch_distance : -1;
    for_parts(ctx, label, parts, [&](int part) {
      std::fill_n(copies + part * stride, cols, Sum{});
      const RowBlock block{plan.offsets.get(), prefetch_end, first_row(plan, parts, part),
                           first_row(plan, parts, part + 1)};
      scatter_block(own, plan, block, tile, x.from_column(first), copies + part * stride);
    });
    for_ranges(ctx, label, cols, parts * tile.width, [&](Offset begin, Offset end) {
      for (Offset j = begin; j < end; ++j) {
        for (int part = 1; part < parts; ++part) copies[j] += copies[part * stride + j];
        own.finish_row(tile, copies[j], j);
      }
    });
  });
}

}  // namespace spadix::detail
