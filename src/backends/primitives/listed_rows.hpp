// A CPU's own prefetcher cannot foresee the rows of a list.
#pragma once

#include <algorithm>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

/// How far along the list a loop asks for its rows.
inline constexpr Offset listed_ahead = 8;

/// The first few cache lines. From there on the hardware follows.
template <class Scalar>
[[gnu::always_inline]] inline void prefetch_listed(const Scalar* row, Offset count) {
  const Offset bytes = std::min(count * Offset{sizeof(Scalar)}, 8 * cache_line);
  for (Offset k = 0; k < bytes; k += cache_line) prefetch(reinterpret_cast<const char*>(row) + k);
}

}  // namespace spadix::detail
