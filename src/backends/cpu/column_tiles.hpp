#pragma once

#include <spadix/backends/cpu/register_tile.hpp>

namespace spadix::detail {

/// Of a tile. AVX2 then keeps a sum or two on the stack, which costs less than a second pass over
/// the rows.
inline constexpr int most_vectors = 16;

/// Cuts the columns of a dense matrix into the fewest register tiles, of about one width.
template <class Width, class Scalar, int most = most_vectors>
struct ColumnTiles {
  static constexpr int lanes = Width::template lanes<Scalar>;

  ColumnTiles(Offset its_width, bool unit_stride)
      : width(its_width),
        unit(unit_stride ? lanes : 1),
        count(unit_stride ? ceil_div(width, unit * most) : width) {}

  /// Calls body(tile, its first column) for each.
  template <class Body>
  void for_each(const Body& body) const {
    const Offset units = ceil_div(width, unit);
    for (Offset k = 1, first = 0; k <= count; ++k) {
      const Offset end = k == count ? width : unit * (units * k / count);
      with_smallest<lanes, 1>(end - first, [&](auto tile) { body(tile, first); });
      first = end;
    }
  }

  /// Calls `body` with the smallest tile, from the given one on, that covers the columns.
  template <int tile_lanes, int vectors, class Body>
  static void with_smallest(Offset columns, const Body& body) {
    constexpr int limit = tile_lanes == lanes ? most : tile_lanes > 1 ? 2 : 1;
    if constexpr (tile_lanes > 1 && vectors == 1) {
      if (columns < tile_lanes) return with_smallest<tile_lanes / 2, 1>(columns, body);
    }
    if constexpr (vectors < limit) {
      if (columns > Offset{tile_lanes} * vectors) {
        return with_smallest<tile_lanes, vectors + 1>(columns, body);
      }
    }
    body(RegisterTile<Width, Scalar, tile_lanes, vectors>{columns});
  }

  Offset width;
  Offset unit;
  Offset count;
};

/// The tiles of SpMM. Past 512 bytes a second pass costs next to nothing, so wider ones would only
/// take time to compile.
template <class Width, class Scalar>
using SumTiles = ColumnTiles<Width, Scalar, std::min(most_vectors, 512 / Width::bytes)>;

/// Whether SpMM uses such tiles at all: what does not fill AVX-512's vectors is left to AVX2.
template <class Tile>
inline constexpr bool is_sum_tile = Tile::fills_vectors || Tile::Width::bytes <= 32;

/// Calls `body` with the Width for dense rows that have `row_bytes` side by side.
template <class Body>
void with_width_for(const Context& ctx, Offset row_bytes, const Body& body) {
  with_width(ctx, [&](auto vectors) {
    constexpr int bytes = decltype(vectors)::bytes;
    if constexpr (bytes > 32) {
      if (row_bytes < bytes) return body(Width<bytes / 2>());
    }
    body(vectors);
  });
}

}  // namespace spadix::detail
