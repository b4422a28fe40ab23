// Runs an Elimination for each member of a batch.
#pragma once

#include <spadix/backends/primitives/loops.hpp>
#include <spadix/ops/products/elimination.hpp>

namespace spadix::detail {

/// Each worker has memory of its own, and takes one member after another.
template <class Number, class T>
struct EliminateMembers {
  SquareFunction function;
  int n;
  int directions;
  Offset members;
  Offset workers;
  StridedBatch<const T> in[most_directions + 1];
  StridedBatch<T> out;
  Strided<Number> work;
  Offset* singular;

  KOKKOS_FUNCTION void operator()(Offset worker) const {
    Elimination<Number, T> elimination(n, work.row(worker));
    const Offset end = part_start(members, workers, worker + 1);
    for (Offset b = part_start(members, workers, worker); b < end; ++b) {
      Strided<const T> own[most_directions + 1] = {};
      for (int k = 0; k <= directions; ++k) own[k] = in[k].member(b);
      if (!elimination.run(function, own, directions, out.member(b)))
        Kokkos::atomic_fetch_min(singular, b);
    }
  }
};

/// For an inverse, lowers `singular` to the first member that has none.
template <class Number, class T>
void eliminate_members(const Context& ctx, const char* label, SquareFunction function,
                       const std::vector<Array>& in, const Array& out, Offset* singular) {
  constexpr Offset device_numbers = 1 << 23;  // in the work of all its threads
  const Offset n = in[0].rows;
  const auto directions = static_cast<int>(in.size()) - 1;
  const Offset each = Elimination<Number, T>::work_for(n, directions);
  const Offset padded = each + 2 * cache_line / Offset{sizeof(Number)};
  const Offset cost = 4 * each * n;
  const bool by_teams = ctx.schedule() == Schedule::teams;
  const Offset workers = std::min(
      out.members, by_teams ? device_numbers / each : count_parts(ctx, out.members * cost));
  const Buffer<char> memory = ctx.scratch(label, workers * padded * Offset{sizeof(Number)});
  const Strided<Number> work{reinterpret_cast<Number*>(memory.get()), by_teams ? 1 : padded,
                             by_teams ? workers : 1};
  EliminateMembers<Number, T> kernel{
      function, static_cast<int>(n),    directions, out.members, workers,
      {},       out.strided_batch<T>(), work,       singular};
  for (int k = 0; k <= directions; ++k) kernel.in[k] = in[k].strided_batch<const T>();
  for_each(ctx, label, workers, kernel, ceil_div(out.members, workers) * cost);
}

}  // namespace spadix::detail
