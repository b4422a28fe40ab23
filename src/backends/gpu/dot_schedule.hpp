// The GPU's dot schedule. A team stages where its entries' dense rows are. Each group of lanes then
// takes a few consecutive entries, and keeps the left row in registers while they share it. The
// lanes' sums meet in scratch memory, where a thread for each entry adds and stores them.
#pragma once

#include <algorithm>
#include <spadix/backends/gpu/lane_tile.hpp>
#include <spadix/backends/primitives/row_access.hpp>

namespace spadix::detail {

template <class Kernel, int pack, int packs>
struct DotTeams {
  using Scalar = typename Kernel::Scalar;
  using Tile = LaneTile<Scalar, pack, packs>;
  using Sum = typename Tile::Sum;
  static constexpr int unroll = packs == 4 ? 2 : 4;

  struct alignas(16) Rows {
    const Scalar* left;
    const Scalar* right;
  };
  struct Scratch {
    Rows* rows;
    Scalar* sums;  // by entry and lane, with a gap that keeps the entries in different banks
  };

  Kernel kernel;
  Offset entries;
  Offset width;
  Lanes lanes;
  int share;

  KOKKOS_FUNCTION Scratch scratch(TeamMemory& memory, int threads) const {
    const int count = lanes.group(threads) * share;
    return {memory.take<Rows>(count), memory.take<Scalar>(count * (lanes.count + 1))};
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, const Scratch& s) const {
    const int most = lanes.group(team.threads) * share;
    const Offset first = team.index * most;
    const int count = entries - first < most ? static_cast<int>(entries - first) : most;
    team.each([&](int thread) {
      SPADIX_ROLLED
      for (int k = thread; k < count; k += team.threads)
        s.rows[k] = {kernel.left(first + k).data, kernel.right(first + k).data};
    });
    team.each([&](int thread) {
      const int begin = lanes.group(thread) * share;
      const int end = begin + share < count ? begin + share : count;
      if (width <= Offset{lanes.count} * Tile::columns) {
        multiply_share(s, lanes.lane(thread), begin, end);
      } else {
        multiply_wide_share(s, lanes.lane(thread), begin, end);
      }
    });
    team.each([&](int thread) {
      SPADIX_ROLLED
      for (int k = thread; k < count; k += team.threads) {
        Scalar dot = 0;
        for (int lane = 0; lane < lanes.count; ++lane) dot += sum_of(s, k, lane);
        kernel.finish_entry(first + k, dot);
      }
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION Scalar& sum_of(const Scratch& s, int entry, int lane) const {
    return s.sums[entry * (lanes.count + 1) + lane];
  }
  KOKKOS_FORCEINLINE_FUNCTION Sum load_left(const Tile& tile, const Scalar* row) const {
    return tile.load({row, kernel.left(0).stride});
  }
  KOKKOS_FORCEINLINE_FUNCTION Sum load_right(const Tile& tile, const Scalar* row) const {
    return tile.load({row, kernel.right(0).stride});
  }

  KOKKOS_FORCEINLINE_FUNCTION void multiply_share(const Scratch& s, int lane, int begin,
                                                  int end) const {
    const Tile tile(0, lane, lanes.count, width);
    const Scalar* held = nullptr;
    Sum left{};
    SPADIX_ROLLED
    for (int first = begin; first < end; first += unroll) {
      Rows rows[unroll];
      Sum right[unroll];
      SPADIX_UNROLL
      for (int k = 0; k < unroll; ++k) {
        rows[k] = s.rows[first + k < end ? first + k : first];
        right[k] = load_right(tile, rows[k].right);
      }
      SPADIX_UNROLL
      for (int k = 0; k < unroll; ++k) {
        if (first + k >= end) continue;
        if (rows[k].left != held) left = load_left(tile, rows[k].left);
        held = rows[k].left;
        sum_of(s, first + k, lane) = tile.dot(left, right[k]);
      }
    }
  }

  /// For rows that are more than the lanes' registers hold.
  KOKKOS_FORCEINLINE_FUNCTION void multiply_wide_share(const Scratch& s, int lane, int begin,
                                                       int end) const {
    SPADIX_ROLLED
    for (int k = begin; k < end; ++k) {
      const Rows rows = s.rows[k];
      double sum = 0;
      SPADIX_ROLLED
      for (Offset panel = 0; panel < width; panel += Offset{lanes.count} * Tile::columns) {
        const Tile tile(panel, lane, lanes.count, width);
        sum += tile.dot(load_left(tile, rows.left), load_right(tile, rows.right));
      }
      sum_of(s, k, lane) = static_cast<Scalar>(sum);
    }
  }
};

template <int pack, int packs, class Kernel>
void dot_entries_in_packs(const Context& ctx, const char* label, Offset entries, Offset width,
                          int lanes, const Kernel& kernel) {
  constexpr int most_entries = 512;  // of a team, for its scratch memory
  const int threads = chosen(ctx.tuning().threads, most_team_threads);
  const int groups = threads / lanes;
  const int share = std::min(chosen(ctx.tuning().share, 8), most_entries / groups);
  for_teams(ctx, label, ceil_div(entries, Offset{groups} * share), threads,
            DotTeams<Kernel, pack, packs>{kernel, entries, width, Lanes(lanes), share});
}

template <class Kernel>
void dot_entries_by_teams(const Context& ctx, const char* label, Offset entries, Offset width,
                          RowAccess access, const Kernel& kernel) {
  constexpr int pack = full_pack<typename Kernel::Scalar>;
  constexpr int most_packs = 4;
  constexpr int line_lanes = 8;  // whose packs fill a cache line, and whose scalars a memory sector
  const bool is_narrow = !access.reads_packs || ctx.tuning().narrow > 0;
  const Offset loads = is_narrow ? width : width / pack;
  const int lanes = lanes_for(
      loads,
      chosen(ctx.tuning().lanes, std::max(line_lanes, lanes_for(ceil_div(loads, most_packs)))));
  const auto run = is_narrow                    ? dot_entries_in_packs<1, most_packs, Kernel>
                   : loads <= lanes             ? dot_entries_in_packs<pack, 1, Kernel>
                   : loads <= Offset{2} * lanes ? dot_entries_in_packs<pack, 2, Kernel>
                                                : dot_entries_in_packs<pack, most_packs, Kernel>;
  run(ctx, label, entries, width, lanes, kernel);
}

}  // namespace spadix::detail
