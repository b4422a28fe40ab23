// Reductions over spans of any lengths, such as the rows of a matrix, for each of `width` columns.
// A kernel provides:
//
//   Line line(Offset k) const;        // a Span, or a struct derived from one
//   Total total(const Line& line, Offset j, Steps steps) const;   // of some of its positions
//   static Total join(Total a, Total b);
//   void finish(Offset k, Offset j, Total total) const;
//
// A CPU's thread takes a whole span. On a GPU several threads share one, and a whole team a long
// one, in an order that is fixed.
#pragma once

#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/backends/runtime/compat.hpp>

namespace spadix::detail {

/// The positions [begin, end).
struct Span {
  Offset begin;
  Offset end;

  KOKKOS_FUNCTION Offset size() const { return end - begin; }
};

/// Every `step`-th position of [begin, end).
struct Steps {
  Offset begin;
  Offset end;
  int step;
};

/// For a kernel whose totals are sums.
template <class T>
struct Adds {
  using Total = T;
  KOKKOS_FORCEINLINE_FUNCTION static Total join(Total a, Total b) { return a + b; }
};

template <class Kernel>
struct SpanTeams {
  using Total = typename Kernel::Total;
  static constexpr int threads = most_team_threads;
  static constexpr int most_steps = 32;  // of a thread, before the whole team takes the span

  Kernel kernel;
  Offset count;
  Offset width;
  int lanes;  // across the columns
  int parts;  // of an ordinary span
  int panels;

  struct Scratch {
    Total* totals;
    std::uint8_t* is_long;
  };
  KOKKOS_FUNCTION Scratch scratch(TeamMemory& memory, int /*threads*/) const {
    return {memory.take<Total>(threads), memory.take<std::uint8_t>(threads)};
  }

  /// The first long span from `slot` on, or at least `count`.
  KOKKOS_FORCEINLINE_FUNCTION static int next_long(const Scratch& s, int slot, int count) {
    using Flags = Pack<std::uint64_t, 2>;
    constexpr int at_once = sizeof(Flags);
    while (slot < count && s.is_long[slot] == 0) {
      Flags flags{{1, 1}};
      if (slot % at_once == 0 && slot + at_once <= count)
        memcpy(&flags, reinterpret_cast<const Flags*>(s.is_long + slot), at_once);
      slot += (flags.scalars[0] | flags.scalars[1]) == 0 ? at_once : 1;
    }
    return slot;
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, const Scratch& s) const {
    const int index = static_cast<int>(team.index);
    const int most = threads / (lanes * parts);
    const Offset first = Offset{index / panels} * most;
    const int own = count - first < most ? static_cast<int>(count - first) : most;
    const Offset panel = Offset{index % panels} * lanes;
    // The first turn is for all the ordinary spans, and finds the others.
    SPADIX_ROLLED
    for (int turn = -1; turn < own; ++turn) {
      const bool is_first = turn < 0;
      if (!is_first) turn = next_long(s, turn, own);
      if (turn >= own) return;
      const int cuts = is_first ? parts : threads / lanes;
      const auto slot_of = [&](int thread) { return is_first ? thread / (lanes * cuts) : turn; };
      team.each([&](int thread) {
        const int slot = slot_of(thread);
        const Offset j = panel + thread % lanes;
        s.totals[thread] = Total(0);
        if (slot >= own || j >= width) return;
        const auto line = kernel.line(first + slot);
        const bool waits = is_first && line.size() > Offset{most_steps} * parts;
        if (is_first && thread % (lanes * cuts) == 0) s.is_long[slot] = waits ? 1 : 0;
        if (!waits)
          s.totals[thread] =
              kernel.total(line, j, {line.begin + thread / lanes % cuts, line.end, cuts});
      });
      fold_values(team, s.totals, cuts, lanes, [](Total a, Total b) { return Kernel::join(a, b); });
      team.each([&](int thread) {
        const int slot = slot_of(thread);
        const Offset j = panel + thread % lanes;
        if (slot >= own || j >= width || thread / lanes % cuts != 0) return;
        if (!is_first || s.is_long[slot] == 0) kernel.finish(first + slot, j, s.totals[thread]);
      });
    }
  }
};

/// `length` is that of a typical span.
template <class Kernel>
void reduce_spans(const Context& ctx, const char* label, Offset count, Offset width, Offset length,
                  const Kernel& kernel) {
  if (count == 0 || width == 0) return;
  if (ctx.schedule() == Schedule::teams) {
    constexpr int sector_lanes = 8;
    using Teams = SpanTeams<Kernel>;
    const int lanes = lanes_for(width, sector_lanes);
    const int parts = lanes_for(length / 8, Teams::threads / lanes);
    const Offset panels = ceil_div(width, lanes);
    return for_teams(ctx, label, ceil_div(count, Teams::threads / (lanes * parts)) * panels,
                     Teams::threads,
                     Teams{kernel, count, width, lanes, parts, static_cast<int>(panels)});
  }
  for_rectangles(ctx, label, count, width, 4 + 4 * length, false, [&](const Rectangle& piece) {
    vectorised(ctx, [&] {
      const Kernel local = kernel;
      const Rectangle own = piece;
      for (Offset k = own.top; k < own.bottom; ++k) {
        const auto line = local.line(k);
        for (Offset j = own.left; j < own.right; ++j)
          local.finish(k, j, local.total(line, j, {line.begin, line.end, 1}));
      }
    });
  });
}

}  // namespace spadix::detail
