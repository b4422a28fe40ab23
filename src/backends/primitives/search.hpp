// Parallel searches over [0, count) for the items that satisfy a predicate.
#pragma once

#include <spadix/backends/primitives/loops.hpp>
#include <spadix/backends/primitives/scan.hpp>
#include <spadix/backends/primitives/sort.hpp>

namespace spadix::detail {

/// The first i in [0, count) with at_or_past(i), or count. The predicate never turns false again.
template <class Predicate>
KOKKOS_INLINE_FUNCTION Offset bisect(Offset count, const Predicate& at_or_past) {
  Offset low = 0;
  Offset high = count;
  while (low < high) {
    const Offset middle = low + (high - low) / 2;
    if (at_or_past(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

template <class Predicate>
struct FindFirst {
  Predicate predicate;
  Offset count;
  Offset* distance_from_end;

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    for (Offset i = begin; i < end; ++i) {
      if (predicate(i)) {
        Kokkos::atomic_fetch_max(distance_from_end, count - i);
        return;
      }
    }
  }
};

/// The least i with predicate(i), or count. Fences.
template <class Predicate>
Offset find_first(const Context& ctx, const char* label, Offset count, const Predicate& predicate) {
  const Buffer<char> memory = ctx.scratch(label, sizeof(Offset));
  auto* distance = reinterpret_cast<Offset*>(memory.get());
  set_numbers(ctx, label, distance, 1, 0);
  for_blocks(ctx, label, count, FindFirst<Predicate>{predicate, count, distance});
  return count - ctx.read(distance);
}

/// Counts each block's matches into `starts` or, given `items`, lists them from `starts` on.
template <class Predicate>
struct ListMatches {
  Predicate predicate;
  Offset* starts;
  Offset* items;

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    Offset next = items != nullptr ? starts[begin / block_size] : 0;
    for (Offset i = begin; i < end; ++i) {
      if (!predicate(i)) continue;
      if (items != nullptr) items[next] = i;
      ++next;
    }
    if (items == nullptr) starts[begin / block_size] = next;
  }
};

struct Matches {
  Buffer<Offset> items;  // ascending, and followed by the count that was searched
  Offset count = 0;
};

/// Every i with predicate(i). Fences.
template <class Predicate>
Matches find_all(const Context& ctx, const char* label, Offset count, const Predicate& predicate) {
  const Offset blocks = ceil_div(count, block_size);
  const auto starts = ctx.allocate<Offset>(label, blocks + 1);
  for_blocks(ctx, label, count, ListMatches<Predicate>{predicate, starts.get(), nullptr});
  exclusive_scan(ctx, label, starts.get(), blocks);
  const Offset found = ctx.read(starts.get() + blocks);
  const auto items = ctx.allocate<Offset>(label, found + 1);
  for_blocks(ctx, label, count, ListMatches<Predicate>{predicate, starts.get(), items.get()});
  set_numbers(ctx, label, items.get() + found, 1, count);
  return {items, found};
}

}  // namespace spadix::detail
