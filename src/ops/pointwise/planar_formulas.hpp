// Real functions of the point (x, y), from which the complex functions are built. Like exp and log
// they have no branches or calls, so that a CPU's compiler vectorises the loops around them.
#pragma once

#include <spadix/backends/primitives/exp_log.hpp>

namespace spadix::detail::pointwise {

/// `size`, which is not negative, with the sign of x, even if that is a zero.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T signed_as(T size, T x) {
  using B = Binary<T>;
  using Bits = typename B::Bits;
  constexpr Bits sign = ~(~Bits{0} >> 1);
  return B::template cast<T>(
      static_cast<Bits>(B::template cast<Bits>(size) | (B::template cast<Bits>(x) & sign)));
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION bool either_is_infinite(T x, T y) {
  return (math::fabs(x) == T(INFINITY)) | (math::fabs(y) == T(INFINITY));
}

/// The point, times a power of four that keeps x^2 + y^2 in range.
template <class T>
struct Rescaled {
  using B = Binary<T>;

  KOKKOS_FORCEINLINE_FUNCTION Rescaled(T its_x, T its_y) {
    constexpr T large = static_cast<T>(B::is_float ? 0x1p50 : 0x1p500);
    constexpr T step = B::is_float ? 45 : 300;
    const T size = math::fabs(its_x) + math::fabs(its_y);
    fours = signed_as(((size > large) | (size < 1 / large)) ? step : T(0), size - 1);
    const T factor = B::power_of_two(B::rounder - 2 * fours);
    x = its_x * factor;
    y = its_y * factor;
  }

  KOKKOS_FORCEINLINE_FUNCTION T squares() const { return x * x + y * y; }

  T fours;  // the point is 4^fours (x, y)
  T x;
  T y;
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T modulus_of(T x, T y) {
  using B = Binary<T>;
  const Rescaled<T> z(x, y);
  const T result = math::sqrt(z.squares()) * B::power_of_two(B::rounder + 2 * z.fours);
  return either_is_infinite(x, y) ? T(INFINITY) : result;
}

/// atan2(y, x), but 0 at the origin. The symmetries of a square bring the angle below pi / 4, and a
/// turn by that brings it within pi / 8 of 0, where Taylor's series serves.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T angle_of(T x, T y) {
  constexpr T eighth = static_cast<T>(0.78539816339744830962);
  const T across = math::fabs(x);
  const T up = math::fabs(y);
  const T ratio = (up > across ? across : up) / (up > across ? up : across);
  const T tangent = up == across ? (up == 0 ? T(0) : T(1)) : ratio;
  const T turn = tangent > T(0.4142) ? T(1) : T(0);
  const T t = (tangent - turn) / (1 + turn * tangent);
  T even = 0;  // two chains, of alternate terms
  T odd = 0;
  SPADIX_UNROLL
  for (int k = Binary<T>::is_float ? 17 : 41; k > 1; k -= 4) {
    even = (even + 1 / T(k)) * (t * t * (t * t));
    odd = odd * (t * t * (t * t)) + 1 / T(k - 2);
  }
  const T low = turn * eighth + (t + t * (even - t * t * odd));
  const T acute = up > across ? 2 * eighth - low : low;
  return signed_as(x < 0 ? 4 * eighth - acute : acute, y);
}

/// log |x + i y|. Near the unit circle x^2 + y^2 - 1 is summed from exact products.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T log_modulus_of(T x, T y) {
  using B = Binary<T>;
  const Rescaled<T> z(x, y);
  const bool is_steep = math::fabs(z.y) > math::fabs(z.x);
  const T most = is_steep ? z.y : z.x;
  const T least = is_steep ? z.x : z.y;
  constexpr T coarse = B::rounder * static_cast<T>(B::is_float ? 0x1p-12 : 0x1p-26);
  const T p = (most + coarse) - coarse;
  const T q = (least + coarse) - coarse;
  const T excess = (p - 1) * (p + 1) + q * q + 2 * p * (most - p) + 2 * q * (least - q) +
                   (most - p) * (most - p) + (least - q) * (least - q);
  const bool is_near = math::fabs(z.squares() - 1) < T(0.25);
  const T rounded = is_near ? 1 + excess : z.squares();
  const T lost = (excess - (rounded - 1)) / rounded;
  return (simd_log(rounded) + (is_near ? lost : T(0))) / 2 +
         z.fours * static_cast<T>(1.38629436111989061883);
}

/// log |1 + x + i y|, with a first-order term for what the sum 1 + x loses.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T log1p_modulus_of(T x, T y) {
  const T u = 1 + x;
  const T correction = (x - (u - 1)) * u / (u * u + y * y);
  return log_modulus_of(u, y) + (math::fabs(correction) < 1 ? correction : T(0));
}

/// The magnitudes of the two parts of the square root.
template <class T>
struct RootParts {
  KOKKOS_FORCEINLINE_FUNCTION RootParts(T x, T y) {
    using B = Binary<T>;
    const Rescaled<T> z(x, y);
    larger = math::sqrt((math::fabs(z.x) + math::sqrt(z.squares())) / 2) *
             B::power_of_two(B::rounder + z.fours);
    const T quotient = math::fabs(y) / (2 * larger);
    smaller = ((larger == 0) | (math::fabs(y) == T(INFINITY))) ? math::fabs(y) : quotient;
  }

  T larger;
  T smaller;
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T real_of_root(T x, T y) {
  const RootParts<T> root(x, y);
  return x < 0 ? root.smaller : root.larger;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T imag_of_root(T x, T y) {
  const RootParts<T> root(x, y);
  return signed_as(x < 0 ? root.larger : root.smaller, y);
}

/// factor sinh(y) if `is_odd`, or else factor cosh(y). It is finite wherever the product is, and 0
/// if the factor is.
template <bool is_odd, class T>
KOKKOS_FORCEINLINE_FUNCTION T times_hyperbolic(T factor, T y) {
  const bool is_large = math::fabs(y) > 32;
  const T m = simd_expm1(math::fabs(y) * (is_large ? T(0.5) : T(1)));
  const T small = is_odd ? (m + m / (m + 1)) / 2 : 1 + m * (m / (m + 1)) / 2;
  const T result = factor * (is_large ? (m + 1) / 2 : small) * (is_large ? m + 1 : T(1));
  return (factor == 0 ? factor : result) * (is_odd ? signed_as(T(1), y) : T(1));
}

}  // namespace spadix::detail::pointwise
