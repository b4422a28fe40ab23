// Sweeps in which each row reads earlier rows, or later ones, as in a triangular solve. Rows of one
// level do not read each other, so a wide level runs in parallel. Each row's own arithmetic is the
// same in every order, and so are the results. A GPU gives each long row a team.
#pragma once

#include <spadix/backends/primitives/crews.hpp>
#include <spadix/backends/primitives/row_groups.hpp>
#include <vector>

namespace spadix::detail {

struct Levels {
  /// A run of narrow levels for one thread to go through, one wide level, or a level's long rows.
  enum class Kind { narrow, wide, long_rows };
  /// Places in `order`.
  struct Phase {
    Offset begin;
    Offset end;
    Kind kind;
  };

  Buffer<Index> order;  // null for the rows' own order
  std::vector<Phase> phases;
  Offset rows;
  Offset work_per_row;
  bool backwards;
};

/// A row reads those of its columns that are below it or, `backwards`, above. The levels are found
/// on the host. Fences.
Levels find_levels(const Context& ctx, const RowGroups& groups, bool backwards);

template <class Kernel>
struct LevelBody {
  Kernel kernel;
  const Index* order;
  Offset last_row;
  bool backwards;
  Offset begin;
  Offset end;
  Offset width;
  Offset block;

  KOKKOS_FUNCTION Offset row(Offset place) const {
    return order != nullptr ? order[place] : backwards ? last_row - place : place;
  }
  KOKKOS_FUNCTION void operator()(Offset k, Offset j) const { kernel(Alone(), row(begin + k), j); }
  /// All the rows, for one block of columns.
  KOKKOS_FUNCTION void operator()(Offset part) const {
    if (width == 1) {
      const LevelBody own = *this;  // which no store of the kernel can alias
      for (Offset place = own.begin; place < own.end; ++place)
        own.kernel(Alone(), own.row(place), 0);
      return;
    }
    const Offset first = part * block;
    const Offset last = first + block < width ? first + block : width;
    for (Offset place = begin; place < end; ++place) {
      for (Offset j = first; j < last; ++j) kernel(Alone(), row(place), j);
    }
  }
};

template <class Kernel>
struct LevelTeams {
  LevelBody<Kernel> level;

  KOKKOS_FUNCTION double* scratch(TeamMemory& memory, int threads) const {
    return memory.take<double>(threads);
  }
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, double* sums) const {
    level.kernel(Crew<Team>{team, sums}, level.row(level.begin + team.index / level.width),
                 team.index % level.width);
  }
};

/// Runs kernel(crew, row, j) for each of `width` independent columns, after the rows that it reads.
template <class Kernel>
void for_levels(const Context& ctx, const char* label, const Levels& levels, Offset width,
                const Kernel& kernel) {
  if (width == 0) return;
  constexpr Offset line = 16;  // threads that shared a cache line would take turns on it
  const Offset block =
      ctx.schedule() == Schedule::teams ? 1 : std::max(line, ceil_div(width, ctx.threads()));
  for (const auto& [begin, end, kind] : levels.phases) {
    const LevelBody<Kernel> body{
        kernel, levels.order.get(), levels.rows - 1, levels.backwards, begin, end, width, block};
    if (kind == Levels::Kind::long_rows) {
      for_teams(ctx, label, (end - begin) * width, most_team_threads, LevelTeams<Kernel>{body});
    } else if (kind == Levels::Kind::wide) {
      for_elements(ctx, label, end - begin, width, body, levels.work_per_row);
    } else {
      for_each(ctx, label, ceil_div(width, block), body,
               (end - begin) * block * levels.work_per_row);
    }
  }
}

}  // namespace spadix::detail
