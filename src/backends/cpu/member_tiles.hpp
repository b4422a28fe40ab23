// On a CPU: register tiles for a batch whose dense rows are a vector or two.
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>

namespace spadix::detail {

/// The members that share the loads of an entry's indices, and of a dense row that they all have.
inline constexpr int tiled_members = 4;

inline bool fits_member_tile(const Context& ctx, ScalarType type, Offset width) {
  const Offset bytes = width * size_of(type);
  return bytes >= std::min(ctx.vector_bytes(), 32) && bytes <= Offset{2} * ctx.vector_bytes();
}

/// Calls `body` with the tile of one member, for a width that `fits_member_tile`.
template <class Scalar, class Body>
void with_member_tile(const Context& ctx, Offset width, const Body& body) {
  with_width_for(ctx, width * Offset{sizeof(Scalar)}, [&](auto vectors) {
    using Width = decltype(vectors);
    constexpr int lanes = Width::template lanes<Scalar>;
    if (width > lanes) return body(RegisterTile<Width, Scalar, lanes, 2>{width});
    body(RegisterTile<Width, Scalar, lanes, 1>{width});
  });
}

/// For the row schedule: the sums of `tiled_members` side by side.
template <class Tile>
struct MembersTile : Tile {
  static constexpr int vector_count = tiled_members * Tile::vector_count;

  struct Sum {
    typename Tile::Sum of[tiled_members];

    [[gnu::always_inline]] void operator+=(const Sum& other) {
      SPADIX_UNROLL
      for (int m = 0; m < tiled_members; ++m) of[m] += other.of[m];
    }
  };
};

}  // namespace spadix::detail
