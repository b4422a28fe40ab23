// Element-by-element kernels on arrays of one shape. `out` may be exactly an input.
//
// In an adjoint a zero cotangent gives zero, even where the derivative is infinite or NaN. That is
// what lets a stored zero stand for an absent entry.
#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail::pointwise {

/// out = f(a, b). A function of one operand ignores b.
struct Kernel {
  const char* name;
  void (*run)(const Context& ctx, const Array& a, const Array& b, const Array& out);
  double (*on_host)(double a, double b);
};

// arithmetic.cpp
extern const Kernel add, subtract, multiply, divide, pow, maximum, minimum, leaky_relu;
extern const Kernel greater, greater_equal, equal, keep_if, keep_unless;
extern const Kernel times, times_if_both, over, maximum_slope, leaky_relu_slope, pow_slope,
    pow_growth, pow_base, xlogy_base;

// functions.cpp. An adjoint takes the cotangent as a, and the function's operand or result as b.
extern const Kernel exp, log, log1p, sqrt, rsqrt, square, abs, sin, cos, tanh, sigmoid, softplus,
    relu, xlogy, binade;
extern const Kernel log1p_adjoint, sqrt_adjoint, rsqrt_adjoint, square_adjoint, abs_adjoint,
    sin_adjoint, cos_adjoint, tanh_adjoint, sigmoid_adjoint, softplus_adjoint, relu_adjoint;

}  // namespace spadix::detail::pointwise
