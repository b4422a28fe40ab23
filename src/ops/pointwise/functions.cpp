// Functions of one operand, each beside its adjoint. Those of exp and log are `times` and `over`.
#include <spadix/backends/primitives/exp_log.hpp>
#include <spadix/ops/pointwise/definition.hpp>

// The slope is a formula in b: the function's operand or, where noted, its result.
#define SPADIX_FUNCTION(name, formula, slope) \
  SPADIX_POINTWISE(name, formula)             \
  SPADIX_POINTWISE(name##_adjoint, (a == 0 ? T(0) : a * (slope)))

namespace spadix::detail::pointwise {

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T logistic(T x) {
  return 1 / (1 + simd_exp(-x));
}

SPADIX_POINTWISE(exp, simd_exp(a))
SPADIX_POINTWISE(log, simd_log(a))
SPADIX_FUNCTION(log1p, math::log1p(a), 1 / (1 + b))
SPADIX_FUNCTION(square, (a * a), 2 * b)
SPADIX_FUNCTION(abs, math::fabs(a), b > 0 ? T(1) : b < 0 ? T(-1) : T(0))
SPADIX_FUNCTION(sin, math::sin(a), math::cos(b))
SPADIX_FUNCTION(cos, math::cos(a), -math::sin(b))
SPADIX_FUNCTION(softplus, ((a > 0 ? a : T(0)) + math::log1p(simd_exp(-math::fabs(a)))), logistic(b))

// b is the result.
SPADIX_FUNCTION(sqrt, math::sqrt(a), T(0.5) / b)
SPADIX_FUNCTION(rsqrt, (1 / math::sqrt(a)), T(-0.5) * b * b * b)
SPADIX_FUNCTION(tanh, math::tanh(a), 1 - b * b)
SPADIX_FUNCTION(sigmoid, logistic(a), (1 - b) * b)
SPADIX_POINTWISE(relu, (a < 0 ? T(0) : a))
SPADIX_POINTWISE(relu_adjoint, (b > 0 ? a : T(0)))

}  // namespace spadix::detail::pointwise
