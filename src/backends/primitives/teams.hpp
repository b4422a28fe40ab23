// Teams of threads that share scratch memory: the form of every kernel on a GPU.
//
// A team's body is a sequence of phases, team.each([&](int thread) {...}), with a barrier after
// each. Between phases, all threads take the same branches and write nothing. So a host can run the
// very same body, a thread at a time. It runs every other team's threads backwards, and starts with
// NaN in the scratch memory, so that a race or a read of nothing shows in the tests' results.
#pragma once

#include <cstring>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/backends/runtime/device.hpp>

namespace spadix::detail {

inline constexpr int warp_lanes = 32;
inline constexpr int most_team_threads = 256;

/// The least power of two that reaches `count`, up to `most`.
inline int lanes_for(Offset count, int most = warp_lanes) {
  int lanes = 1;
  while (lanes < count && lanes < most) lanes *= 2;
  return lanes;
}

/// Cuts a team's scratch memory into arrays. Without a start, it only adds up their sizes.
class TeamMemory {
 public:
  static constexpr int alignment = 16;
  /// What a GPU gives a team unasked, less Kokkos' own part.
  static constexpr int most_bytes = 44 * 1024;

  KOKKOS_FORCEINLINE_FUNCTION explicit TeamMemory(char* start = nullptr) : start_(start) {}

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* take(int count) {
    const int offset = bytes_;
    bytes_ += (count * static_cast<int>(sizeof(T)) + alignment - 1) / alignment * alignment;
    return in_shared_memory(reinterpret_cast<T*>(start_ != nullptr ? start_ + offset : nullptr));
  }
  int bytes() const { return bytes_; }

 private:
  char* start_;
  int bytes_ = 0;
};

struct HostTeam {
  Offset index;
  int threads;

  template <class Phase>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Phase& phase) const {
    for (int k = 0; k < threads; ++k) phase(index % 2 == 0 ? threads - 1 - k : k);
  }
};

template <class Member>
struct DeviceTeam {
  const Member& member;
  Offset index;
  int threads;

  template <class Phase>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Phase& phase) const {
    phase(member.team_rank());
    team_barrier(member);
  }
};

template <class Body>
struct DeviceTeams {
  Body body;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& member) const {
    TeamMemory memory(aligned_team_scratch(member, TeamMemory::alignment));
    body(DeviceTeam<Member>{member, member.league_rank(), member.team_size()},
         body.scratch(memory, member.team_size()));
  }
};

template <class Body>
void launch_teams(const Context& ctx, const char* label, Offset teams, int threads, int bytes,
                  const Body& body) {
  if (teams >= max_extent) throw Error(join(label, ": ", teams, " teams exceed one launch"));
  // Without a least number of resident teams, the compiler would spill to fit in more.
  using Bounds = Kokkos::LaunchBounds<most_team_threads, 2>;
  // Light weight: the body is an argument, not a copy in a buffer that the host waits for.
  using Light = Kokkos::Experimental::WorkItemProperty::HintLightWeight_t;
  Kokkos::TeamPolicy<DeviceExec, Bounds, Light> policy(device_of(ctx), static_cast<int>(teams),
                                                       threads, 1);
  if (bytes > 0) policy.set_scratch_size(0, Kokkos::PerTeam(bytes + TeamMemory::alignment));
  const int earlier = last_launch_error();
  Kokkos::parallel_for(label, policy, DeviceTeams<Body>{body});
  check_launch(label, earlier);
}

/// Runs body(team, body.scratch(memory, threads)) for each team.
template <class Body>
void for_teams(const Context& ctx, const char* label, Offset teams, int threads, const Body& body) {
  if (teams == 0) return;
  TeamMemory counted;
  body.scratch(counted, threads);
  const int bytes = counted.bytes();
  if (bytes > TeamMemory::most_bytes) throw Error(join(label, ": a team needs ", bytes, " bytes"));
  if constexpr (has_device) {
    if (ctx.on_device()) return launch_teams(ctx, label, teams, threads, bytes, body);
  }
  for_ranges(ctx, label, teams, Offset{16} * threads, [&](Offset begin, Offset end) {
    alignas(TeamMemory::alignment) char all[TeamMemory::most_bytes];
    char* start = all + sizeof all - bytes;  // where a sanitizer sees an overrun
    for (Offset index = begin; index < end; ++index) {
      std::memset(start, 0xFF, bytes);
      TeamMemory memory(start);
      body(HostTeam{index, threads}, body.scratch(memory, threads));
    }
  });
}

/// Joins each run of `parts` values, `step` apart, into its first. `parts` is a power of two, and
/// each thread has a value.
template <class Team, class T, class Join>
KOKKOS_FORCEINLINE_FUNCTION void fold_values(const Team& team, T* values, int parts, int step,
                                             const Join& join) {
  for (int half = parts / 2; half > 0; half /= 2) {
    team.each([&](int thread) {
      if ((thread & (parts * step - 1)) < half * step)
        values[thread] = join(values[thread], values[thread + half * step]);
    });
  }
}

}  // namespace spadix::detail
