// The GPU's dot schedule.
#pragma once

#include <spadix/backends/gpu/teams.hpp>
#include <spadix/backends/primitives/chains.hpp>

namespace spadix::detail {

/// A group of lanes takes an entry, with the lanes across the columns.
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
            if (drifts<Scalar> && width > longest_chain * lanes) {
              double sum = 0;
              for (Offset j = lane; j < width; j += lanes) sum += left[j] * right[j];
              partial += static_cast<Scalar>(sum);
            } else {
              Scalar sum = 0;
              for (Offset j = lane; j < width; j += lanes) sum += left[j] * right[j];
              partial += sum;
            }
          },
          dot);
      Kokkos::single(Kokkos::PerThread(member), [&] { kernel.finish_entry(entry, dot); });
    });
  }
};

template <class Kernel>
void dot_entries_by_teams(const Context& ctx, const char* label, Offset entries, Offset width,
                          const Kernel& kernel) {
  using Teams = DotTeams<Kernel>;
  const int lanes = lanes_for(std::max(std::min<Offset>(width, 8), width / 4));
  for_teams<Teams::threads>(ctx, label, ceil_div(entries, Teams::entries_per_team), lanes, 0,
                            Teams{kernel, entries, width, lanes});
}

}  // namespace spadix::detail
