// Functions of two operands, and the pieces of their adjoints.
#include <spadix/ops/pointwise/definition.hpp>

namespace spadix::detail::pointwise {

SPADIX_POINTWISE(add, (a + b))
SPADIX_POINTWISE(subtract, (a - b))
SPADIX_POINTWISE(multiply, (a * b))
SPADIX_POINTWISE(divide, (a / b))
SPADIX_POINTWISE(pow, math::pow(a, b))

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

// Each is its own adjoint.
SPADIX_POINTWISE(keep_if, (b != 0 ? a : T(0)))
SPADIX_POINTWISE(keep_unless, (b == 0 ? a : T(0)))

}  // namespace spadix::detail::pointwise
