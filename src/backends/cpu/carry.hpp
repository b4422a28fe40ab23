#pragma once

#include <spadix/backends/cpu/register_tile.hpp>
#include <spadix/backends/primitives/chains.hpp>

namespace spadix::detail {

/// The total, in double, of a tile's partial sums in float.
template <class Sum>
struct Carry {
  static constexpr int count = sizeof(Sum) / sizeof(float);

  double totals[count];

  [[gnu::always_inline]] void add(const Sum& sum) {
    const auto* lanes = reinterpret_cast<const float*>(&sum);
    SPADIX_ROLLED
    for (int k = 0; k < count; ++k) totals[k] += lanes[k];
  }

  /// With one rounding.
  [[gnu::always_inline]] void add_to(Sum& sum) const {
    auto* lanes = reinterpret_cast<float*>(&sum);
    SPADIX_ROLLED
    for (int k = 0; k < count; ++k) lanes[k] = static_cast<float>(totals[k] + lanes[k]);
  }

  [[gnu::always_inline]] Sum rounded() const {
    Sum sum{};
    add_to(sum);
    return sum;
  }

  [[gnu::always_inline]] void prefetch() const {
    for (int k = 0; k < count; k += cache_line / sizeof(double)) detail::prefetch(totals + k);
  }
};

}  // namespace spadix::detail
