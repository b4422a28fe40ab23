// Flat parallel loops, on any instance.
#pragma once

#include <spadix/backends/primitives/teams.hpp>
#include <spadix/backends/runtime/vector_width.hpp>

namespace spadix::detail {

/// A thread for each item.
template <class Body>
struct ItemTeams {
  Body body;
  Offset count;

  KOKKOS_FUNCTION int scratch(TeamMemory& /*memory*/, int /*threads*/) const { return 0; }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int /*scratch*/) const {
    team.each([&](int thread) {
      const Offset i = team.index * most_team_threads + thread;
      if (i < count) body(i);
    });
  }
};

/// Runs body(i) for each i in [0, count). With `uses_vectors`, a host compiles it for each width.
template <bool uses_vectors = false, class Body>
void for_each(const Context& ctx, const char* label, Offset count, const Body& body,
              Offset work_per_item = 4) {
  if (count == 0) return;
  if (ctx.on_device()) {
    return launch_teams(ctx, label, ceil_div(count, most_team_threads), most_team_threads, 0,
                        ItemTeams<Body>{body, count});
  }
  for_ranges(ctx, label, count, work_per_item, [&](Offset begin, Offset end) {
    const auto loop = [&] {
      const Body local = body;
      for (Offset i = begin; i < end; ++i) local(i);
    };
    if constexpr (uses_vectors) {
      vectorised(ctx, loop);
    } else {
      loop();
    }
  });
}

/// How many consecutive items one thread takes in `for_blocks`.
inline constexpr Offset block_size = 128;

template <class Body>
struct BlockBody {
  Body body;
  Offset count;
  Offset size;

  KOKKOS_FUNCTION void operator()(Offset block) const {
    const Offset begin = block * size;
    body(begin, begin + size < count ? begin + size : count);
  }
};

/// Runs body(begin, end) for each block of [0, count).
template <class Body>
void for_blocks(const Context& ctx, const char* label, Offset count, const Body& body) {
  for_each(ctx, label, ceil_div(count, block_size), BlockBody<Body>{body, count, block_size},
           4 * block_size);
}

/// The same where the pieces' lengths do not matter: long on a CPU, and of `size` on a GPU.
template <class Body>
void for_pieces(const Context& ctx, const char* label, Offset count, Offset size,
                Offset work_per_item, const Body& body) {
  if (ctx.schedule() == Schedule::tiles) return for_ranges(ctx, label, count, work_per_item, body);
  for_each(ctx, label, ceil_div(count, size), BlockBody<Body>{body, count, size},
           size * work_per_item);
}

/// Sets `count` numbers in the instance's memory, without waiting as an upload would.
void set_numbers(const Context& ctx, const char* label, Offset* target, Offset count, Offset value);

}  // namespace spadix::detail
