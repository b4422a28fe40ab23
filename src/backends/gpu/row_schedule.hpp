// The GPU's row schedule, in one launch and without atomics.
//
// Each team takes whole rows, with the same rows + entries in all, and one panel of the dense
// columns. Its threads stage those entries in scratch memory, and its groups of lanes then take an
// equal share of them each, whatever the lengths of the rows. A row within one share is finished
// there. The pieces of the others meet in scratch memory, in a fixed order. Only a team's last row
// can reach past what is staged, and it goes on in further rounds.
#pragma once

#include <algorithm>
#include <spadix/backends/gpu/lane_tile.hpp>
#include <spadix/backends/primitives/row_access.hpp>
#include <spadix/backends/primitives/row_plan.hpp>

namespace spadix::detail {

/// A tile that keeps what a kernel would add, so that an entry is read once for all lanes.
template <class Scalar, class Factor>
struct StagingTile {
  struct alignas(16) Sum {
    const Scalar* row;
    Factor factor;
  };

  KOKKOS_FORCEINLINE_FUNCTION void add_scaled(Sum& staged, Factor factor,
                                              StridedRow<const Scalar> row) const {
    staged = {row.data, factor};
  }
};

/// How the teams share out the work.
struct RowLayout {
  const Offset* offsets;
  const Offset* starts;
  Offset grains;
  Offset width;
  RowAccess access;
  Lanes lanes;
  int panels;
  int grains_per_team;
  int capacity;  // the entries of a round
};

/// With one column, real or complex, there are no lanes to share an entry. It `is_single`, and its
/// product is what is staged.
template <class Kernel, int pack, int packs, int unroll, bool is_single>
struct RowTeams : RowLayout {
  using Scalar = typename Kernel::Scalar;
  using Tile = LaneTile<Scalar, pack, packs>;
  using Sum = typename Tile::Sum;
  using Staging = StagingTile<Scalar, FactorOf<Kernel>>;
  using Staged = std::conditional_t<is_single, Sum, typename Staging::Sum>;

  struct Carry {
    double totals[Tile::columns];

    KOKKOS_FORCEINLINE_FUNCTION void add(const Sum& sum) {
      SPADIX_UNROLL
      for (int k = 0; k < Tile::columns; ++k) totals[k] += sum[k];
    }
    KOKKOS_FORCEINLINE_FUNCTION Sum rounded() const {
      Sum sum{};
      SPADIX_UNROLL
      for (int k = 0; k < Tile::columns; ++k) sum[k] = static_cast<Scalar>(totals[k]);
      return sum;
    }
  };

  struct Scratch {
    Staged* staged;
    int* bounds;     // where each row starts among the staged entries: from -1 to one past them
    Sum* heads;      // by thread: the piece of a row that started before its share
    Sum* tails;      // by thread: the piece of a row that starts in its share, and goes on
    Carry* carries;  // by lane: the rounds so far of the last row
  };

  struct Round {
    Offset panel;
    Offset first_row;
    Offset position;
    int rows;
    int entries;
    int share;  // odd, so that neighbouring groups read different banks
  };

  Kernel kernel;

  KOKKOS_FUNCTION Scratch scratch(TeamMemory& memory, int threads) const {
    return {memory.take<Staged>(capacity), memory.take<int>(grains_per_team * RowPlan::grain + 1),
            memory.take<Sum>(threads), memory.take<Sum>(threads), memory.take<Carry>(lanes.count)};
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, const Scratch& s) const {
    const int index = static_cast<int>(team.index);
    const Offset first = Offset{index / panels} * grains_per_team;
    const Offset* own = starts + 2 * first;
    const Offset* next =
        starts + 2 * (first + grains_per_team < grains ? first + grains_per_team : grains);
    const Offset end_row = read_only(next);
    const Offset end = read_only(next + 1);
    Round round{Offset{index % panels} * lanes.count * Tile::columns,
                read_only(own),
                read_only(own + 1),
                0,
                0,
                0};
    const int groups = lanes.group(team.threads);
    for (bool goes_on = round.first_row < end_row; goes_on;) {
      goes_on = end - round.position > capacity;
      round.rows = static_cast<int>(end_row - round.first_row);
      round.entries = goes_on ? capacity : static_cast<int>(end - round.position);
      round.share = (round.entries + groups - 1) / groups | 1;
      team.each([&](int thread) { stage(s, round, thread, team.threads); });
      team.each([&](int thread) {
        sum_share(s, round, thread);
        finish_empty_rows(s, round, thread, groups);
      });
      team.each([&](int thread) { join_pieces(s, round, thread); });
      round.first_row = end_row - 1;
      round.position += capacity;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Tile tile_of(const Round& round, int thread) const {
    if constexpr (is_single)
      return Tile(0, 0, 1, Tile::columns);
    else
      return Tile(round.panel, lanes.lane(thread), lanes.count, width, access.writes_packs);
  }

  /// The row that has the staged entry `p`.
  KOKKOS_FORCEINLINE_FUNCTION static int row_at(const Scratch& s, const Round& round, int p) {
    int low = 0;
    for (int high = round.rows - 1; low < high;) {
      const int middle = (low + high) / 2;
      if (s.bounds[middle + 1] > p) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  KOKKOS_FORCEINLINE_FUNCTION void stage(const Scratch& s, const Round& round, int thread,
                                         int threads) const {
    constexpr int batch =
        is_single ? 4 : 2;  // all of whose loads are issued before the first store
    SPADIX_ROLLED
    for (int first = thread; first < round.entries; first += batch * threads) {
      Staged staged[batch] = {};
      SPADIX_UNROLL
      for (int k = 0; k < batch; ++k) {
        const int wanted = first + k * threads;
        const Offset p = round.position + (wanted < round.entries ? wanted : first);
        if constexpr (is_single) {
          kernel.add_entry(tile_of(round, thread), staged[k], p);
        } else {
          kernel.add_entry(Staging{}, staged[k], p);
        }
      }
      SPADIX_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (first + k * threads < round.entries) s.staged[first + k * threads] = staged[k];
      }
    }
    SPADIX_ROLLED
    for (int i = thread; i <= round.rows; i += threads) {
      const Offset bound = read_only(offsets + round.first_row + i) - round.position;
      s.bounds[i] = bound < 0               ? -1
                    : bound > round.entries ? round.entries + 1
                                            : static_cast<int>(bound);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void sum_share(const Scratch& s, const Round& round,
                                             int thread) const {
    const int begin = lanes.group(thread) * round.share;
    const int end = begin + round.share < round.entries ? begin + round.share : round.entries;
    if (begin >= end) return;
    const Tile tile = tile_of(round, thread);
    int row = row_at(s, round, begin);
    int row_end = s.bounds[row + 1];
    bool is_head = s.bounds[row] < begin;
    Sum sum{};
    SPADIX_ROLLED
    for (int first = begin; first < end; first += unroll) {
      std::conditional_t<is_single, Scalar, FactorOf<Kernel>> factors[unroll];
      Sum loaded[unroll];
      SPADIX_UNROLL
      for (int k = 0; k < unroll; ++k) {
        const Staged staged = s.staged[first + k < end ? first + k : first];
        if constexpr (is_single) {
          factors[k] = 1;
          loaded[k] = staged;
        } else {
          factors[k] = staged.factor;
          loaded[k] = tile.load({staged.row, access.stride});
        }
      }
      SPADIX_UNROLL
      for (int k = 0; k < unroll; ++k) {
        if (first + k >= end) continue;
        tile.add_scaled(sum, factors[k], loaded[k]);
        if (first + k + 1 < row_end) continue;
        if (is_head) {
          s.heads[thread] = sum;
        } else {
          kernel.finish_row(tile, sum, round.first_row + row);
        }
        if (row_end == end) return;
        row = s.bounds[row + 2] > row_end ? row + 1 : row_at(s, round, row_end);
        row_end = s.bounds[row + 1];
        is_head = false;
        sum = Sum{};
      }
    }
    (is_head ? s.heads : s.tails)[thread] = sum;
  }

  KOKKOS_FORCEINLINE_FUNCTION void finish_empty_rows(const Scratch& s, const Round& round,
                                                     int thread, int groups) const {
    SPADIX_ROLLED
    for (int i = lanes.group(thread); i < round.rows; i += groups) {
      if (s.bounds[i] == s.bounds[i + 1])
        kernel.finish_row(tile_of(round, thread), Sum{}, round.first_row + i);
    }
  }

  /// The group that has a row's first piece adds the others.
  KOKKOS_FORCEINLINE_FUNCTION void join_pieces(const Scratch& s, const Round& round,
                                               int thread) const {
    const int begin = lanes.group(thread) * round.share;
    const int end = begin + round.share < round.entries ? begin + round.share : round.entries;
    if (begin >= end) return;
    const int row = row_at(s, round, end - 1);
    const int row_end = s.bounds[row + 1];
    const bool resumes = begin == 0 && s.bounds[row] < 0;
    if (!resumes && (s.bounds[row] < begin || row_end <= end)) return;

    Carry carry{};
    if (resumes) carry = s.carries[thread];
    carry.add((resumes ? s.heads : s.tails)[thread]);
    int other = thread;
    for (int p = end; p < row_end && p < round.entries; p += round.share)
      carry.add(s.heads[other += lanes.count]);
    if (row_end > round.entries) {
      s.carries[lanes.lane(thread)] = carry;
    } else {
      kernel.finish_row(tile_of(round, thread), carry.rounded(), round.first_row + row);
    }
  }
};

template <int pack, int packs, int unroll, class Kernel, bool is_single = pack* packs == 1>
void sum_rows_in_packs(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                       RowAccess access, const Kernel& kernel) {
  using Teams = RowTeams<Kernel, pack, packs, unroll, is_single>;
  constexpr int grain = RowPlan::grain;
  constexpr int columns = pack * packs;
  const Tuning& tuning = ctx.tuning();
  const int threads = chosen(tuning.threads, most_team_threads);
  int lanes = lanes_for(ceil_div(width, columns), chosen(tuning.lanes, warp_lanes));
  // A round has a third more room than a team's load, for its last row. No share exceeds a chain.
  const auto most_grains = [&] {
    return threads / lanes * static_cast<int>(plan.chain - 1) * 3 / (4 * grain);
  };
  while (most_grains() == 0) lanes /= 2;
  const Offset panels = ceil_div(width, Offset{lanes} * columns);

  constexpr Offset enough_teams = 512;
  int grains = chosen(tuning.load, is_single ? 16 * grain : 4 * grain) / grain;
  while (tuning.load == 0 && grains > 2 && plan.grains() * panels < enough_teams * grains)
    grains /= 2;
  constexpr int that_fit = 128 / static_cast<int>(sizeof(typename Teams::Staged));
  grains = std::min({grains, most_grains(), that_fit, 16});

  const RowLayout layout{plan.offsets.get(),
                         plan.starts.get(),
                         plan.grains(),
                         width,
                         access,
                         Lanes(lanes),
                         static_cast<int>(panels),
                         grains,
                         grains * grain * 4 / 3};
  // Left to itself, the compiler would spill the largest variants to fit in one more team.
  constexpr int resident = pack == 1 || packs * unroll < 8        ? 0
                           : sizeof(typename Kernel::Scalar) == 4 ? 3
                                                                  : 2;
  for_teams<resident>(ctx, label, ceil_div(plan.grains(), grains) * panels, threads,
                      Teams{layout, kernel});
}

template <class Kernel>
void sum_rows_by_teams(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                       RowAccess access, const Kernel& kernel) {
  constexpr int pack = full_pack<typename Kernel::Scalar>;
  const Tuning& tuning = ctx.tuning();
  const int packs = chosen(tuning.packs, width > Offset{pack} * warp_lanes ? 2 : 1);
  const auto run = width == 1                                 ? sum_rows_in_packs<1, 1, 2, Kernel>
                   : !access.reads_packs || tuning.narrow > 0 ? sum_rows_in_packs<1, 4, 2, Kernel>
                   : packs == 2         ? sum_rows_in_packs<pack, 2, 4, Kernel>
                   : tuning.unroll == 8 ? sum_rows_in_packs<pack, 1, 8, Kernel>
                                        : sum_rows_in_packs<pack, 1, 4, Kernel>;
  run(ctx, label, plan, width, access, kernel);
}

/// For a kernel with complex factors. Its dense rows are contiguous, and each number is aligned.
template <class Kernel>
void sum_complex_rows_by_teams(const Context& ctx, const char* label, const RowPlan& plan,
                               Offset width, RowAccess access, const Kernel& kernel) {
  constexpr int pack = full_pack<typename Kernel::Scalar>;
  const bool is_wide = width > Offset{pack} * warp_lanes;
  const auto run = width == 2                      ? sum_rows_in_packs<2, 1, 2, Kernel, true>
                   : is_wide && access.reads_packs ? sum_rows_in_packs<pack, 2, 2, Kernel>
                   : access.reads_packs            ? sum_rows_in_packs<pack, 1, 4, Kernel>
                                                   : sum_rows_in_packs<2, 2, 2, Kernel>;
  run(ctx, label, plan, width, access, kernel);
}

}  // namespace spadix::detail
