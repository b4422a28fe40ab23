// What the products of two sparse matrices share: the columns that two sorted rows both have.
#pragma once

#include <spadix/backends/primitives/chains.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// The first position from `p` on whose column is at least `column`. The last one's is.
KOKKOS_FORCEINLINE_FUNCTION Offset advance(const Index* columns, Offset p, Offset end,
                                           Offset column) {
  constexpr Offset stride = 16;
  if (p + stride < end && columns[p + stride] < column) {
    return p + bisect(end - p, [&](Offset k) { return columns[p + k] >= column; });
  }
  while (columns[p] < column) ++p;
  return p;
}

/// Calls visit(p, q) for each position p of a row whose column the other row has at q.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void for_shared(const Index* few, Steps row, const Index* many,
                                            Span other, const Visit& visit) {
  Offset q = other.begin;
  if (q == other.end) return;
  const Index last = many[other.end - 1];
  for (Offset p = row.begin; p < row.end && few[p] <= last; p += row.step) {
    q = advance(many, q, other.end, few[p]);
    if (many[q] == few[p]) visit(p, q);
  }
}

/// out_ij = <row i of left, row j of right>, for canonical supports. `out` may be dense. Its rows
/// are left as they are where those of `left` have fewer than `least` entries.
void sparse_dots(const Context& ctx, const Operand& left, const Operand& right, const Operand& out,
                 Offset least = 0);

/// A product adds up a scaled row for each entry in a row of its left factor. That costs least, but
/// one thread must walk that row. So a GPU leaves the rows that would hold it up to `sparse_dots`:
/// those of this many entries, which stand out or have a large share of all.
inline Offset least_for_dots(const Context& ctx, const Support& left) {
  constexpr Offset threads_at_once = 1 << 14;
  if (ctx.schedule() == Schedule::tiles) return std::numeric_limits<Offset>::max();
  return 1 + std::max(longest_chain, std::min(8 * mean_length(left), left.nnz() / threads_at_once));
}

}  // namespace spadix::detail
