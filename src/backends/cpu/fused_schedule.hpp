// On a CPU: a row kernel and a dot kernel in one pass, where each entry's dot product is between a
// dense row that its group shares and the one that the row kernel reads, which is then loaded once.
// Beside what row_schedule.hpp lists, the kernel provides:
//
//   StridedRow<const Scalar> left(Offset row) const;
//   void finish_entry(Offset position, Scalar dot) const;
#pragma once

#include <spadix/backends/cpu/pending_dots.hpp>
#include <spadix/backends/cpu/row_schedule.hpp>

namespace spadix::detail {

template <class Tile, class Kernel>
[[gnu::noinline]] void sum_and_dot_block(const Kernel& shared, RowBlock block, Tile tile) {
  const Kernel kernel = shared;
  tile.streams = block.streams;
  PendingDots<typename Kernel::Scalar, Tile::lane_count> pending;
  Offset done = block.offsets[block.first];  // the first position that is pending
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset end = block.offsets[row + 1];
    const auto left = kernel.left(row);
    typename Tile::Sum sum{};
    for (Offset p = block.offsets[row];; done = p) {
      for (const Offset stop = std::min(end, done + pending.capacity); p < stop; ++p) {
        if (end <= block.prefetch_end) kernel.look_ahead(tile, p + prefetch_distance);
        pending.products[p - done] =
            tile.add_and_multiply(sum, kernel.factor(p), kernel.source(p), left);
      }
      if (p == end) break;
      pending.finish(kernel, done, p - done);
    }
    kernel.finish_row(tile, sum, row);
  }
  pending.finish(kernel, done, block.offsets[block.end] - done);
}

/// In fewer vectors, loading the rows twice costs less than writing the dot products out of order.
inline constexpr int least_fused_vectors = 8;

/// Whether `sum_and_dot_rows` suits contiguous dense rows of this width.
template <class Scalar>
bool should_fuse(const Context& ctx, Offset width) {
  return ctx.schedule() == Schedule::tiles && ColumnTiles<Scalar>(width, true).count == 1 &&
         ceil_div(width, native_lanes<Scalar>) >= least_fused_vectors;
}

template <class Kernel>
void sum_and_dot_rows(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                      RowAccess access, const Kernel& kernel) {
  using Tiles = ColumnTiles<typename Kernel::Scalar>;
  for_row_blocks(ctx, label, plan, 2 * width, 1, access, [&](const RowBlock& block) {
    Tiles::template with_smallest<Tiles::lanes, least_fused_vectors>(
        width, [&](auto tile) { sum_and_dot_block(kernel, block, tile); });
  });
}

}  // namespace spadix::detail
