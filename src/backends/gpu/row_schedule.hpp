// The GPU's row schedule. A group of lanes takes a row, with the lanes across the dense columns so
// that loads coalesce; for a single column they go across the entries. A long row is split over a
// whole team, whose partial sums meet in scratch memory in a fixed order: no atomics.
#pragma once

#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/gpu/teams.hpp>
#include <spadix/backends/primitives/row_plan.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

inline constexpr int columns_per_lane = 4;

/// One lane's columns: first, first + step, ... below `width`.
template <class Scalar>
struct LaneTile {
  using Sum = LoopVector<Scalar, columns_per_lane>;

  Offset first;
  Offset step;
  Offset width;

  KOKKOS_FORCEINLINE_FUNCTION void add_scaled(Sum& sum, Scalar factor,
                                              StridedRow<const Scalar> row) const {
    SPADIX_UNROLL
    for (int k = 0; k < columns_per_lane; ++k) {
      if (first + k * step < width) sum[k] += factor * row[first + k * step];
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void blend(StridedRow<Scalar> row, Scalar alpha, const Sum& sum,
                                         Scalar beta) const {
    SPADIX_UNROLL
    for (int k = 0; k < columns_per_lane; ++k) {
      if (first + k * step < width) detail::blend(row[first + k * step], alpha, sum[k], beta);
    }
  }
};

/// The total, in double, of a lane's partial sums.
template <class Scalar>
struct LaneCarry {
  using Sum = typename LaneTile<Scalar>::Sum;

  double totals[columns_per_lane];

  KOKKOS_FORCEINLINE_FUNCTION void add(const Sum& sum) {
    SPADIX_UNROLL
    for (int k = 0; k < columns_per_lane; ++k) totals[k] += sum[k];
  }
  KOKKOS_FORCEINLINE_FUNCTION Sum rounded() const {
    Sum sum{};
    SPADIX_UNROLL
    for (int k = 0; k < columns_per_lane; ++k) sum[k] = static_cast<Scalar>(totals[k]);
    return sum;
  }
};

/// What one group of lanes does, for short and long rows alike.
template <class Kernel>
struct LaneGroup {
  using Scalar = typename Kernel::Scalar;
  using Tile = LaneTile<Scalar>;
  using Sum = typename Tile::Sum;

  Kernel kernel;
  const Offset* offsets;
  Offset width;
  int lanes;
  Offset chain;

  KOKKOS_FUNCTION Offset panel_width() const { return Offset{lanes} * columns_per_lane; }
  KOKKOS_FUNCTION Tile tile(Offset panel, int lane) const { return {panel + lane, lanes, width}; }

  /// One lane's sum over every `step`-th position.
  KOKKOS_FORCEINLINE_FUNCTION Sum lane_sum(const Tile& columns, Offset p, Offset end,
                                           int step) const {
    const auto between = [&](Offset first, Offset stop) {
      Sum own{};
      for (Offset q = first; q < stop; q += step) kernel.add_entry(columns, own, q);
      return own;
    };
    const Offset run = chain * step;
    if (!drifts<Scalar> || end - p <= run) return between(p, end);
    LaneCarry<Scalar> carry{};
    for (; p < end; p += run) carry.add(between(p, p + run < end ? p + run : end));
    return carry.rounded();
  }

  /// Sums the positions [begin, end) for the columns from `panel` on, then calls done(lane, sum).
  template <class Member, class Done>
  KOKKOS_FORCEINLINE_FUNCTION void sum(const Member& member, Offset begin, Offset end, Offset panel,
                                       const Done& done) const {
    if (width > 1) {
      Kokkos::parallel_for(Kokkos::ThreadVectorRange(member, lanes), [&](int lane) {
        done(lane, lane_sum(tile(panel, lane), begin, end, 1));
      });
      return;
    }
    Scalar total = 0;
    Kokkos::parallel_reduce(
        Kokkos::ThreadVectorRange(member, lanes),
        [&](int lane, Scalar& partial) {
          partial += lane_sum(Tile{0, 1, 1}, begin + lane, end, lanes)[0];
        },
        total);
    Kokkos::single(Kokkos::PerThread(member), [&] { done(0, Sum{{total}}); });
  }
};

template <class Kernel>
struct ShortRows {
  static constexpr int threads = 256;

  LaneGroup<Kernel> group;
  Offset rows;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& member) const {
    const int groups = threads / group.lanes;
    Kokkos::parallel_for(Kokkos::TeamThreadRange(member, groups), [&](int slot) {
      const Offset row = Offset{member.league_rank()} * groups + slot;
      if (row >= rows) return;
      const Offset begin = group.offsets[row];
      const Offset end = group.offsets[row + 1];
      if (end - begin > RowPlan::long_row) return;
      for (Offset panel = 0; panel < group.width; panel += group.panel_width()) {
        group.sum(member, begin, end, panel, [&](int lane, const auto& sum) {
          group.kernel.finish_row(group.tile(panel, lane), sum, row);
        });
      }
    });
  }
};

template <class Kernel>
struct LongRows {
  using Sum = typename LaneGroup<Kernel>::Sum;
  static constexpr int threads = 512;
  static constexpr int scratch_bytes = threads * sizeof(Sum);

  LaneGroup<Kernel> group;
  const Offset* long_rows;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& member) const {
    const int lanes = group.lanes;
    const int pieces = threads / lanes;
    const Offset row = long_rows[member.league_rank()];
    const Offset begin = group.offsets[row];
    const Offset length = group.offsets[row + 1] - begin;
    auto* partial = static_cast<Sum*>(member.team_scratch(0).get_shmem(Offset{scratch_bytes}));
    for (Offset panel = 0; panel < group.width; panel += group.panel_width()) {
      Kokkos::parallel_for(Kokkos::TeamThreadRange(member, pieces), [&](int piece) {
        group.sum(member, begin + length * piece / pieces, begin + length * (piece + 1) / pieces,
                  panel, [&](int lane, const Sum& sum) { partial[piece * lanes + lane] = sum; });
      });
      member.team_barrier();
      Kokkos::parallel_for(Kokkos::TeamVectorRange(member, lanes), [&](int lane) {
        if (panel + lane >= group.width) return;
        LaneCarry<typename Kernel::Scalar> carry{};
        for (int piece = 0; piece < pieces; ++piece) carry.add(partial[piece * lanes + lane]);
        group.kernel.finish_row(group.tile(panel, lane), carry.rounded(), row);
      });
      member.team_barrier();
    }
  }
};

template <class Kernel>
void sum_rows_by_teams(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                       const Kernel& kernel) {
  constexpr Offset sector_lanes = 8;  // fewer lanes would use part of each 32-byte memory sector
  const int lanes = lanes_for(
      width == 1 ? plan.entries / plan.rows
                 : std::max(std::min(width, sector_lanes), ceil_div(width, columns_per_lane)));
  LaneGroup<Kernel> group{kernel, plan.offsets.get(), width, lanes, plan.chain};
  using Short = ShortRows<Kernel>;
  for_teams<Short::threads>(ctx, label, ceil_div(plan.rows, Short::threads / lanes), lanes, 0,
                            Short{group, plan.rows});

  if (width == 1) group.lanes = warp_lanes;
  using Long = LongRows<Kernel>;
  constexpr int alignment_slack = 16;
  for_teams<Long::threads>(ctx, label, plan.long_row_count, group.lanes,
                           Long::scratch_bytes + alignment_slack,
                           Long{group, plan.long_rows.get()});
}

}  // namespace spadix::detail
