// exp, log and their relatives without branches or calls, so that a CPU's compiler vectorises the
// loops around them. exp and log are within two units in the last place, and the others within
// four. Devices use their own, as does a compiler that is allowed to reorder arithmetic, which
// would undo the rounding that these rely on.
#pragma once

#include <cmath>
#include <cstring>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

template <class T>
struct Binary {
  static constexpr bool is_float = sizeof(T) == 4;
  using Bits = std::conditional_t<is_float, std::uint32_t, std::uint64_t>;
  static constexpr int fraction = is_float ? 23 : 52;
  static constexpr Bits bias = is_float ? 127 : 1023;
  static constexpr T unit = static_cast<T>(Bits{1} << fraction);
  /// Adding this rounds a small number to a whole one, which the sum's low bits then hold.
  static constexpr T rounder = unit + unit / 2;
  /// ln 2 in two parts, the first so short that its products with exponents are exact.
  static constexpr T ln2_high = 0x1.62ep-1;
  static constexpr T ln2_low = static_cast<T>(3.19461849453094172321e-5);

  template <class To, class From>
  KOKKOS_FORCEINLINE_FUNCTION static To cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
  }
  /// 2^(n + shift), from n + rounder.
  KOKKOS_FORCEINLINE_FUNCTION static T power_of_two(T rounded, int shift = 0) {
    return cast<T>(
        static_cast<Bits>((cast<Bits>(rounded) + bias + static_cast<Bits>(shift)) << fraction));
  }
  /// The leading bits, so few that their square is exact.
  KOKKOS_FORCEINLINE_FUNCTION static T upper_half(T x) {
    return cast<T>(static_cast<Bits>(cast<Bits>(x) & ~Bits{0} << (fraction / 2 + 1)));
  }
};

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__FAST_MATH__) || \
    defined(__ASSOCIATIVE_MATH__) || defined(__INTEL_LLVM_COMPILER)

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_exp(T x) {
  return math::exp(x);
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_decay(T z) {
  return math::exp(-z);
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T times_exp(T factor, T high, T low) {
  const T root = math::exp(high / 2);
  return factor * math::exp(low) * root * root;
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_expm1(T x) {
  return math::expm1(x);
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_tanh(T x) {
  return math::tanh(x);
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_log(T x) {
  return math::log(x);
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_log1p(T x) {
  return math::log1p(x);
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T log1p_of_fraction(T x) {
  return math::log1p(x);
}

#else

/// e^x = 2^n (1 + excess). With x = n ln 2 + r and |r| <= ln 2 / 2, Taylor's series for e^r is
/// short.
template <class T>
struct Exponential {
  using B = Binary<T>;

  KOKKOS_FORCEINLINE_FUNCTION explicit Exponential(T x) : Exponential(x, x, -T(0)) {}
  /// For an x that is high + low but for rounding.
  KOKKOS_FORCEINLINE_FUNCTION Exponential(T x, T high, T low)
      : rounded(x * static_cast<T>(1.44269504088896340736) + B::rounder) {
    const T n = rounded - B::rounder;
    const T r = (high - n * B::ln2_high) + (low - n * B::ln2_low);
    constexpr int degree = B::is_float ? 7 : 13;
    double coefficient = B::is_float ? 1 / 5040.0 : 1 / 6227020800.0;
    T series = static_cast<T>(coefficient);
    SPADIX_UNROLL
    for (int k = degree; k > 2; --k) series = series * r + static_cast<T>(coefficient *= k);
    excess = r + r * r * series;
  }

  T rounded;  // n + rounder
  T excess;
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_exp(T x) {
  using B = Binary<T>;
  constexpr T limit = B::is_float ? 110 : 760;  // past overflow and past the subnormals
  x = x < -limit ? -limit : x;
  const Exponential<T> e(x > limit ? limit : x);
  const T n = e.rounded - B::rounder;
  const T half = n / 2 + B::rounder;  // 2^n itself may be out of range
  return (1 + e.excess) * B::power_of_two(half) *
         B::power_of_two(n - (half - B::rounder) + B::rounder);
}

/// The parts of e^-z, for a z that is not negative.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION Exponential<T> decay_parts(T z) {
  constexpr T limit = Binary<T>::is_float ? 110 : 760;  // past the subnormals
  return Exponential<T>(z > limit ? -limit : -z);
}

/// simd_exp(-z) for such a z, in fewer steps.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_decay(T z) {
  using B = Binary<T>;
  const Exponential<T> e = decay_parts(z);
  return (1 + e.excess) * B::power_of_two(e.rounded, B::is_float ? 64 : 200) *
         static_cast<T>(B::is_float ? 0x1p-64 : 0x1p-200);
}

/// factor e^(high + low), which rounds to a subnormal only once. The factor is below 1e9, and the
/// exponent from 0 down to -130 in float and -830 in double.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T times_exp(T factor, T high, T low) {
  using B = Binary<T>;
  const Exponential<T> e(high + low, high, low);
  return (factor + factor * e.excess) * B::power_of_two(e.rounded, B::is_float ? 64 : 200) *
         static_cast<T>(B::is_float ? 0x1p-64 : 0x1p-200);
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_expm1(T x) {
  using B = Binary<T>;
  constexpr T limit = B::is_float ? 89 : 710;  // past overflow
  const T above = x < -40 ? T(-40) : x;
  const Exponential<T> e(above > limit ? limit : above);
  const T half = B::power_of_two(e.rounded, -1);
  const T result = 2 * (half * e.excess + (half - T(0.5)));
  return math::fabs(x) < T(0x1p-60) ? x : result;
}

/// tanh |x| = -m / (2 + m), with m = e^(-2 |x|) - 1.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_tanh(T x) {
  const Exponential<T> e = decay_parts(2 * math::fabs(x));  // which its slope has too
  constexpr T least = Binary<T>::rounder - 64;
  const T power = Binary<T>::power_of_two(e.rounded < least ? least : e.rounded);
  const T m = power * e.excess + (power - 1);
  return std::copysign(m / (2 + m), x);
}

/// ln(2^n (1 + f)) = n ln 2 + 2 atanh(s), with s = f / (2 + f) and |s| < 0.172.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T log_of_parts(T n, T f) {
  using B = Binary<T>;
  const T s = f / (2 + f);
  T series = 0;
  SPADIX_UNROLL
  for (int k = B::is_float ? 9 : 21; k > 1; k -= 2) series = (series + T(2) / T(k)) * (s * s);
  return n * B::ln2_high + (f - (s * (f - series) - n * B::ln2_low));
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_log(T x) {
  using B = Binary<T>;
  using Bits = typename B::Bits;
  const bool is_tiny = x < 1 / B::unit;  // as the subnormals are
  const Bits low = B::template cast<Bits>(static_cast<T>(0.70710678118654752440));
  const Bits bits =
      B::template cast<Bits>(is_tiny ? x * B::unit : x) + (B::bias << B::fraction) - low;
  const T n = B::template cast<T>(B::template cast<Bits>(B::unit) | bits >> B::fraction) - B::unit -
              (is_tiny ? T(B::bias + B::fraction) : T(B::bias));
  const T f = B::template cast<T>((bits & ((Bits{1} << B::fraction) - 1)) + low) - 1;
  const T result = log_of_parts(n, f);
  const T outside = x == 0 ? -T(INFINITY) : x < 0 ? T(NAN) : x;
  return ((x > 0) & (x < T(INFINITY))) ? result : outside;
}

/// ln(1 + x) = ln u + d / u, where u is the rounded sum and d what that lost.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_log1p(T x) {
  const T u = 1 + x;
  const T correction = (x - (u - 1)) / u;
  const T result = simd_log(u) + (((u > 0) & (u < T(INFINITY))) ? correction : T(0));
  return u == 1 ? x : result;
}

/// The same for x from 0 to 1, which takes no comparison. GCC 12 does not vectorise a loop that has
/// those of both simd_exp and simd_log.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T log1p_of_fraction(T x) {
  const T n = ((x + T(0.0858)) + Binary<T>::rounder) - Binary<T>::rounder;  // 1 past sqrt(2) - 1
  return log_of_parts(n, x * (1 - n / 2) - n / 2);
}

#endif

}  // namespace spadix::detail
