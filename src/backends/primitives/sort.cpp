// A least-significant-digit radix sort. Each piece of the input counts its digits, one scan turns
// the counts into positions, and each piece moves its items in order, which makes it stable.
#include <algorithm>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/backends/primitives/scan.hpp>
#include <spadix/backends/primitives/sort.hpp>

namespace spadix::detail {
namespace {

struct Items {
  Index* keys;
  Offset* order;
};

struct RadixPass {
  static constexpr int bits = 8;
  static constexpr int digits = 1 << bits;

  Items from;
  Items to;
  Offset count;
  Offset pieces;
  Offset* table;  // digit-major: counts before the scan, first positions after it
  int shift;
  bool move;

  KOKKOS_FUNCTION void operator()(Offset piece) const {
    Offset next[digits];
    for (int d = 0; d < digits; ++d) next[d] = move ? table[d * pieces + piece] : 0;
    const Offset end = part_start(count, pieces, piece + 1);
    for (Offset i = part_start(count, pieces, piece); i < end; ++i) {
      const Offset position = next[(from.keys[i] >> shift) & (digits - 1)]++;
      if (move) {
        to.keys[position] = from.keys[i];
        to.order[position] = from.order[i];
      }
    }
    if (move) return;
    for (int d = 0; d < digits; ++d) table[d * pieces + piece] = next[d];
  }
};

}  // namespace

Buffer<Offset> stable_order(const Context& ctx, const Index* keys, Offset count, Offset bound,
                            Buffer<Offset> start) {
  const bool identity = !start;
  auto order = identity ? ctx.allocate<Offset>("spadix::sort::order", count) : std::move(start);
  auto spare_order = ctx.allocate<Offset>("spadix::sort::order", count);
  auto sorted_keys = ctx.allocate<Index>("spadix::sort::keys", count);
  auto spare_keys = ctx.allocate<Index>("spadix::sort::keys", count);

  const Items first{sorted_keys.get(), order.get()};
  for_each(
      ctx, "spadix::sort::load", count, KOKKOS_LAMBDA(Offset i) {
        if (identity) first.order[i] = i;
        first.keys[i] = keys[first.order[i]];
      });

  const Offset pieces = ctx.schedule() == Schedule::teams
                            ? std::max<Offset>(1, count / (Offset{2} * RadixPass::digits))
                            : count_parts(ctx, 4 * count);
  const Offset cells = pieces * RadixPass::digits;
  const auto table = ctx.allocate<Offset>("spadix::sort::table", cells + 1);
  const Offset work = 4 * ceil_div(count, pieces);
  for (int shift = 0; (Offset{1} << shift) < bound; shift += RadixPass::bits) {
    const Items from{sorted_keys.get(), order.get()};
    const Items to{spare_keys.get(), spare_order.get()};
    RadixPass pass{from, to, count, pieces, table.get(), shift, false};
    for_each(ctx, "spadix::sort::count", pieces, pass, work);
    exclusive_scan(ctx, "spadix::sort::scan", table.get(), cells);
    pass.move = true;
    for_each(ctx, "spadix::sort::move", pieces, pass, work);
    std::swap(order, spare_order);
    std::swap(sorted_keys, spare_keys);
  }
  return order;
}

}  // namespace spadix::detail
