// Rows with the same columns, as the unknowns of a mesh's node have, are summed side by side. Each
// dense row is then loaded once for all of them.
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/factors.hpp>

namespace spadix::detail {

/// Three rows' sums, the dense row and a factor then about fill AVX2's registers.
inline constexpr int twin_vectors = 4;

/// How the row schedule cuts the columns, for one row at a time and for twins.
template <class Width, class Factor>
struct TilesFor {
  using Rows = SumTiles<Width, Factor>;
  using Twins = ColumnTiles<Width, Factor, twin_vectors>;
};

/// `add_scaled` for one vector, which is loaded already.
template <class Sum, class Scalar, class Part>
[[gnu::always_inline]] inline void add_to_part(Sum& sum, int v, Scalar factor, Part part) {
  sum.part[v] += factor * part;
}

/// A tile whose sum is the factor itself, so that a kernel hands over what an entry would add.
template <class Scalar, class Factor>
struct EntryTerm {
  struct Sum {
    Factor factor;
    StridedRow<const Scalar> row;
  };

  [[gnu::always_inline]] void add_scaled(Sum& term, Factor factor,
                                         StridedRow<const Scalar> row) const {
    term = {factor, row};
  }
};

template <int size, class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_twin_rows(const Kernel& kernel, const RowBlock& block,
                                                 const Tile& tile, Offset row) {
  using Term = EntryTerm<typename Kernel::Scalar, FactorOf<Kernel>>;
  const Offset end = block.offsets[row + 1];
  const Offset length = end - block.offsets[row];
  typename Tile::Sum sums[size] = {};
  const bool prefetching = block.offsets[row + size] <= block.prefetch_end;
  for (Offset p = end - length; p < end; ++p) {
    if (prefetching) kernel.look_ahead(tile, p + (size - 1) * length + prefetch_distance);
    typename Term::Sum terms[size];
    SPADIX_UNROLL
    for (int r = 0; r < size; ++r) kernel.add_entry(Term{}, terms[r], p + r * length);
    terms[0].row.data = opaque(terms[0].row.data);
    SPADIX_UNROLL
    for (int v = 0; v < Tile::vector_count; ++v) {
      auto part = tile.part_of(terms[0].row, v);
      Tile::Width::pin(part);
      SPADIX_UNROLL
      for (int r = 0; r < size; ++r) add_to_part(sums[r], v, terms[r].factor, part);
    }
  }
  SPADIX_UNROLL
  for (int r = 0; r < size; ++r) kernel.finish_row(tile, sums[r], row + r);
}

template <class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_twins_of_tile(const Kernel& shared, const char* twins,
                                                     RowBlock block, Tile tile) {
  const Kernel kernel = shared;
  for (Offset row = block.first; row < block.end; ++row) {
    if (twins[row] == 3) {
      sum_twin_rows<3>(kernel, block, tile, row);
    } else if (twins[row] == 2) {
      sum_twin_rows<2>(kernel, block, tile, row);
    }
  }
}

/// Finishes the twins that start in the block. The dense rows are contiguous, and fill a vector.
template <class Width, class Kernel>
void sum_twins(const Kernel& kernel, const char* twins, const RowBlock& block, Offset width) {
  using Scalar = typename Kernel::Scalar;
  const typename TilesFor<Width, FactorOf<Kernel>>::Twins tiles(width, true);
  constexpr Offset rows_at_once = 48;  // whose entries stay in the cache for the next tile
  constexpr Offset per_line = cache_line / sizeof(Scalar);
  for (RowBlock some = block; some.first < block.end; some.first = some.end) {
    some.end = std::min(some.first + rows_at_once, block.end);
    tiles.for_each([&](auto tile, Offset first) {
      if constexpr (decltype(tile)::fills_vectors) {
        tile.streams = block.streams && first % per_line == 0 && tile.width % per_line == 0;
        const Kernel own = kernel.from_column(first);
        Width::run([&] { sum_twins_of_tile(own, twins, some, tile); });
      }
    });
  }
}

}  // namespace spadix::detail
