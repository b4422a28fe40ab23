// The CPU's dot schedule.
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

/// Four entries at once, which gives the multiply-adds independent chains.
template <class Tile, class Kernel>
[[gnu::always_inline]] inline void dot_range(const Kernel& shared, Tile tile, Offset begin,
                                             Offset end, Offset prefetch_end) {
  using Scalar = typename Kernel::Scalar;
  constexpr int lanes = Tile::lane_count;
  constexpr int group = std::min(lanes, 4);
  const Kernel kernel = shared;  // a local copy cannot alias the output, and stays in registers
  const auto multiply = [&](auto ahead, Offset p, typename Tile::Part* products)
      __attribute__((always_inline)) {
    if (ahead > 0 && Tile::vector_count > 8 &&
        !kernel.have_same_left(p + ahead - group, p + ahead)) {
      tile.prefetch(kernel.left(p + ahead));
    }
    // Loading a narrow row again costs less than a branch that finds where its entries end.
    bool same_left = Tile::vector_count > 2;
    SPADIX_UNROLL
    for (int k = 1; k < group; ++k) same_left = same_left && kernel.have_same_left(p, p + k);
    const auto right = [&](Offset k) { return kernel.right(p + k); };
    if (same_left) {
      tile.template multiply<group, ahead>([&](int) { return kernel.left(p); }, right, products);
    } else {
      tile.template multiply<group, ahead>([&](int k) { return kernel.left(p + k); }, right,
                                           products);
    }
  };
  Offset p = begin;
  const auto run_to = [&](auto ahead, Offset stop) __attribute__((always_inline)) {
    for (; p + lanes <= stop; p += lanes) {
      typename Tile::Part products[lanes];
      SPADIX_UNROLL
      for (int k = 0; k < lanes; k += group) multiply(ahead, p + k, products + k);
      kernel.finish_entries(RegisterTile<typename Tile::Width, Scalar, lanes, 1>{lanes},
                            {{sum_each<Scalar, lanes>(products)}}, p);
    }
  };
  run_to(std::integral_constant<Offset, prefetch_distance>(), std::min(end, prefetch_end));
  run_to(std::integral_constant<Offset, 0>(), end);
  for (; p < end; ++p) {
    kernel.finish_entry(p,
                        sum_lanes<Scalar, lanes>(tile.products(kernel.left(p), kernel.right(p))));
  }
}

/// For rows so wide that adding tile to tile in float would drift.
template <class Kernel>
[[gnu::always_inline]] inline void dot_wide_range(const Kernel& kernel, Offset width, Offset begin,
                                                  Offset end) {
  using Scalar = typename Kernel::Scalar;
  for (Offset p = begin; p < end; ++p) {
    const auto left = kernel.left(p);
    const auto right = kernel.right(p);
    constexpr int chains = 16;
    double sums[chains] = {};
    Offset j = 0;
    for (; j + chains <= width; j += chains) {
      for (int c = 0; c < chains; ++c) sums[c] += double{left[j + c]} * right[j + c];
    }
    double dot = 0;
    for (; j < width; ++j) dot += double{left[j]} * right[j];
    for (const double sum : sums) dot += sum;
    kernel.finish_entry(p, static_cast<Scalar>(dot));
  }
}

/// The entries [begin, end), on the calling thread.
template <class Width, class Kernel>
void dot_range_by_tiles(const Kernel& kernel, Offset width, bool unit_stride, Offset begin,
                        Offset end, Offset prefetch_end) {
  const ColumnTiles<Width, typename Kernel::Scalar> tiles(width, unit_stride);
  if (drifts<typename Kernel::Scalar> && tiles.count > longest_chain)
    return Width::run([&] { dot_wide_range(kernel, width, begin, end); });
  // Several tiles take turns on a few entries, whose rows then stay in the cache.
  const Offset step = tiles.count == 1 ? end - begin : 128;
  for (Offset first = begin; first < end; first += step) {
    tiles.for_each([&](auto tile, Offset column) {
      const Kernel own = kernel.from_column(column);
      Width::run([&] { dot_range(own, tile, first, std::min(first + step, end), prefetch_end); });
    });
  }
}

template <class Kernel>
void dot_entries_by_tiles(const Context& ctx, const char* label, Offset entries, Offset width,
                          RowAccess access, const Kernel& kernel) {
  const Offset prefetch_end =
      access.read_bytes > core_cache_bytes ? entries - prefetch_distance : -1;
  with_width(ctx, [&](auto vectors) {
    for_ranges(ctx, label, entries, width + 4, [&](Offset begin, Offset end) {
      dot_range_by_tiles<decltype(vectors)>(kernel, width, access.stride == 1, begin, end,
                                            prefetch_end);
    });
  });
}

}  // namespace spadix::detail
