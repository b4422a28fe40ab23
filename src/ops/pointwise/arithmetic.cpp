// Functions of two operands, and the pieces of their adjoints.
#include <cfloat>
#include <spadix/ops/pointwise/definition.hpp>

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

SPADIX_POINTWISE(add, (a + b))
SPADIX_POINTWISE(subtract, (a - b))
SPADIX_POINTWISE(multiply, (a * b))
SPADIX_POINTWISE(divide, (a / b))
SPADIX_POINTWISE(pow, math::pow(a, b))
SPADIX_POINTWISE(pow_slope, slope_in_base(a, b))
SPADIX_POINTWISE(pow_growth, slope_in_exponent(a, b))

// A cotangent times, and over, a derivative.
SPADIX_POINTWISE(times, (a == 0 ? T(0) : a * b))
SPADIX_POINTWISE(times_if_both, (a == 0 || b == 0 ? T(0) : a * b))
SPADIX_POINTWISE(over, (a == 0 ? T(0) : a / b))

// NaN wins, and a tie shares the slope.
SPADIX_POINTWISE(maximum, (a > b || math::isnan(a) ? a : b))
SPADIX_POINTWISE(minimum, (a < b || math::isnan(a) ? a : b))
SPADIX_POINTWISE(maximum_slope, (a > b ? T(1) : a == b ? T(0.5) : T(0)))

SPADIX_POINTWISE(leaky_relu, (a >= 0 ? a : a * b))
SPADIX_POINTWISE(leaky_relu_slope, (a > 0 ? T(1) : b))

SPADIX_POINTWISE(greater, (a > b ? T(1) : T(0)))
SPADIX_POINTWISE(greater_equal, (a >= b ? T(1) : T(0)))
SPADIX_POINTWISE(equal, (a == b ? T(1) : T(0)))

// The operand of the logarithm in the slopes of pow and xlogy: 1 where the op is 0 whatever the
// other operand does, as at an absent entry.
SPADIX_POINTWISE(pow_base, (a == 0 && b >= 0 ? T(1) : a))
SPADIX_POINTWISE(xlogy_base, (b == 0 && a <= 0 ? T(1) : a))

// Each is its own adjoint.
SPADIX_POINTWISE(keep_if, (b != 0 ? a : T(0)))
SPADIX_POINTWISE(keep_unless, (b == 0 ? a : T(0)))

}  // namespace spadix::detail::pointwise
