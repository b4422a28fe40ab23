// One dot product of two dense rows for each entry. Entries are independent, so every schedule
// splits them evenly, whatever the lengths of their rows. A kernel provides:
//
//   using Scalar = ...;
//   StridedRow<const Scalar> left(Offset entry) const;
//   StridedRow<const Scalar> right(Offset entry) const;
//   bool have_same_left(Offset entry, Offset other) const;
//   void finish_entry(Offset entry, Scalar dot) const;
//   void finish_entries<lanes>(Offset first, Vector<Scalar, lanes> dots) const;
//   Kernel from_column(Offset first) const;   // adds the rest to what the columns before it gave
#pragma once

#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/gpu/teams.hpp>
#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

/// On a CPU: four entries at once, which gives the multiply-adds independent chains.
template <class Tile, class Kernel>
[[gnu::noinline]] void dot_range(const Kernel& shared, Tile tile, Offset begin, Offset end,
                                 Offset prefetch_end) {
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
      kernel.template finish_entries<lanes>(p, sum_each<Scalar, lanes>(products));
    }
  };
  run_to(std::integral_constant<Offset, prefetch_distance>(), std::min(end, prefetch_end));
  run_to(std::integral_constant<Offset, 0>(), end);
  for (; p < end; ++p) {
    kernel.finish_entry(p,
                        sum_lanes<Scalar, lanes>(tile.products(kernel.left(p), kernel.right(p))));
  }
}

/// On a GPU: a group of lanes takes an entry, with the lanes across the columns.
template <class Kernel>
struct DotTeams {
  using Scalar = typename Kernel::Scalar;
  static constexpr int threads = 256;
  static constexpr int entries_per_team = 256;

  Kernel kernel;
  Offset entries;
  Offset width;
  int lanes;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& member) const {
    Kokkos::parallel_for(Kokkos::TeamThreadRange(member, int{entries_per_team}), [&](int slot) {
      const Offset entry = Offset{member.league_rank()} * entries_per_team + slot;
      if (entry >= entries) return;
      const auto left = kernel.left(entry);
      const auto right = kernel.right(entry);
      Scalar dot = 0;
      Kokkos::parallel_reduce(
          Kokkos::ThreadVectorRange(member, lanes),
          [&](int lane, Scalar& partial) {
            for (Offset j = lane; j < width; j += lanes) partial += left[j] * right[j];
          },
          dot);
      Kokkos::single(Kokkos::PerThread(member), [&] { kernel.finish_entry(entry, dot); });
    });
  }
};

/// `access` is of the right rows, if they are scattered, and has a unit stride only if both do.
template <class Kernel>
void dot_entries(const Context& ctx, const char* label, Offset entries, Offset width,
                 RowAccess access, const Kernel& kernel) {
  if (ctx.schedule() == Schedule::teams) {
    using Teams = DotTeams<Kernel>;
    const int lanes = lanes_for(std::max(std::min<Offset>(width, 8), width / 4));
    for_teams<Teams::threads>(ctx, label, ceil_div(entries, Teams::entries_per_team), lanes, 0,
                              Teams{kernel, entries, width, lanes});
    return;
  }
  const Offset prefetch_end =
      access.read_bytes > core_cache_bytes ? entries - prefetch_distance : -1;
  const ColumnTiles<typename Kernel::Scalar> tiles(width, access.unit_stride);
  // Several tiles take turns on a few entries, whose rows then stay in the cache.
  const Offset step = tiles.count == 1 ? entries : 128;
  for_ranges(ctx, label, entries, width + 4, [&](Offset begin, Offset end) {
    for (Offset first = begin; first < end; first += step) {
      tiles.for_each([&](auto tile, Offset column) {
        dot_range(kernel.from_column(column), tile, first, std::min(first + step, end),
                  prefetch_end);
      });
    }
  });
}

}  // namespace spadix::detail
