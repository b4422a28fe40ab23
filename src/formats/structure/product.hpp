#pragma once

#include <functional>
#include <spadix/formats/structure/entry_loops.hpp>

namespace spadix::detail {

/// The canonical support of the product of two canonical supports, which is kept while both are.
/// Finding it takes memory in proportion to the entries of the three, however many products there
/// are. `check` is told of entries that it is certain to have, as soon as that is known, and may
/// throw.
Support product_support(const Context& ctx, const Support& a, const Support& b,
                        const std::function<void(Offset)>& check);

/// Whether `product_support` has built c for a and b, so that c has a place for each of their
/// terms.
bool is_whole_product(const Context& ctx, const Support& a, const Support& b, const Support& c);

/// The short rows that a product meets are too many streams for a CPU to foresee. Given the rows
/// that come next, 2 `rows_ahead` of them, this starts to load a later one, and returns its
/// position.
inline constexpr Offset rows_ahead = 12;
KOKKOS_INLINE_FUNCTION Offset prefetch_rows(const RowEntries& rows, const Index* next) {
  prefetch(rows.offsets + next[2 * rows_ahead - 1]);
  const Offset position = rows.offsets[next[rows_ahead]];
  prefetch(rows.columns + position);
  return position;
}

}  // namespace spadix::detail
