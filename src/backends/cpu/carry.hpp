#pragma once

#include <spadix/backends/cpu/register_tile.hpp>
#include <spadix/backends/primitives/chains.hpp>
#include <utility>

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

/// The total of a row's chains. Several are added in float before they are carried on, so that most
/// long rows need no conversion at all.
template <class Tile>
class LongSum {
 public:
  using Sum = typename Tile::Sum;

  explicit LongSum(Offset chain) : most_(chains_in_float * chain / longest_chain) {}

  [[gnu::always_inline]] void add(const Sum& sum) {
    if (count_ == most_) Tile::Width::run([this] { carry_on(); });
    recent_ += sum;
    ++count_;
  }

  /// Leaves it empty.
  [[gnu::always_inline]] Sum take() {
    if (is_carried_) Tile::Width::run([this] { carry_.add_to(recent_); });
    count_ = 0;
    is_carried_ = false;
    return std::exchange(recent_, Sum{});
  }

 private:
  [[gnu::always_inline]] void carry_on() {
    if (!std::exchange(is_carried_, true)) carry_ = {};
    carry_.add(std::exchange(recent_, Sum{}));
    count_ = 0;
  }

  Sum recent_{};
  Carry<Sum> carry_;
  Offset most_;
  Offset count_ = 0;
  bool is_carried_ = false;
};

}  // namespace spadix::detail
