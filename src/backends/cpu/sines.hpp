// A CPU's loop for sines and cosines. The usual angles take vector code, within two units in the
// last place, and the few that are too large for its reduction take the C library's.
#pragma once

#include <spadix/backends/cpu/block_loops.hpp>
#include <spadix/backends/primitives/exp_log.hpp>

namespace spadix::detail {

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__INTEL_LLVM_COMPILER)
inline constexpr bool keeps_order_of_sums = false;
#else
inline constexpr bool keeps_order_of_sums = true;
#endif

/// Up to here, a count of quarter turns times 33 bits of pi / 2 is exact.
inline constexpr double largest_reduced_angle = 0x1p20;

/// The sum of (-1)^k square^k / (first + 2 k)!, up to the factorial of `last`.
template <int first, int last>
[[gnu::always_inline]] inline double alternating_series(double square) {
  double factorial = 1;
  SPADIX_UNROLL
  for (int k = 2; k <= last; ++k) factorial *= k;
  double series = 0;
  SPADIX_UNROLL
  for (int k = last; k >= first; k -= 2) {
    series = k == last ? 1 / factorial : 1 / factorial - square * series;
    factorial /= k * (k - 1);
  }
  return series;
}

/// sin(angle + quarters pi / 2). With angle = n pi / 2 + r + rest, it is the sine or the cosine of
/// r + rest, up to its sign. A float is reduced in double, and needs no `rest`.
template <int quarters, class T>
[[gnu::always_inline]] inline T turned_sine(T angle) {
  using B = Binary<double>;
  constexpr bool is_float = sizeof(T) == 4;
  const double rounded = angle * 0.63661977236758134308 + B::rounder;
  const double n = rounded - B::rounder;
  const double coarse = angle - n * 0x1.921fb544p0;
  double r = coarse - n * (is_float ? 0x1.0b4611a626331p-34 : 0x1.0b4611a6p-34);
  double rest = -0.0;
  if constexpr (!is_float) {
    const double fine = r;
    const double tail = ((coarse - fine) - n * 0x1.0b4611a6p-34) - n * 0x1.3198a2ep-69;
    r = fine + tail;
    rest = ((fine - r) + tail) - n * 0x1.b839a252049c1p-104;
  }
  const double square = r * r;
  const double sine =
      r + (rest - r * square * alternating_series < 3, is_float ? 9 : 17 > (square));
  const double cosine =
      1 - (square * alternating_series < 2, is_float ? 10 : 16 > (square) + r * rest);
  const std::uint64_t turns = B::cast<std::uint64_t>(rounded) + quarters;
  const std::uint64_t is_odd = 0 - (turns & 1U);
  const std::uint64_t chosen =
      (B::cast<std::uint64_t>(cosine) & is_odd) | (B::cast<std::uint64_t>(sine) & ~is_odd);
  const auto result = static_cast<T>(B::cast<double>(chosen ^ (turns >> 1U << 63U)));
  return quarters == 0 && angle == 0 ? angle : result;
}

/// map_block for an `exact` that is sin(a + quarters pi / 2) or, as an adjoint, a times the same of
/// b. Which code an element takes depends on that element alone.
template <int chunk, int quarters, bool is_adjoint, class T, class Function>
[[gnu::always_inline]] inline void map_sines(BlockOperands<T> block, const Function& exact) {
  constexpr auto largest = static_cast<T>(largest_reduced_angle);
  for (; block.count > 0; block.count -= chunk, block.out += chunk) {
    const int count = block.count < chunk ? block.count : chunk;
    const T* const a = block.a;
    const T* const angles = is_adjoint ? block.b : a;
    T results[chunk];
    int beyond = 0;
    for (int k = 0; k < count; ++k) {
      const T sine = turned_sine<quarters>(angles[k]);
      results[k] = !is_adjoint ? sine : a[k] == 0 ? T(0) : a[k] * sine;
    }
    for (int k = 0; k < count; ++k) beyond |= std::fabs(angles[k]) > largest ? 1 : 0;
    for (int k = 0; beyond != 0 && k < count; ++k) {
      if (std::fabs(angles[k]) > largest) results[k] = exact(a[k], angles[k]);
    }
    SPADIX_INDEPENDENT
    for (int k = 0; k < count; ++k) block.out[k] = results[k];
    block.a += block.a_step;
    block.b += block.b_step;
  }
}

}  // namespace spadix::detail
