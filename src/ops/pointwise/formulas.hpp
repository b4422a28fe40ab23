// The lines of function_list.hpp as function objects, and what their formulas call. A formula is
// vectorised on a CPU if all that it calls is inlined and free of branches.
#pragma once

#include <cfloat>
#include <cstring>
#include <spadix/backends/primitives/gaussian.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/planar_formulas.hpp>

namespace spadix::detail::pointwise {

template <class T>
KOKKOS_FUNCTION bool is_normal(T x) {
  return math::isfinite(x) && math::fabs(x) >= (sizeof(T) == 4 ? FLT_MIN : DBL_MIN);
}

/// b a^(b - 1). Each form serves where the one before would round b - 1 or leave the range.
template <class T>
KOKKOS_FUNCTION T slope_in_base(T a, T b) {
  if (b == 0) return 0;
  const T lower = b - 1;
  if (a == 0 || !math::isfinite(a) || !math::isfinite(b)) return b * math::pow(a, lower);
  if (lower + 1 == b && b - lower == 1) {
    if (const T power = math::pow(a, lower); is_normal(power)) return b * power;
  }
  const T y = math::pow(a, b);
  if (math::isnan(y) || (is_normal(y) && is_normal(b * y))) return b * y / a;
  const T root = math::pow(math::fabs(a), b / 2);
  const bool is_odd = a < 0 && math::fmod(b, T(2)) != 0;
  return b * root / a * (is_odd ? -root : root);
}

/// a^b log a, which is 0 where a^b is 0 whatever b does.
template <class T>
KOKKOS_FUNCTION T slope_in_exponent(T a, T b) {
  if (a == 0 && b >= 0) return 0;
  const T root = math::pow(a, a > 0 ? b / 2 : b);
  return root == 0 ? T(0) : root * math::log(a) * root;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T logistic(T x) {
  const T e = simd_decay(math::fabs(x));
  return (x < 0 ? e : T(1)) / (1 + e);
}

/// At `size` and at its negative. Not y (1 - y), which is 0 once y rounds to 1.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T logistic_slope(T size) {
  const T e = simd_decay(size);
  return e / ((1 + e) * (1 + e));
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T exponential_below_zero(T x, T alpha) {
  const T curve = alpha * simd_expm1(x);
  return x > 0 ? x : curve;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T slope_below_zero(T x, T alpha) {
  const T slope = alpha * simd_exp(x);
  return x > 0 ? T(1) : slope;
}

/// The power of two at or below a magnitude, but no less than the least normal number and no more
/// than the largest finite power.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T power_below(T x) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr Bits least = Bits{1} << (sizeof(T) == 4 ? 23 : 52);
  constexpr Bits exponent = (~Bits{0} >> 1) & ~(least - 1);
  Bits bits = 0;
  memcpy(&bits, &x, sizeof x);
  bits &= exponent;
  bits = bits == 0 ? least : bits == exponent ? exponent - least : bits;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/// What a complex divisor is scaled by: a power of two a little above its modulus, or that itself
/// if it is 0 or infinite.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T scale_of_divisor(T x, T y) {
  const T size = math::fabs(x) + math::fabs(y);
  const T power = power_below(size) * (size > T(1e30) ? T(1) : T(4));
  return ((size == 0) | either_is_infinite(x, y)) ? size : power;
}

template <Opcode code>
struct Function;

#define SPADIX_POINTWISE(name, formula)                                         \
  template <>                                                                   \
  struct Function<Opcode::name> {                                               \
    template <class T>                                                          \
    KOKKOS_FORCEINLINE_FUNCTION T operator()(T a, [[maybe_unused]] T b) const { \
      return formula;                                                           \
    }                                                                           \
  };
#include <spadix/ops/pointwise/function_list.hpp>

}  // namespace spadix::detail::pointwise
