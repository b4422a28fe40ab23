// The CPU's row schedule: threads share out entries + rows, and each sums a row in registers and
// stores it once.
#pragma once

#include <spadix/backends/cpu/carry.hpp>
#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/cpu/twin_rows.hpp>

namespace spadix::detail {

/// With few vectors, one chain of sums would wait for each multiply-add.
template <class Tile>
inline constexpr int chains_of = Tile::vector_count <= 3 ? 2 : 1;

/// `odd_bits` is 1 or all ones. The result does not depend on it.
template <class Tile, class Kernel>
[[gnu::always_inline]] inline auto sum_row(const Kernel& kernel, Tile tile, Offset p, Offset end,
                                           Offset odd_bits, bool prefetching) {
  typename Tile::Sum sum{};
  if constexpr (chains_of<Tile> == 2) {
    typename Tile::Sum other{};
    // Where no branch predictor knows whether a length is odd, `odd_bits` has the first entry read
    // in any case, and dropped again if it is not.
    const bool is_odd = (end - p) % 2 != 0;
    if (((end - p) & odd_bits) != 0) {
      if (prefetching) kernel.look_ahead(tile, p + prefetch_distance);
      kernel.add_entry(tile, other, p);
      tile.keep_if(is_odd, other);
      p += is_odd;
    }
    for (; p < end; p += 2) {
      if (prefetching) kernel.look_ahead(tile, p + prefetch_distance);
      if (prefetching) kernel.look_ahead(tile, p + prefetch_distance + 1);
      kernel.add_entry(tile, sum, p);
      kernel.add_entry(tile, other, p + 1);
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

/// Given the plan's `twins`, it leaves those out.
template <class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_block(const Kernel& shared, RowBlock block, Tile tile,
                                             const char* twins = nullptr) {
  const Kernel kernel = shared;  // a local copy cannot alias the output, and stays in registers
  tile.streams = block.streams;
  tile.reads_far = block.reads_far;
  const Offset run = chains_of<Tile> * block.chain;
  const Offset odd_bits = block.is_scattered ? -1 : 1;
  LongSum<Tile> total(block.chain);
  for (Offset row = block.first; row < block.end; ++row) {
    if (twins != nullptr && twins[row] != 1) continue;
    Offset p = block.offsets[row];
    const Offset end = block.offsets[row + 1];
    const bool is_long = drifts<typename Kernel::Scalar> && end - p > run;
    typename Tile::Sum sum;
    for (;; p += run) {
      const Offset stop = is_long ? std::min(p + run, end) : end;
      sum = stop <= block.prefetch_end ? sum_row(kernel, tile, p, stop, odd_bits, true)
                                       : sum_row(kernel, tile, p, stop, odd_bits, false);
      if (__builtin_expect(!is_long, 1)) break;
      total.add(sum);
      if (stop < end) continue;
      sum = total.take();
      break;
    }
    kernel.finish_row(tile, sum, row);
  }
}

template <class Tile, class Kernel>
[[gnu::noinline]] void run_block(const Kernel& kernel, const RowBlock& block, Tile tile,
                                 const char* twins) {
  Tile::Width::run([&] { sum_block(kernel, block, tile, twins); });
}

/// A tile for an output with contiguous rows that are replaced, and stay in the caches.
template <class Tile>
struct ReplacingTile : Tile {
  template <class Scalar>
  [[gnu::always_inline]] void blend(StridedRow<Scalar> row, Scalar alpha,
                                    const typename Tile::Sum& sum, Scalar /*beta*/) const {
    SPADIX_UNROLL
    for (int v = 0; v < Tile::vector_count; ++v) {
      store_vector<Tile::lane_count>(row.data + this->start(v), alpha * sum.part[v]);
    }
  }
};

/// In a narrow tile, the choices of `sum_block` cost as much as five entries. So the commonest case
/// has a loop without them.
template <bool prefetching, class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_plain_block(const Kernel& shared, const RowBlock& block,
                                                   ReplacingTile<Tile> tile) {
  const Kernel kernel = shared;
  const Offset* offsets = block.offsets;
  const Offset odd_bits = block.is_scattered ? -1 : 1;
  const Offset run = chains_of<Tile> * longest_chain;
  for (Offset row = block.first, end_row = block.end; row < end_row; ++row) {
    const Offset begin = offsets[row];
    const Offset end = offsets[row + 1];
    if (__builtin_expect(drifts<typename Kernel::Scalar> && end - begin > run, 0)) {
      RowBlock alone = block;
      alone.first = row;
      alone.end = row + 1;
      run_block(shared, alone, Tile{tile.width}, nullptr);
    } else {
      kernel.finish_row(tile, sum_row(kernel, tile, begin, end, odd_bits, prefetching), row);
    }
  }
}

template <class Tile, class Kernel>
void sum_tile_of_block(const Kernel& kernel, const RowBlock& block, Tile tile, const char* twins,
                       bool replaces) {
  if constexpr (chains_of<Tile> == 2 && Tile::lane_count > 1) {
    if (replaces && twins == nullptr && !block.streams && block.chain == longest_chain) {
      if (block.prefetch_end < 0) {
        return Tile::Width::run(
            [&] { sum_plain_block<false>(kernel, block, ReplacingTile<Tile>{tile}); });
      }
      if (block.offsets[block.end] <= block.prefetch_end) {
        return Tile::Width::run(
            [&] { sum_plain_block<true>(kernel, block, ReplacingTile<Tile>{tile}); });
      }
    }
  }
  run_block(kernel, block, tile, twins);
}

/// One block, on the calling thread. With null `twins`, it touches no row outside the block.
template <class Kernel>
void sum_block_by_tiles(const Context& ctx, const Kernel& kernel, const RowBlock& block,
                        Offset width, const RowAccess& access, const char* twins) {
  using Scalar = typename Kernel::Scalar;
  const Offset contiguous = access.stride == 1 ? width : 1;
  with_width_for(ctx, contiguous * Offset{sizeof(Scalar)}, [&](auto vectors) {
    using Width = decltype(vectors);
    using Tiles = typename TilesFor<Width, FactorOf<Kernel>>::Rows;
    const char* usable = contiguous >= Tiles::lanes ? twins : nullptr;
    Tiles(width, access.stride == 1).for_each([&](auto tile, Offset first) {
      if constexpr (is_sum_tile<decltype(tile)>) {
        sum_tile_of_block(kernel.from_column(first), block, tile, usable, access.replaces);
      }
    });
    if (usable != nullptr) sum_twins<Width>(kernel, usable, block, width);
  });
}

template <class Kernel>
void sum_rows_by_tiles(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                       RowAccess access, const Kernel& kernel) {
  Offset passes = 0;
  with_width(ctx, [&](auto vectors) {
    using Tiles = typename TilesFor<decltype(vectors), FactorOf<Kernel>>::Rows;
    passes = Tiles(width, access.stride == 1).count;
  });
  for_row_blocks(ctx, label, plan, width, passes, access, [&](const RowBlock& block) {
    sum_block_by_tiles(ctx, kernel, block, width, access, plan.twins.get());
  });
}

}  // namespace spadix::detail
