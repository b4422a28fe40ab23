// Runs a program on a GPU. A team's slots are in its scratch memory, and each step is a phase.
#include <spadix/backends/primitives/teams.hpp>
#include <spadix/ops/pointwise/formulas.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>

namespace spadix::detail::pointwise {
namespace {

/// A thread's next few elements of a function, whose operands are all loaded before one is used.
template <class T>
struct ThreadElements {
  static constexpr int most = 4;

  T a[most];
  T b[most];
  T* out;
  int step;
  int count;

  /// The operands move down, so that they stay in registers and the formula is compiled once.
  template <class Formula>
  KOKKOS_FORCEINLINE_FUNCTION void map(const Formula& f) {
    SPADIX_ROLLED
    for (int k = 0; k < count; ++k) {
      out[Offset{k} * step] = f(a[0], b[0]);
      SPADIX_UNROLL
      for (int next = 1; next < most; ++next) {
        a[next - 1] = a[next];
        b[next - 1] = b[next];
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void apply(Opcode code) {
    switch (code) {
#define SPADIX_POINTWISE(name, formula) \
  case Opcode::name:                    \
    return map(Function<Opcode::name>{});
#include <spadix/ops/pointwise/function_list.hpp>
      default:
        return;
    }
  }
};

template <class T>
struct ProgramTeams {
  TiledProgram program;
  T* far_slots;  // for all the teams, if their own memory is too small
  Offset teams;

  struct Scratch {
    T* slots;
    T* sums;  // one for each thread
  };

  KOKKOS_FORCEINLINE_FUNCTION Scratch scratch(TeamMemory& memory, int threads) const {
    T* const sums = memory.take<T>(threads);
    return {memory.take<T>(far_slots != nullptr ? 0 : program.chunks * chunk), sums};
  }

  template <class Team, class Body>
  KOKKOS_FORCEINLINE_FUNCTION static void share(const Team& team, int count, const Body& body) {
    team.each([&](int thread) {
      for (int k = thread; k < count; k += team.threads) body(k);
    });
  }

  /// Neighbouring threads take neighbouring elements of the array.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void copy(const Team& team, bool gathers, Place place, T* far,
                                        T* slot, int rows, int cols) const {
    const Offset row_stride = program.arrays[~place].row_stride;
    const Offset col_stride = program.arrays[~place].col_stride;
    const bool by_columns = row_stride != 0 && row_stride < col_stride;
    const int length = by_columns ? rows : cols;
    share(team, rows * cols, [&](int k) {
      const int i = by_columns ? k % length : k / length;
      const int j = by_columns ? k / length : k % length;
      T& outer = far[i * row_stride + j * col_stride];
      gathers ? slot[i * cols + j] = outer : outer = slot[i * cols + j];
    });
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION static void apply(const Team& team, const Step& step, const T* a,
                                                const T* b, T* out, int count) {
    constexpr int most = ThreadElements<T>::most;
    team.each([&](int thread) {
      for (int first = thread; first < count; first += most * team.threads) {
        ThreadElements<T> own{{}, {}, out + first, team.threads, 0};
        SPADIX_UNROLL
        for (int k = 0; k < most; ++k) {
          const int element = first + k * team.threads;
          if (element >= count) continue;
          own.a[k] = a[step.a_repeats ? 0 : element];
          own.b[k] = b[step.b_repeats ? 0 : element];
          ++own.count;
        }
        own.apply(step.code);
      }
    });
  }

  /// Each row has as many threads as there are to spare.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION static void sum_rows(const Team& team, const T* a, bool repeats,
                                                   T* out, const Tile& tile, T* sums) {
    int lanes = 1;
    while (2 * lanes * tile.rows <= team.threads && 2 * lanes <= tile.cols) lanes *= 2;
    for (int top = 0; top < tile.rows; top += team.threads / lanes) {
      team.each([&](int thread) {
        const int i = top + thread / lanes;
        T sum = 0;
        for (int j = thread % lanes; i < tile.rows && j < tile.cols; j += lanes)
          sum += a[repeats ? 0 : i * tile.cols + j];
        sums[thread] = sum;
      });
      fold_values(team, sums, lanes, 1, [](T x, T y) { return x + y; });
      team.each([&](int thread) {
        const int i = top + thread / lanes;
        if (thread % lanes == 0 && i < tile.rows) out[i] = sums[thread];
      });
    }
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void perform(const Team& team, const Step step, const Tile& tile,
                                           const Scratch& own) const {
    const auto at = [&](Place place) {
      return place >= 0 ? own.slots + place * chunk : program.at<T>(~place, tile.top, tile.across);
    };
    T* const a = at(step.code == Opcode::constant ? step.out : step.a);
    T* const out = at(step.out);
    const int cols = step.per_row ? 1 : tile.cols;
    if (step.code < Opcode::input) {
      apply(team, step, a, at(step.b), out, tile.rows * cols);
    } else if (step.out_repeats) {
      share(team, 1, [&](int) {
        *out = step.code == Opcode::constant ? static_cast<T>(program.numbers[step.a]) : *a;
      });
    } else if (step.code == Opcode::spread) {
      share(team, tile.rows * cols, [&](int k) { out[k] = a[k / cols]; });
    } else if (step.code == Opcode::row_sum) {
      sum_rows(team, a, step.a_repeats, out, tile, own.sums);
    } else {
      const bool gathers = step.code == Opcode::input;
      copy(team, gathers, gathers ? step.a : step.out, gathers ? a : out, gathers ? out : a,
           tile.rows, cols);
    }
  }

  /// Adds the last half of the rows to the first, until one is left.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void finish(const Team& team, const Step sum, const Run& run,
                                          T* slot) const {
    const Tile terms = program.terms_of(sum, run);
    for (int rows = terms.rows; rows > 1; rows -= rows / 2) {
      share(team, rows / 2 * terms.cols,
            [&](int k) { slot[k] += slot[(rows - rows / 2) * terms.cols + k]; });
    }
    T* const out = program.at<T>(~sum.out, run.i, run.j);
    const Offset stride = program.arrays[~sum.out].col_stride;
    share(team, terms.cols, [&](int j) { out[j * stride] = slot[j]; });
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, Scratch own) const {
    if (far_slots != nullptr) own.slots = far_slots + team.index * program.chunks * chunk;
    int set_ups = program.set_up_count;  // the first tile starts with them
    for (Offset k = team.index; k < program.runs(); k += teams) {
      const Run run = program.run(k);
      for (int s = 0; s < program.sum_count; ++s) {
        const Tile terms = program.terms_of(program.sum(s), run);
        T* const slot = own.slots + program.sum(s).a * chunk;
        share(team, terms.rows * terms.cols, [&](int element) { slot[element] = 0; });
      }
      for (Offset i = run.top; i < run.bottom; ++i) {
        for (Offset j = run.left; j < run.right; ++j, set_ups = 0) {
          // A set-up copies whole rows, of which no later tile has more.
          const Tile tile = program.tile(i, j);
          for (int s = -set_ups; s < program.step_count; ++s)
            perform(team, s < 0 ? Step(program.fixed[~s]) : Step(program.steps[s]), tile, own);
        }
      }
      for (int s = 0; s < program.sum_count; ++s)
        finish(team, program.sum(s), run, own.slots + program.sum(s).a * chunk);
    }
  }
};

}  // namespace

void run_on_teams(const Context& ctx, const char* label, const TiledProgram& program) {
  static_assert(sizeof(ProgramTeams<double>) <= 4096, "a GPU's kernel takes no larger arguments");
  constexpr Offset most_teams_with_far_slots = 256;
  Offset teams = std::min(program.runs(), max_extent);
  Buffer<char> slots;
  if (program.local_bytes() > team_budget.local_bytes) {
    teams = std::min(teams, most_teams_with_far_slots);
    slots = ctx.scratch("spadix::fused::slots", teams * program.local_bytes());
  }
  const int threads =
      std::max(warp_lanes, lanes_for(program.tile_rows * program.tile_cols / 4, most_team_threads));
  with_scalar(program.type, [&](auto zero) {
    using T = decltype(zero);
    for_teams(ctx, label, teams, threads,
              ProgramTeams<T>{program, reinterpret_cast<T*>(slots.get()), teams});
  });
}

}  // namespace spadix::detail::pointwise
