// The loops of loops.hpp, elementwise.hpp and spans.hpp over all the members of a batch, in one
// launch. A kernel is written for one member, and provides
//
//   Kernel member(Offset b) const;   // itself, on the arrays of member b
//
// A CPU takes a block of items through all the members, so that they share its indices in the
// cache.
#pragma once

#include <spadix/backends/primitives/spans.hpp>

namespace spadix::detail {

/// On a host, runs body(b, begin, end) on blocks of the `count` items of each member. An item has
/// about `length` terms.
template <class Body>
void for_member_blocks(const Context& ctx, const char* label, Offset members, Offset count,
                       Offset length, const Body& body) {
  if (members == 0 || count == 0) return;
  constexpr Offset terms_in_a_block = 4096;
  const Offset size = std::min(count, ceil_div(terms_in_a_block, length + 1));
  for_ranges(ctx, label, ceil_div(count, size) * members, 4 * size * (length + 1),
             [&](Offset first, Offset last) {
               Offset b = first % members;
               Offset begin = first / members * size;
               for (Offset k = first; k < last; ++k) {
                 body(b, begin, std::min(begin + size, count));
                 if (++b == members) b = 0, begin += size;
               }
             });
}

template <class Kernel>
struct ItemOfMembers {
  Kernel kernel;
  Offset count;

  KOKKOS_FUNCTION void operator()(Offset k) const { kernel.member(k / count)(k % count); }
};

template <class Kernel>
struct ElementOfMembers {
  Kernel kernel;
  Offset rows;

  KOKKOS_FUNCTION void operator()(Offset k, Offset j) const {
    kernel.member(k / rows)(k % rows, j);
  }
};

template <class Kernel>
struct SpansOfMembers {
  using Total = typename Kernel::Total;
  using Own = decltype(std::declval<const Kernel&>().line(0));
  struct Line : Own {
    Offset member;
  };

  Kernel kernel;
  Offset count;

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset k) const {
    return {kernel.line(k % count), k / count};
  }
  KOKKOS_FORCEINLINE_FUNCTION Total total(const Line& own, Offset j, Steps steps) const {
    return kernel.member(own.member).total(own, j, steps);
  }
  KOKKOS_FORCEINLINE_FUNCTION static Total join(Total a, Total b) { return Kernel::join(a, b); }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset k, Offset j, Total sum) const {
    kernel.member(k / count).finish(k % count, j, sum);
  }
};

/// `for_each`, for each member.
template <bool uses_vectors = false, class Kernel>
void for_items_of_members(const Context& ctx, const char* label, Offset members, Offset count,
                          const Kernel& kernel) {
  if (members == 1) return for_each<uses_vectors>(ctx, label, count, kernel);
  if (ctx.schedule() == Schedule::teams)
    return for_each(ctx, label, members * count, ItemOfMembers<Kernel>{kernel, count});
  for_member_blocks(ctx, label, members, count, 0, [&](Offset b, Offset begin, Offset end) {
    const auto own = kernel.member(b);
    for (Offset k = begin; k < end; ++k) own(k);
  });
}

/// `for_elements`, for each member.
template <class Kernel>
void for_elements_of_members(const Context& ctx, const char* label, Offset members, Offset rows,
                             Offset cols, const Kernel& kernel, Offset work_per_item = 4) {
  if (members == 1) return for_elements(ctx, label, rows, cols, kernel, work_per_item);
  if (ctx.schedule() == Schedule::teams) {
    const FlatElement<ElementOfMembers<Kernel>> element{{kernel, rows}, cols};
    return for_each(ctx, label, members * rows * cols, element, work_per_item);
  }
  for_rectangles(ctx, label, members * rows, cols, work_per_item, false,
                 [&](const Rectangle& piece) {
                   vectorised(ctx, [&] {
                     const Rectangle at = piece;
                     Offset i = at.top % rows;
                     for (Offset b = at.top / rows; b * rows < at.bottom; ++b, i = 0) {
                       const auto own = kernel.member(b);
                       for (const Offset end = std::min(rows, at.bottom - b * rows); i < end; ++i)
                         for (Offset j = at.left; j < at.right; ++j) own(i, j);
                     }
                   });
                 });
}

/// `reduce_spans`, for each member.
template <class Kernel>
void reduce_spans_of_members(const Context& ctx, const char* label, Offset members, Offset count,
                             Offset width, Offset length, const Kernel& kernel) {
  if (members == 1) return reduce_spans(ctx, label, count, width, length, kernel);
  if (members == 0 || count == 0 || width == 0) return;
  if (ctx.schedule() == Schedule::teams) {
    return reduce_spans(ctx, label, members * count, width, length,
                        SpansOfMembers<Kernel>{kernel, count});
  }
  for_member_blocks(ctx, label, members, count, length * width,
                    [&](Offset b, Offset begin, Offset end) {
                      const auto own = kernel.member(b);
                      for (Offset k = begin; k < end; ++k) {
                        const auto line = kernel.line(k);
                        for (Offset j = 0; j < width; ++j)
                          own.finish(k, j, own.total(line, j, {line.begin, line.end, 1}));
                      }
                    });
}

}  // namespace spadix::detail
