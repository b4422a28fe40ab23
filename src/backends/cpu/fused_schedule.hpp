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

/// A tile that also multiplies each row that it adds by `left`.
template <class Tile>
struct DottingTile {
  using Sum = typename Tile::Sum;

  const Tile& tile;
  typename Tile::Row left;
  typename Tile::Part& products;

  template <class Scalar>
  [[gnu::always_inline]] void add_scaled(Sum& sum, Scalar factor, typename Tile::Row row) const {
    products = tile.add_and_multiply(sum, factor, row, left);
  }
};

template <class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_and_dot_block(const Kernel& shared, RowBlock block,
                                                     Tile tile) {
  const Kernel kernel = shared;
  tile.streams = block.streams;
  using Pending = PendingDots<typename Kernel::Scalar, Tile::lane_count>;
  static_assert(Pending::capacity <= longest_chain, "a long row is carried on between batches");
  Pending pending;
  const auto finish_pending = [&pending, &shared](Offset first, Offset end) {
    Tile::Width::run(
        [&pending, &shared, first, end] { pending.finish(shared, first, end - first); });
  };
  LongSum<Tile> total(longest_chain);
  Offset done = block.offsets[block.first];  // the first position that is pending
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset end = block.offsets[row + 1];
    const bool is_long =
        drifts<typename Kernel::Scalar> && end - block.offsets[row] > longest_chain;
    const auto left = kernel.left(row);
    typename Tile::Sum sum{};
    for (Offset p = block.offsets[row];; done = p) {
      for (const Offset stop = std::min(end, done + Pending::capacity); p < stop; ++p) {
        if (end <= block.prefetch_end) kernel.look_ahead(tile, p + prefetch_distance);
        kernel.add_entry(DottingTile<Tile>{tile, left, pending.products[p - done]}, sum, p);
      }
      if (is_long) {
        total.add(sum);
        sum = p == end ? total.take() : typename Tile::Sum{};
      }
      if (p == end) break;
      finish_pending(done, p);
    }
    kernel.finish_row(tile, sum, row);
  }
  finish_pending(done, block.offsets[block.end]);
}

/// In fewer vectors, loading the rows twice costs less than the pending dot products do.
inline constexpr int least_fused_vectors = 4;
/// The same where those are written out of order, as on a transposed pattern.
inline constexpr int least_permuted_vectors = 8;

/// Whether `sum_and_dot_rows` suits contiguous dense rows of this width.
template <class Scalar>
bool can_share_loop(const Context& ctx, Offset width, int least = least_fused_vectors) {
  const Offset vectors = ceil_div(width * Offset{sizeof(Scalar)}, ctx.vector_bytes());
  return ctx.schedule() == Schedule::tiles && vectors >= least && vectors <= most_vectors;
}

/// On the calling thread.
template <class Kernel>
void sum_and_dot_rows(const Context& ctx, const Kernel& kernel, const RowBlock& block,
                      Offset width) {
  with_width(ctx, [&](auto vectors) {
    using Tiles = ColumnTiles<decltype(vectors), typename Kernel::Scalar>;
    Tiles::template with_smallest<Tiles::lanes, least_fused_vectors>(
        width, [&](auto tile) { vectors.run([&] { sum_and_dot_block(kernel, block, tile); }); });
  });
}

}  // namespace spadix::detail
