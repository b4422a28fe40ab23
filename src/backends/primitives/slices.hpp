#pragma once

#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

/// A vector cut into slices that one thread each can sum: runs on a CPU, and interleaved on a GPU,
/// so that neighbouring threads read neighbouring elements. The cut does not depend on the threads.
struct Slices {
  Slices(const Context& ctx, Offset its_size)
      : size(its_size),
        length(ctx.schedule() == Schedule::teams ? 32 : 2048),
        count(ceil_div(size, length)),
        step(ctx.schedule() == Schedule::teams ? count : 1) {}

  KOKKOS_FUNCTION Offset begin(Offset slice) const { return step == 1 ? slice * length : slice; }
  KOKKOS_FUNCTION Offset end(Offset slice) const {
    return step == 1 && (slice + 1) * length < size ? (slice + 1) * length : size;
  }

  /// The sum of term(k) over a slice.
  template <class Total, class Term>
  KOKKOS_FORCEINLINE_FUNCTION Total sum(Offset slice, const Term& term) const {
    const Offset last = end(slice);
    Offset k = begin(slice);
    Total total = 0;
    if (step == 1 && last - k >= 64) {
      constexpr int chains = 128 / sizeof(Total);  // vectors of them, so that no addition waits
      Total sums[chains] = {};
      for (; k + chains <= last; k += chains) {
        for (int c = 0; c < chains; ++c) sums[c] += term(k + c);
      }
      double joined = 0;
      for (int c = 0; c < chains; ++c) joined += sums[c];
      for (; k < last; ++k) joined += term(k);
      return static_cast<Total>(joined);
    }
    for (; k < last; k += step) total += term(k);
    return total;
  }

  Offset size;
  Offset length;
  Offset count;
  Offset step;
};

}  // namespace spadix::detail
