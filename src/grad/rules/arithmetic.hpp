// Element-by-element arithmetic on terms of one shape, from which adjoints are built.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

struct Rule;

/// Whether the op gives its other operand when this number is its first, or its second. The sum of
/// -0 and 0 thus stays -0.
bool is_left_identity(const Rule& rule, double number);
bool is_right_identity(const Rule& rule, double number);

Term add(const Term& a, const Term& b);
Term subtract(const Term& a, const Term& b);
Term multiply(const Term& a, const Term& b);
Term divide(const Term& a, const Term& b);
Term scale(const Term& a, double factor);
Term maximum(const Term& a, const Term& b);
/// `a` where `condition` is not zero, and 0 elsewhere.
Term keep_if(const Term& a, const Term& condition);
Term keep_unless(const Term& a, const Term& condition);
Term greater(const Term& a, const Term& b);
/// sqrt(a^2 + b^2), without overflow or underflow on the way. Its slopes at 0 are 0.
Term hypot(const Term& a, const Term& b);
/// a / bound, but 1 with the sign of `a` if both are 0 or both infinite.
Term fraction(const Term& a, const Term& bound);

/// g d and g / d, but 0 wherever g is.
Term times(const Term& g, const Term& d);
Term over(const Term& g, const Term& d);

/// a b, but 0 wherever either is: the product of two cotangents.
Term times_if_both(const Term& a, const Term& b);

/// `value` in the shape of `like`.
Term filled_like(const Term& like, double value);

// In functions.cpp.
Term exp(const Term& a);
Term expm1(const Term& a);
Term log(const Term& a);
Term log1p(const Term& a);
Term abs(const Term& a);
Term square(const Term& a);
Term sqrt(const Term& a);
Term sin(const Term& a);
Term cos(const Term& a);
Term tanh(const Term& a);
/// 1 / cosh(a)^2
Term tanh_slope(const Term& a);
Term sigmoid(const Term& a);
Term softplus(const Term& a);
/// A power of two near each magnitude, to scale by. It has no derivative.
Term binade(const Term& a);

}  // namespace spadix::detail::term
