// Kokkos' own scan would wake every thread of a CPU for a few items, counts them in `int` on a GPU
// and, before version 4, uses scratch memory that all calls share.
#include <numeric>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/backends/primitives/scan.hpp>
#include <utility>
#include <vector>

namespace spadix::detail {
namespace {

void scan_in_parts(const Context& ctx, const char* label, Offset* data, Offset count) {
  const int parts = count_parts(ctx, count);
  std::vector<Offset> sums(parts);
  const auto start = [&](int part) { return data + part_start(count, parts, part); };
  for_parts(ctx, label, parts - 1, [&](int part) {
    sums[part + 1] = std::accumulate(start(part), start(part + 1), Offset{0});
  });
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  for_parts(ctx, label, parts, [&](int part) {
    Offset sum = sums[part];
    for (Offset *item = start(part), *end = start(part + 1); item < end; ++item)
      sum += std::exchange(*item, sum);
    if (part == parts - 1) data[count] = sum;
  });
}

/// One level of a scan in place. Going up, a team replaces the last item of its block with the
/// block's sum, and those are the items of the next level. Going down, it finds there the sum of
/// all the blocks before. The last item's own value is lost, and an exclusive scan does not need
/// it.
struct ScanTeams {
  static constexpr int threads = most_team_threads;
  static constexpr int run = 7;  // a thread's items: odd, so that they lie in different banks
  static constexpr int block = threads * run;
  enum class Pass { up, top, down };

  Offset* data;
  Offset last;    // the place of the last item of all
  Offset stride;  // the places that an item stands for, of which it is in the last
  Pass pass;

  struct Scratch {
    Offset* items;
    Offset* sums;  // twice, to be read and written in turns
  };
  KOKKOS_FUNCTION Scratch scratch(TeamMemory& memory, int /*threads*/) const {
    return {memory.take<Offset>(block), memory.take<Offset>(2 * threads)};
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, const Scratch& s) const {
    const Offset first = team.index * block;
    const Offset left = last / stride + 1 - first;
    const int count = left < block ? static_cast<int>(left) : block;
    const auto item = [&](int k) -> Offset& {
      const Offset place = (first + k + 1) * stride - 1;
      return data[place < last ? place : last];
    };
    team.each([&](int thread) {
      for (int k = thread; k < block; k += threads) s.items[k] = k < count ? item(k) : 0;
    });
    const Offset before = pass == Pass::down ? s.items[count - 1] : 0;
    team.each([&](int thread) {
      s.sums[thread] = 0;
      for (int k = 0; k < run; ++k) s.sums[thread] += s.items[thread * run + k];
    });
    int from = 0;
    for (int reach = 1; reach < threads; reach *= 2, from ^= threads) {
      team.each([&](int thread) {
        const Offset* sums = s.sums + from;
        s.sums[(from ^ threads) + thread] =
            sums[thread] + (thread >= reach ? sums[thread - reach] : 0);
      });
    }
    if (pass == Pass::up) {
      return team.each([&](int thread) {
        if (thread == 0) item(count - 1) = s.sums[from + threads - 1];
      });
    }
    team.each([&](int thread) {
      Offset sum = before + (thread > 0 ? s.sums[from + thread - 1] : 0);
      for (int k = thread * run; k < (thread + 1) * run; ++k) {
        const Offset value = s.items[k];
        s.items[k] = sum;
        sum += value;
      }
    });
    team.each([&](int thread) {
      for (int k = thread; k < count; k += threads) item(k) = s.items[k];
    });
  }
};

void scan_by_teams(const Context& ctx, const char* label, Offset* data, Offset last,
                   Offset stride) {
  const Offset teams = ceil_div(last / stride + 1, ScanTeams::block);
  const auto run = [&](ScanTeams::Pass pass) {
    for_teams(ctx, label, teams, ScanTeams::threads, ScanTeams{data, last, stride, pass});
  };
  if (teams == 1) return run(ScanTeams::Pass::top);
  run(ScanTeams::Pass::up);
  scan_by_teams(ctx, label, data, last, stride * ScanTeams::block);
  run(ScanTeams::Pass::down);
}

}  // namespace

void exclusive_scan(const Context& ctx, const char* label, Offset* data, Offset count) {
  if (ctx.schedule() == Schedule::tiles) return scan_in_parts(ctx, label, data, count);
  set_numbers(ctx, label, data + count, 1, 0);
  scan_by_teams(ctx, label, data, count, 1);
}

}  // namespace spadix::detail
