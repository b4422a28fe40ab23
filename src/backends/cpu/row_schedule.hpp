// The CPU's row schedule: threads share out entries + rows, and each sums a row in registers and
// stores it once.
#pragma once

#include <spadix/backends/cpu/carry.hpp>
#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>

namespace spadix::detail {

/// With few vectors, one chain of sums would wait for each multiply-add.
template <class Tile>
inline constexpr int chains_of = Tile::vector_count <= 3 ? 2 : 1;

template <class Tile, class Kernel>
[[gnu::always_inline]] inline auto sum_row(const Kernel& kernel, Tile tile, Offset p, Offset end,
                                           bool prefetching) {
  typename Tile::Sum sum{};
  if constexpr (chains_of<Tile> == 2) {
    typename Tile::Sum other{};
    for (; p + 1 < end; p += 2) {
      if (prefetching) kernel.look_ahead(tile, p + prefetch_distance);
      if (prefetching) kernel.look_ahead(tile, p + prefetch_distance + 1);
      kernel.add_entry(tile, sum, p);
      kernel.add_entry(tile, other, p + 1);
    }
    if (p < end) {
      if (prefetching) kernel.look_ahead(tile, p + prefetch_distance);
      kernel.add_entry(tile, sum, p);
    }
    sum += other;
  } else {
    for (; p < end; ++p) {
      if (prefetching) kernel.look_ahead(tile, p + prefetch_distance);
      kernel.add_entry(tile, sum, p);
    }
  }
  return sum;
}

template <class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_long_row(const Kernel& shared, const RowBlock& block,
                                                Tile tile, Offset row) {
  const Kernel kernel = shared;
  const Offset run = chains_of<Tile> * block.chain;
  const Offset begin = block.offsets[row];
  const Offset end = block.offsets[row + 1];
  LongSum<Tile> total(block.chain);
  for (Offset p = begin; p < end; p += run) {
    const Offset stop = std::min(p + run, end);
    total.add(stop <= block.prefetch_end ? sum_row(kernel, tile, p, stop, true)
                                         : sum_row(kernel, tile, p, stop, false));
  }
  kernel.finish_row(tile, total.take(), row);
}

template <class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_block(const Kernel& shared, RowBlock block, Tile tile) {
  const Kernel kernel = shared;  // a local copy cannot alias the output, and stays in registers
  tile.streams = block.streams;
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset begin = block.offsets[row];
    const Offset end = block.offsets[row + 1];
    if constexpr (drifts<typename Kernel::Scalar>) {
      if (__builtin_expect(end - begin > chains_of<Tile> * block.chain, 0)) {
        Tile::Width::run([&shared, block, tile, row] { sum_long_row(shared, block, tile, row); });
        continue;
      }
    }
    kernel.finish_row(tile,
                      end <= block.prefetch_end ? sum_row(kernel, tile, begin, end, true)
                                                : sum_row(kernel, tile, begin, end, false),
                      row);
  }
}

template <class Kernel>
void sum_rows_by_tiles(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                       RowAccess access, const Kernel& kernel) {
  with_width(ctx, [&](auto vectors) {
    using Width = decltype(vectors);
    const ColumnTiles<Width, typename Kernel::Scalar> tiles(width, access.stride == 1);
    for_row_blocks(ctx, label, plan, width, tiles.count, access, [&](const RowBlock& block) {
      tiles.for_each([&](auto tile, Offset first) {
        const Kernel own = kernel.from_column(first);
        Width::run([&] { sum_block(own, block, tile); });
      });
    });
  });
}

}  // namespace spadix::detail
