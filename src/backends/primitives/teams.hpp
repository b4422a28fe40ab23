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

/// Cuts a team's scratch memory into arrays.
class TeamMemory {
 public:
  static constexpr int alignment = 16;
  /// What a GPU gives a team unasked.
  static constexpr int most_bytes = 48 * 1024;

  KOKKOS_FORCEINLINE_FUNCTION explicit TeamMemory(char* start) : start_(start) {}

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* take(int count) {
    const int offset = bytes_;
    bytes_ += (count * static_cast<int>(sizeof(T)) + alignment - 1) / alignment * alignment;
    return reinterpret_cast<T*>(start_ + offset);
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

#ifdef KOKKOS_ENABLE_CUDA
struct DeviceTeam {
  Offset index;
  int threads;

  template <class Phase>
  KOKKOS_FORCEINLINE_FUNCTION void each([[maybe_unused]] const Phase& phase) const {
#ifdef __CUDA_ARCH__
    phase(static_cast<int>(threadIdx.x));
    __syncthreads();
#endif
  }
};

template <class Body, int resident>
__global__ void __launch_bounds__(most_team_threads, resident) team_kernel(const Body body) {
  extern __shared__ __align__(TeamMemory::alignment) char team_memory[];
  TeamMemory memory(team_memory);
  const DeviceTeam team{blockIdx.x, static_cast<int>(blockDim.x)};
  body(team, body.scratch(memory, team.threads));
}
#endif

/// On a device alone.
template <int resident = 0, class Body>
void launch_teams([[maybe_unused]] const Context& ctx, [[maybe_unused]] const char* label,
                  [[maybe_unused]] Offset teams, [[maybe_unused]] int threads,
                  [[maybe_unused]] int bytes, [[maybe_unused]] const Body& body) {
#ifdef KOKKOS_ENABLE_CUDA
  void (*const kernel)(Body) = team_kernel<Body, resident>;
  launch_kernel(ctx, label, reinterpret_cast<const void*>(kernel), &body, teams, threads, bytes);
#endif
}

/// Runs body(team, body.scratch(memory, threads)) for each team. Unless `resident` is 0, a GPU's
/// compiler may use all the registers that leave room for that many teams on a multiprocessor.
template <int resident = 0, class Body>
void for_teams(const Context& ctx, const char* label, Offset teams, int threads, const Body& body) {
  if (teams == 0) return;
  alignas(TeamMemory::alignment) char unused[TeamMemory::most_bytes];
  TeamMemory counted(unused);
  body.scratch(counted, threads);
  const int bytes = counted.bytes();
  if (bytes > TeamMemory::most_bytes) throw Error(join(label, ": a team needs ", bytes, " bytes"));
  if (ctx.on_device()) return launch_teams<resident>(ctx, label, teams, threads, bytes, body);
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
