// Launches for the GPU's schedules. Their kernels are written over groups of lanes, with
// TeamThreadRange over the groups and ThreadVectorRange over the lanes. A host runs both ranges as
// loops of the same lengths, and so does the same index arithmetic as a GPU.
#pragma once

#include <spadix/backends/runtime/instance.hpp>

namespace spadix::detail {

inline constexpr int warp_lanes = 32;

/// The least power of two that reaches `count`, up to a warp.
inline int lanes_for(Offset count) {
  int lanes = 1;
  while (lanes < count && lanes < warp_lanes) lanes *= 2;
  return lanes;
}

/// Runs body(member) for `teams` teams of `threads` hardware threads, in groups of `lanes`.
template <int threads, class Body>
void for_teams(const Context& ctx, const char* label, Offset teams, int lanes, int scratch_bytes,
               const Body& body) {
  if (teams == 0) return;
  if (teams > max_extent) throw Error(join(label, ": ", teams, " teams exceed one launch"));
  with_exec(ctx, [&](const auto& exec) {
    using Exec = std::decay_t<decltype(exec)>;
    Kokkos::TeamPolicy<Exec, Kokkos::LaunchBounds<threads>> policy(
        exec, static_cast<int>(teams), is_device_exec<Exec> ? threads / lanes : 1,
        is_device_exec<Exec> ? lanes : 1);
    policy.set_scratch_size(0, Kokkos::PerTeam(scratch_bytes));
    Kokkos::parallel_for(label, policy, body);
  });
}

}  // namespace spadix::detail
