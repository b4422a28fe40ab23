// The CPU's row schedule: threads share out entries + rows, and each sums a row in registers and
// stores it once.
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>

namespace spadix::detail {

template <bool prefetching, class Tile, class Kernel>
[[gnu::always_inline]] inline auto sum_row(const Kernel& kernel, Tile tile, Offset p, Offset end) {
  typename Tile::Sum sum{};
  if constexpr (Tile::vector_count <= 3) {  // so few sums would wait for each multiply-add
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
[[gnu::noinline]] void sum_block(const Kernel& shared, RowBlock block, Tile tile) {
  const Kernel kernel = shared;  // a local copy cannot alias the output, and stays in registers
  tile.streams = block.streams;
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset begin = block.offsets[row];
    const Offset end = block.offsets[row + 1];
    kernel.finish_row(tile,
                      end <= block.prefetch_end ? sum_row<true>(kernel, tile, begin, end)
                                                : sum_row<false>(kernel, tile, begin, end),
                      row);
  }
}

/// For a single column, the lanes go across the entries. A row's last vector reads on into the next
/// rows and drops those lanes, which spares a remainder loop whose length no branch predictor
/// knows.
template <class Kernel>
[[gnu::noinline]] void sum_column_block(const Kernel& shared, RowBlock block, Offset entries) {
  using Scalar = typename Kernel::Scalar;
  using Tile = RegisterTile<Scalar, 1, 1>;
  constexpr int lanes = std::min(4, native_lanes<Scalar>);
  const Kernel kernel = shared;
  const auto products = [&](Offset p) {
    return make_vector<Scalar, lanes>([&](int k) { return kernel.factor(p + k); }) *
           make_vector<Scalar, lanes>([&](int k) { return *kernel.source(p + k).data; });
  };
  Offset row = block.first;
  for (; row < block.end && block.offsets[row + 1] + lanes <= entries; ++row) {
    Offset p = block.offsets[row];
    const Offset end = block.offsets[row + 1];
    Vector<Scalar, lanes> sum{};
    for (; p + lanes < end; p += lanes) sum += products(p);
    sum += keep_lanes<true, Scalar, lanes>(products(p), static_cast<int>(end - p));
    kernel.finish_row(Tile{1}, {{{sum_lanes<Scalar, lanes>(sum)}}}, row);
  }
  block.first = row;
  sum_block(shared, block, Tile{1});
}

template <class Kernel>
void sum_rows_by_tiles(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                       RowAccess access, const Kernel& kernel) {
  const ColumnTiles<typename Kernel::Scalar> tiles(width, access.unit_stride);
  for_row_blocks(ctx, label, plan, width, tiles.count, access, [&](const RowBlock& block) {
    tiles.for_each([&](auto tile, Offset first) {
      if constexpr (decltype(tile)::lane_count == 1) {
        sum_column_block(kernel.from_column(first), block, plan.entries);
      } else {
        sum_block(kernel.from_column(first), block, tile);
      }
    });
  });
}

}  // namespace spadix::detail
