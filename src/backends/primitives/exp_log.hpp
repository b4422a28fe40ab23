// exp and log without branches or calls, so that a CPU's compiler vectorises the loops around them.
// Both are within two units in the last place. Devices use their own, as does a compiler that is
// allowed to reorder arithmetic, which would undo the rounding that these rely on.
#pragma once

#include <cmath>
#include <cstring>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__FAST_MATH__) || \
    defined(__ASSOCIATIVE_MATH__) || defined(__INTEL_LLVM_COMPILER)

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_exp(T x) {
  return math::exp(x);
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_log(T x) {
  return math::log(x);
}

#else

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
  /// 2^n, from n + rounder.
  KOKKOS_FORCEINLINE_FUNCTION static T power_of_two(T rounded) {
    return cast<T>(static_cast<Bits>((cast<Bits>(rounded) + bias) << fraction));
  }
};

/// e^x = 2^n e^r, with |r| <= ln 2 / 2, where Taylor's series is short.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_exp(T x) {
  using B = Binary<T>;
  constexpr T limit = B::is_float ? 110 : 760;  // past overflow and past the subnormals
  x = x < -limit ? -limit : x;
  x = x > limit ? limit : x;
  const T n = (x * static_cast<T>(1.44269504088896340736) + B::rounder) - B::rounder;
  const T r = (x - n * B::ln2_high) - n * B::ln2_low;
  constexpr int degree = B::is_float ? 7 : 13;
  double coefficient = B::is_float ? 1 / 5040.0 : 1 / 6227020800.0;
  T series = static_cast<T>(coefficient);
  SPADIX_UNROLL
  for (int k = degree; k > 2; --k) series = series * r + static_cast<T>(coefficient *= k);
  const T half = n / 2 + B::rounder;  // 2^n itself may be out of range
  return (1 + (r + r * r * series)) * B::power_of_two(half) *
         B::power_of_two(n - (half - B::rounder) + B::rounder);
}

/// ln x = n ln 2 + 2 atanh(s), with x = 2^n (1 + f), s = f / (2 + f) and |s| < 0.172.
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
  const T s = f / (2 + f);
  T series = 0;
  SPADIX_UNROLL
  for (int k = B::is_float ? 9 : 21; k > 1; k -= 2) series = (series + T(2) / T(k)) * (s * s);
  const T result = n * B::ln2_high + (f - (s * (f - series) - n * B::ln2_low));
  const T outside = x == 0 ? -T(INFINITY) : x < 0 ? T(NAN) : x;
  return ((x > 0) & (x < T(INFINITY))) ? result : outside;
}

#endif

}  // namespace spadix::detail
