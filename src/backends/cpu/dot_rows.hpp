// On a CPU: the dot products of dot_schedule.hpp, row by row. The entries then share the loads of
// their left row, and no index is read to find it. The kernel also provides:
//
//   StridedRow<const Scalar> left_of_row(Offset row) const;
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/pending_dots.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>

namespace spadix::detail {

/// Rows that are shorter on average waste more than they share.
inline constexpr Offset least_dotted_row = 6;

/// Whether contiguous dense rows of this width are one tile, of several lanes.
inline bool fits_one_tile(const Context& ctx, ScalarType type, Offset width) {
  return width > 1 && width * size_of(type) <= Offset{most_vectors} * ctx.vector_bytes();
}

/// Lane k is the sum of the lanes of vectors[k].
template <class Scalar, int lanes, int count>
[[gnu::always_inline]] inline Vector<Scalar, count> sum_few(const Vector<Scalar, lanes>* vectors) {
  const auto halved = [](Vector<Scalar, lanes> whole) __attribute__((always_inline)) {
    auto half = make_vector<Scalar, lanes / 2>([&](int k) { return whole[k]; });
    half += make_vector<Scalar, lanes / 2>([&](int k) { return whole[k + lanes / 2]; });
    return half;
  };
  if constexpr (lanes == count) {
    return sum_each<Scalar, lanes>(vectors);
  } else if constexpr (lanes == 2 * count && count * sizeof(Scalar) == 16) {
    return halved(sum_each<Scalar, lanes, count>(vectors));
  } else {
    Vector<Scalar, lanes / 2> halves[count];
    SPADIX_UNROLL
    for (int k = 0; k < count; ++k) halves[k] = halved(vectors[k]);
    return sum_few<Scalar, lanes / 2, count>(halves);
  }
}

/// Four entries at a time. A row's last four run on into the next rows, which then overwrite those
/// results: that spares a remainder whose length no branch predictor knows.
template <class Tile, class Kernel>
[[gnu::always_inline]] inline void dot_block(const Kernel& shared, RowBlock block, Offset limit,
                                             Tile tile) {
  using Scalar = typename Kernel::Scalar;
  constexpr int lanes = Tile::lane_count;
  constexpr int group = std::min(lanes, 4);
  const Kernel kernel = shared;
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset end = block.offsets[row + 1];
    const auto left = kernel.left_of_row(row);
    Offset p = block.offsets[row];
    const auto run_to = [&](auto ahead, Offset stop) __attribute__((always_inline)) {
      for (; p < stop; p += group) {
        typename Tile::Part products[group];
        tile.template multiply<group, ahead>(
            [&](int) { return left; }, [&](Offset k) { return kernel.right(p + k); }, products);
        kernel.finish_entries(RegisterTile<typename Tile::Width, Scalar, group, 1>{group},
                              {{sum_few<Scalar, lanes, group>(products)}}, p);
      }
    };
    const Offset stop = std::min(end, limit - group + 1);
    if (end + group <= block.prefetch_end) {
      run_to(std::integral_constant<Offset, prefetch_distance>(), stop);
    } else {
      run_to(std::integral_constant<Offset, 0>(), stop);
    }
    for (; p < end; ++p)
      kernel.finish_entry(p, sum_lanes<Scalar, lanes>(tile.products(left, kernel.right(p))));
  }
}

/// From this many vectors on, dot products past a row's end cost more than a branch does.
inline constexpr int least_held_vectors = 5;

/// One entry at a time, with the left row in registers.
template <class Tile, class Kernel>
[[gnu::always_inline]] inline void dot_wide_block(const Kernel& shared, RowBlock block, Tile tile) {
  using Pending = PendingDots<typename Kernel::Scalar, Tile::lane_count>;
  constexpr int vectors = Tile::vector_count;
  constexpr int chains = vectors > 8 ? 2 : 1;
  constexpr Offset ahead = vectors > 8 ? prefetch_distance / 2 : prefetch_distance;
  const Kernel kernel = shared;
  Pending pending;
  Offset done = block.offsets[block.first];  // the first position that is pending
  const auto finish_pending = [&pending, &shared](Offset first, Offset end) {
    Tile::Width::run(
        [&pending, &shared, first, end] { pending.finish(shared, first, end - first); });
  };
  for (Offset row = block.first, p = done; row < block.end; ++row) {
    const Offset end = block.offsets[row + 1];
    const bool prefetching = end <= block.prefetch_end;
    for (;; done = p) {
      const auto left = tile.load(kernel.left_of_row(row));
      for (const Offset stop = std::min(end, done + Pending::capacity); p < stop; ++p) {
        if (prefetching) tile.prefetch(kernel.right(p + ahead));
        const auto right = kernel.right(p);
        typename Tile::Part sums[chains];
        sums[0] = tile.without_overlap(left.part[vectors - 1] * tile.part_of(right, vectors - 1));
        if (chains > 1) sums[chains - 1] = left.part[0] * tile.part_of(right, 0);
        SPADIX_UNROLL
        for (int v = chains - 1; v < vectors - 1; ++v)
          sums[v % chains] += left.part[v] * tile.part_of(right, v);
        pending.products[p - done] = chains > 1 ? sums[0] + sums[chains - 1] : sums[0];
      }
      if (p == end) break;
      finish_pending(done, p);
    }
  }
  finish_pending(done, block.offsets[block.end]);
}

/// On the calling thread, for a width that `fits_one_tile` and a kernel that does not read its
/// results. They are overwritten up to `limit`, which is not before the block's end.
template <class Kernel>
void dot_rows(const Context& ctx, const Kernel& kernel, const RowBlock& block, Offset limit,
              Offset width) {
  with_width(ctx, [&](auto vectors) {
    using Tiles = ColumnTiles<decltype(vectors), typename Kernel::Scalar>;
    Tiles::template with_smallest<Tiles::lanes, 1>(width, [&](auto tile) {
      if constexpr (decltype(tile)::vector_count >= least_held_vectors) {
        vectors.run([&] { dot_wide_block(kernel, block, tile); });
      } else if constexpr (decltype(tile)::lane_count > 1) {
        vectors.run([&] { dot_block(kernel, block, limit, tile); });
      }
    });
  });
}

}  // namespace spadix::detail
