// The elementary functions, each beside its adjoint. Those of exp and log are `times` and `over`.
#include <cstring>
#include <spadix/backends/primitives/exp_log.hpp>
#include <spadix/ops/pointwise/definition.hpp>

// The slope is a formula in b: the function's operand or, where noted, its result.
#define SPADIX_FUNCTION(name, formula, slope) \
  SPADIX_POINTWISE(name, formula)             \
  SPADIX_POINTWISE(name##_adjoint, (a == 0 ? T(0) : a * (slope)))

namespace spadix::detail::pointwise {

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T logistic(T x) {
  const T e = simd_exp(-math::fabs(x));
  return (x < 0 ? e : T(1)) / (1 + e);
}

/// Not y (1 - y), which is 0 once y rounds to 1.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T logistic_slope(T x) {
  const T e = simd_exp(-math::fabs(x));
  return e / ((1 + e) * (1 + e));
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

SPADIX_POINTWISE(binade, power_below(a))
SPADIX_POINTWISE(xlogy, (a == 0 && !math::isnan(b) ? T(0) : a * simd_log(b)))
SPADIX_POINTWISE(exp, simd_exp(a))
SPADIX_POINTWISE(log, simd_log(a))
SPADIX_FUNCTION(log1p, math::log1p(a), 1 / (1 + b))
SPADIX_FUNCTION(square, (a * a), 2 * b)
SPADIX_FUNCTION(abs, math::fabs(a), b > 0 ? T(1) : b < 0 ? T(-1) : T(0))
SPADIX_FUNCTION(sin, math::sin(a), math::cos(b))
SPADIX_FUNCTION(cos, math::cos(a), -math::sin(b))
SPADIX_FUNCTION(softplus, ((a > 0 ? a : T(0)) + math::log1p(simd_exp(-math::fabs(a)))), logistic(b))

SPADIX_FUNCTION(tanh, math::tanh(a), 4 * logistic_slope(2 * b))
SPADIX_FUNCTION(sigmoid, logistic(a), logistic_slope(b))

// b is the result.
SPADIX_FUNCTION(sqrt, math::sqrt(a), T(0.5) / b)
SPADIX_FUNCTION(rsqrt, (1 / math::sqrt(a)), T(-0.5) * b * b * b)
SPADIX_POINTWISE(relu, (a < 0 ? T(0) : a))
SPADIX_POINTWISE(relu_adjoint, (b > 0 ? a : T(0)))

}  // namespace spadix::detail::pointwise
