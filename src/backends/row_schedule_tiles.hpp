// The CPU's row schedule: threads share out entries + rows, and each sums a row in registers and
// stores it once. No row is split, so results do not depend on the number of threads.
#pragma once

#include <spadix/backends/register_tile.hpp>
#include <spadix/backends/row_groups.hpp>
#include <spadix/backends/search.hpp>

namespace spadix::detail {

/// The widest tile leaves four of AVX2's sixteen registers for operands.
inline constexpr int most_vectors = 12;

/// Prefetching gains when the rows that are read miss a core's own caches in an order that the
/// hardware cannot predict. Otherwise its instructions only cost time.
inline constexpr Offset prefetch_distance = 12;
inline constexpr Offset core_cache_bytes = Offset{1} << 18;

/// The rows that a kernel gives to add_scaled.
struct RowReads {
  bool unit_stride;
  Offset bytes;  // of everything that it reads out of order
};

struct RowBlock {
  const Offset* offsets;
  Offset prefetch_end;  // rows that end after this position do not look ahead
  Offset first_row;
  Offset end_row;
};

struct ReachesLoad {
  const Offset* offsets;
  Offset load;

  KOKKOS_FUNCTION bool operator()(Offset row) const { return offsets[row] + row >= load; }
};

template <int lanes, int vectors, class Kernel>
[[gnu::noinline]] void sum_block(const Kernel& shared, RowBlock block, Offset first, Offset width) {
  using Tile = RegisterTile<typename Kernel::Scalar, lanes, vectors>;
  const Kernel kernel = shared;  // a local copy cannot alias the output, and stays in registers
  const Tile tile{first, width};
  for (Offset row = block.first_row; row < block.end_row; ++row) {
    Offset p = block.offsets[row];
    const Offset end = block.offsets[row + 1];
    typename Tile::Sum sum{};
    const auto add = [&](auto& target, Offset position, bool prefetching) {
      if (prefetching) kernel.look_ahead(tile, position + prefetch_distance);
      kernel.add_entry(tile, target, position);
    };
    const bool prefetching = end <= block.prefetch_end;
    if constexpr (vectors == 1) {  // a lone sum would wait for each multiply-add to finish
      typename Tile::Sum other{};
      for (; p + 1 < end; p += 2) {
        add(sum, p, prefetching);
        add(other, p + 1, prefetching);
      }
      if (p < end) add(sum, p, prefetching);
      sum += other;
    } else if (prefetching) {
      for (; p < end; ++p) add(sum, p, true);
    } else {
      for (; p < end; ++p) add(sum, p, false);
    }
    kernel.finish_row(tile, sum, row);
  }
}

/// Picks the smallest tile that covers `width` columns.
template <int lanes, int vectors, class Kernel>
void sum_block_of_width(const Kernel& kernel, RowBlock block, Offset first, Offset width) {
  constexpr int limit = lanes == native_lanes<typename Kernel::Scalar> ? most_vectors
                        : lanes > 1                                    ? 2
                                                                       : 1;
  if constexpr (lanes > 1 && vectors == 1) {
    if (width < lanes) return sum_block_of_width<lanes / 2, 1>(kernel, block, first, width);
  }
  if constexpr (vectors < limit) {
    if (width > Offset{lanes} * vectors) {
      return sum_block_of_width<lanes, vectors + 1>(kernel, block, first, width);
    }
  }
  sum_block<lanes, vectors>(kernel, block, first, width);
}

template <class Kernel>
void sum_rows_by_tiles(const Context& ctx, const char* label, const RowGroups& groups, Offset width,
                       RowReads reads, const Kernel& kernel) {
  constexpr int lanes = native_lanes<typename Kernel::Scalar>;
  const Offset tiles = reads.unit_stride ? ceil_div(width, Offset{lanes} * most_vectors) : width;
  const Offset unit = reads.unit_stride ? lanes : 1;
  const Offset units = ceil_div(width, unit);
  // Several tiles take turns on a few rows, whose entries then stay in the cache.
  const Offset block_rows = tiles == 1 ? groups.rows : 8;
  const bool prefetching = groups.is_scattered && reads.bytes > core_cache_bytes;
  const Offset prefetch_end = prefetching ? groups.entries - prefetch_distance : -1;

  const Offset* offsets = groups.offsets.get();
  const Offset load = groups.entries + groups.rows;
  const int parts = count_parts(ctx, load * (width + 4));
  const auto first_row = [&](int part) {
    const Offset target = part_start(load, parts, part);
    return bisect(groups.rows, ReachesLoad{offsets, target});
  };
  for_parts(ctx, label, parts, [&](int part) {
    const Offset end_row = first_row(part + 1);
    for (Offset row = first_row(part); row < end_row; row += block_rows) {
      const RowBlock block{offsets, prefetch_end, row, std::min(row + block_rows, end_row)};
      for (Offset tile = 0, first = 0; tile < tiles; ++tile) {
        const Offset end = std::min(width, unit * (units * (tile + 1) / tiles));
        sum_block_of_width<lanes, 1>(kernel, block, first, end - first);
        first = end;
      }
    }
  });
}

}  // namespace spadix::detail
