// Every element-by-element function, as a formula in `a` and `b` of type T. A line here gives the
// function its opcode, its Kernel and its code for hosts and devices. formulas.hpp has the helpers.
// In those that register_loop.hpp lists, T may be a vector, whose zero is T().
//
// Whoever includes this file first defines SPADIX_POINTWISE(name, formula).
#ifdef SPADIX_POINTWISE

// A function, and its adjoint `name_adjoint`: the cotangent a times a slope. That is a formula in
// b, the function's operand or, where noted, its result.
#define SPADIX_FUNCTION(name, formula, slope) \
  SPADIX_POINTWISE(name, formula)             \
  SPADIX_POINTWISE(name##_adjoint, (a == 0 ? T() : a * (slope)))

SPADIX_POINTWISE(add, (a + b))
SPADIX_POINTWISE(subtract, (a - b))
SPADIX_POINTWISE(multiply, (a * b))
SPADIX_POINTWISE(divide, (a / b))
SPADIX_POINTWISE(pow, math::pow(a, b))
SPADIX_POINTWISE(pow_slope, slope_in_base(a, b))
SPADIX_POINTWISE(pow_growth, slope_in_exponent(a, b))

// A cotangent times, and over, a derivative.
SPADIX_POINTWISE(times, (a == 0 ? T() : a * b))
SPADIX_POINTWISE(times_if_both, (a == 0 || b == 0 ? T(0) : a * b))
SPADIX_POINTWISE(over, (a == 0 ? T() : a / b))

// NaN wins, and a tie shares the slope.
SPADIX_POINTWISE(maximum, (a > b || math::isnan(a) ? a : b))
SPADIX_POINTWISE(minimum, (a < b || math::isnan(a) ? a : b))
SPADIX_POINTWISE(maximum_slope, (a > b ? T(1) : a == b ? T(0.5) : T(0)))

SPADIX_POINTWISE(leaky_relu, (a >= 0 ? a : a * b))
SPADIX_POINTWISE(leaky_relu_slope, (a > 0 ? T(1) : b))

SPADIX_POINTWISE(elu, exponential_below_zero(a, b))
SPADIX_POINTWISE(elu_slope, slope_below_zero(a, b))

SPADIX_POINTWISE(greater, (a > b ? T(1) : T(0)))
SPADIX_POINTWISE(greater_equal, (a >= b ? T(1) : T(0)))
SPADIX_POINTWISE(equal, (a == b ? T(1) : T(0)))

// The operand of the logarithm in the slopes of pow and xlogy: 1 where the op is 0 whatever the
// other operand does, as at an absent entry.
SPADIX_POINTWISE(pow_base, (a == 0 && b >= 0 ? T(1) : a))
SPADIX_POINTWISE(xlogy_base, (b == 0 && a <= 0 ? T(1) : a))

// Each is its own adjoint.
SPADIX_POINTWISE(keep_if, (b != 0 ? a : T()))
SPADIX_POINTWISE(keep_unless, (b == 0 ? a : T(0)))

// The adjoints of exp and log are `times` and `over`.
SPADIX_POINTWISE(binade, power_below(a))
SPADIX_POINTWISE(xlogy, (a == 0 && !math::isnan(b) ? T(0) : a * simd_log(b)))
SPADIX_POINTWISE(exp, simd_exp(a))
SPADIX_POINTWISE(log, simd_log(a))
SPADIX_POINTWISE(expm1, simd_expm1(a))
SPADIX_FUNCTION(log1p, simd_log1p(a), 1 / (1 + b))
SPADIX_FUNCTION(square, (a * a), 2 * b)
SPADIX_FUNCTION(abs, math::fabs(a), b > 0 ? T(1) : b < 0 ? T(-1) : T(0))
SPADIX_FUNCTION(sin, math::sin(a), math::cos(b))
SPADIX_FUNCTION(cos, math::cos(a), -math::sin(b))
SPADIX_FUNCTION(softplus, ((a > 0 ? a : T(0)) + log1p_of_fraction(simd_decay(math::fabs(a)))),
                logistic(b))

SPADIX_FUNCTION(tanh, simd_tanh(a), 4 * logistic_slope(2 * math::fabs(b)))
SPADIX_FUNCTION(sigmoid, logistic(a), logistic_slope(math::fabs(b)))

SPADIX_FUNCTION(erf, simd_erf(a), erf_slope_at(b))
SPADIX_FUNCTION(gelu, simd_gelu(a), gelu_slope_at(b))
SPADIX_POINTWISE(erf_curvature, erf_curvature_at(a))
SPADIX_POINTWISE(gelu_curvature, gelu_curvature_at(a))

// b is the result.
SPADIX_FUNCTION(sqrt, math::sqrt(a), T(0.5) / b)
SPADIX_FUNCTION(rsqrt, (1 / math::sqrt(a)), T(-0.5) * b * b * b)
SPADIX_POINTWISE(relu, (a < 0 ? T() : a))
SPADIX_POINTWISE(relu_adjoint, (b > 0 ? a : T()))

// Real functions of the complex number a + i b.
SPADIX_POINTWISE(hypot, modulus_of(a, b))
SPADIX_POINTWISE(angle, angle_of(a, b))
SPADIX_POINTWISE(log_modulus, log_modulus_of(a, b))
SPADIX_POINTWISE(log1p_modulus, log1p_modulus_of(a, b))
SPADIX_POINTWISE(sqrt_real, real_of_root(a, b))
SPADIX_POINTWISE(sqrt_imag, imag_of_root(a, b))
SPADIX_POINTWISE(divisor_scale, scale_of_divisor(a, b))

// A part over a bound on its size, which may be 0 or infinite too.
SPADIX_POINTWISE(fraction, (math::fabs(a) == b ? signed_as(T(1), a) : a / b))
SPADIX_POINTWISE(times_sinh, times_hyperbolic<true>(a, b))
SPADIX_POINTWISE(times_cosh, times_hyperbolic<false>(a, b))

#undef SPADIX_FUNCTION
#undef SPADIX_POINTWISE
#endif
