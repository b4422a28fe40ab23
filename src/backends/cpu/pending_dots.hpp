#pragma once

#include <spadix/backends/cpu/simd.hpp>

namespace spadix::detail {

/// Dot products whose lanes have yet to be added up. Done for many at once, that takes under one
/// shuffle each, and no branch depends on the lengths of the rows.
template <class Scalar, int lanes>
struct PendingDots {
  static constexpr Offset capacity = 128;

  Vector<Scalar, lanes> products[capacity];

  /// Calls kernel.finish_entry(first + k, dot) for each of the first `count`.
  template <class Kernel>
  [[gnu::always_inline]] void finish(const Kernel& shared, Offset first, Offset count) {
    const Kernel kernel = shared;
    for (Offset k = count; k % lanes != 0; ++k) products[k] = Vector<Scalar, lanes>{};
    Scalar dots[capacity];
    for (Offset k = 0; k < count; k += lanes) {
      store_vector<lanes>(dots + k, sum_each<Scalar, lanes>(products + k));
    }
    for (Offset k = 0; k < count; ++k) kernel.finish_entry(first + k, dots[k]);
  }
};

}  // namespace spadix::detail
