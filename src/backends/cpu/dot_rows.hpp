// On a CPU: the dot products of dot_schedule.hpp, row by row. The entries then share the loads of
// their left row, and no index is read to find it. The kernel also provides:
//
//   StridedRow<const Scalar> left_of_row(Offset row) const;
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>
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
    auto sums = make_vector<Scalar, lanes / 2>([&](int k) { return whole[k]; });
    sums += make_vector<Scalar, lanes / 2>([&](int k) { return whole[k + lanes / 2]; });
    return sums;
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

/// On the calling thread, for a width that `fits_one_tile` and a kernel that does not read its
/// results. They are overwritten up to `limit`, which is not before the block's end.
template <class Kernel>
void dot_rows(const Context& ctx, const Kernel& kernel, const RowBlock& block, Offset limit,
              Offset width) {
  with_width(ctx, [&](auto vectors) {
    using Tiles = ColumnTiles<decltype(vectors), typename Kernel::Scalar>;
    Tiles::template with_smallest<Tiles::lanes, 1>(width, [&](auto tile) {
      if constexpr (decltype(tile)::lane_count > 1)
        vectors.run([&] { dot_block(kernel, block, limit, tile); });
    });
  });
}

}  // namespace spadix::detail
