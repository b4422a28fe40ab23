// Where a function's parts are smooth formulas in those of z = x + i y, the chain rule gives their
// derivatives. The others are kernels, whose adjoints follow from the complex slope.
#include <cmath>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/complex_terms.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail::term {
namespace {

/// For a product that is 0 wherever `a` is, and no term at all if `b` is the number 0.
Term unless_zero(const Term& a, const Term& b) {
  return constant_value(b) == 0.0 ? b : times(a, b);
}

Parts product_of(const Parts& a, const Parts& b, Term (*multiplied)(const Term&, const Term&)) {
  return {subtract(multiplied(a.re, b.re), multiplied(a.im, b.im)),
          add(multiplied(a.re, b.im), multiplied(a.im, b.re))};
}

Parts one_like(const Parts& z) { return as_parts(filled_like(z.re, 1)); }
Parts inverse_of(const Parts& z) { return divide(one_like(z), z); }

/// One of the four real slopes of an analytic function, by the Cauchy-Riemann equations, times g.
Term through_slope(const Term& g, const Parts& slope, bool of_imag, bool in_imag) {
  if (of_imag == in_imag) return times(g, slope.re);
  return times(of_imag ? g : scale(g, -1), slope.im);
}

/// The adjoint of a kernel that is one part of an analytic function of a + i b.
template <Parts (*slope)(const Parts&), bool of_imag, bool in_imag>
Term analytic_adjoint(const Primals& s) {
  return through_slope(s.g, slope({s.a, s.b}), of_imag, in_imag);
}

Parts slope_of_log1p(const Parts& z) { return inverse_of({add(z.re, filled_like(z.re, 1)), z.im}); }
Parts slope_of_sqrt(const Parts& z) { return divide(as_parts(filled_like(z.re, 0.5)), sqrt(z)); }

template <Parts (*slope)(const Parts&), bool of_imag>
constexpr Rule analytic_rule(const pointwise::Kernel& kernel) {
  return {kernel, Kind::other, analytic_adjoint<slope, of_imag, false>,
          analytic_adjoint<slope, of_imag, true>};
}

constexpr Rule log_modulus_rule = analytic_rule<inverse_of, false>(pointwise::log_modulus);
constexpr Rule log1p_modulus_rule = analytic_rule<slope_of_log1p, false>(pointwise::log1p_modulus);
constexpr Rule sqrt_real_rule = analytic_rule<slope_of_sqrt, false>(pointwise::sqrt_real);
constexpr Rule sqrt_imag_rule = analytic_rule<slope_of_sqrt, true>(pointwise::sqrt_imag);

constexpr Rule divisor_scale_rule{pointwise::divisor_scale, Kind::other, nullptr, nullptr};
/// It has no derivative, and is 0 only where z is.
Term bound_on(const Parts& z) { return apply(divisor_scale_rule, {z.re, z.im}); }

template <bool in_imag>
Term adjoint_of_angle(const Primals& s) {
  const Parts z{s.a, s.b};
  return through_slope(keep_if(s.g, bound_on(z)), inverse_of(z), true, in_imag);
}
constexpr Rule phase_rule{pointwise::angle, Kind::other, adjoint_of_angle<false>,
                          adjoint_of_angle<true>};

Term times_sinh(const Term& factor, const Term& y);
Term times_cosh(const Term& factor, const Term& y);
constexpr Rule times_sinh_rule{
    pointwise::times_sinh, Kind::adjoint, [](const Primals& s) { return times_sinh(s.g, s.b); },
    [](const Primals& s) { return times_cosh(times_if_both(s.g, s.a), s.b); }};
constexpr Rule times_cosh_rule{
    pointwise::times_cosh, Kind::adjoint, [](const Primals& s) { return times_cosh(s.g, s.b); },
    [](const Primals& s) { return times_sinh(times_if_both(s.g, s.a), s.b); }};
Term times_sinh(const Term& factor, const Term& y) { return apply(times_sinh_rule, {factor, y}); }
Term times_cosh(const Term& factor, const Term& y) { return apply(times_cosh_rule, {factor, y}); }

/// log z, but 0 where both z and `other` are.
Parts log_unless_both_zero(const Parts& z, const Parts& other) {
  const Term one = filled_like(z.re, 1);
  return log({add(z.re, keep_unless(keep_unless(one, bound_on(z)), bound_on(other))), z.im});
}

/// By repeated squaring, for an exponent that is not negative.
Parts whole_power(const Parts& z, int exponent) {
  if (exponent <= 1) return exponent == 0 ? one_like(z) : z;
  const Parts even = square(whole_power(z, exponent / 2));
  return exponent % 2 == 0 ? even : product_of(even, z, multiply);
}

/// One part of a^b. The inputs are its value, and the parts of a and b. The chain rule through
/// exp(b log a) would lose the derivatives at a = 0.
struct PowerPart final : Identity {
  explicit PowerPart(bool imaginary) : Identity(Code::surrogate), is_imag(imaginary) {}
  bool has_derivative(std::size_t input) const override { return input > 0; }
  Attributes attributes() const override { return {is_imag}; }

  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Support at = densified_support(g);
    const auto operand = [&](std::size_t k) {
      const Term& x = self->inputs[k];
      return at ? values_at({x, {}}, at) : x;
    };
    const Parts a{operand(1), operand(2)};
    const Parts b{operand(3), operand(4)};
    const Parts slope =
        input <= 2
            ? product_of(b, pow(a, {subtract(b.re, filled_like(b.re, 1)), b.im}), unless_zero)
            : product_of(log_unless_both_zero(a, a), pow(a, b), times_if_both);
    const Term own = through_slope(at ? g->inputs[0] : g, slope, is_imag, input % 2 == 0);
    return at ? densify(at, own) : own;
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override { reach.same(); }

  bool is_imag;
};

}  // namespace

Parts as_parts(const Term& real) { return {real, filled_like(real, 0)}; }

Term abs(const Parts& z) { return hypot(z.re, z.im); }
Term angle(const Parts& z) { return apply(phase_rule, {z.re, z.im}); }

// a conj(b) / |b|^2, after an exact scaling of both that brings |b| near 1. If b is 0, that leaves
// each part of a over 0.
Parts divide(const Parts& a, const Parts& b) {
  const Term size = bound_on(b);
  const Term c = fraction(b.re, size);
  const Term d = keep_if(fraction(b.im, size), size);
  const Term x = divide(a.re, size);
  const Term y = constant_value(a.im) == 0.0 ? a.im : divide(a.im, size);
  const Term squares = add(square(c), square(d));
  return {divide(add(times(c, x), unless_zero(d, y)), squares),
          divide(subtract(unless_zero(c, y), times(d, x)), squares)};
}

Parts square(const Parts& z) {
  return {multiply(subtract(z.re, z.im), add(z.re, z.im)), scale(multiply(z.re, z.im), 2)};
}

Parts sqrt(const Parts& z) {
  return {apply(sqrt_real_rule, {z.re, z.im}), apply(sqrt_imag_rule, {z.re, z.im})};
}

Parts rsqrt(const Parts& z) { return inverse_of(sqrt(z)); }

// e^x may overflow where its product with a sine does not.
Parts exp(const Parts& z) {
  const Term root = exp(scale(z.re, 0.5));
  return {multiply(multiply(cos(z.im), root), root), times(times(sin(z.im), root), root)};
}

// Near x = 0, e^x cos y - 1 = expm1(x) cos y - 2 sin(y / 2)^2.
Parts expm1(const Parts& z) {
  const Term one = filled_like(z.re, 1);
  const Parts power = exp(z);
  const Term is_near = greater(one, abs(z.re));
  const Term near =
      subtract(multiply(expm1(z.re), cos(z.im)), scale(square(sin(scale(z.im, 0.5))), 2));
  return {add(keep_if(near, is_near), keep_unless(subtract(power.re, one), is_near)), power.im};
}

Parts log(const Parts& z) { return {apply(log_modulus_rule, {z.re, z.im}), angle(z)}; }

Parts log1p(const Parts& z) {
  return {apply(log1p_modulus_rule, {z.re, z.im}), angle({add(z.re, filled_like(z.re, 1)), z.im})};
}

// The angle is finite unless b is NaN, which the result must then be too.
Parts xlogy(const Parts& a, const Parts& b) {
  const Parts logarithm = log_unless_both_zero(b, a);
  return {subtract(times(a.re, logarithm.re), multiply(a.im, logarithm.im)),
          add(times(a.im, logarithm.re), multiply(a.re, logarithm.im))};
}

Parts pow(const Parts& a, const Parts& b) {
  constexpr double most_by_squaring = 100;
  if (const auto n = constant_value(b.re); n && constant_value(b.im) == 0.0) {
    if (std::abs(*n) == 0.5) return *n > 0 ? sqrt(a) : rsqrt(a);
    if (*n == std::round(*n) && std::abs(*n) <= most_by_squaring)
      return whole_power(*n < 0 ? inverse_of(a) : a, static_cast<int>(std::abs(*n)));
  }
  // 0^b is 0 if Re b > 0, whatever its angle.
  const Parts exponent = product_of(b, log(a), times);
  const Term vanishes = keep_unless(greater(b.re, filled_like(b.re, 0)), bound_on(a));
  Parts y = exp({exponent.re, keep_unless(exponent.im, vanishes)});
  if (constant_value(y.re) && constant_value(y.im)) return y;
  const auto with_slopes = [&](const Term& value, bool is_imag) {
    return make_term<PowerPart>({value, a.re, a.im, b.re, b.im}, value->rows, value->cols, is_imag);
  };
  return {with_slopes(y.re, false), with_slopes(y.im, true)};
}

Parts sin(const Parts& z) { return {times_cosh(sin(z.re), z.im), times_sinh(cos(z.re), z.im)}; }

Parts cos(const Parts& z) {
  return {times_cosh(cos(z.re), z.im), times_sinh(scale(sin(z.re), -1), z.im)};
}

// (sinh x cosh x + i sin y cos y) / (sinh(x)^2 + cos(y)^2), with both over cosh(x)^2.
Parts tanh(const Parts& z) {
  const Term t = tanh(z.re);
  const Term c = cos(z.im);
  const Term damped = multiply(tanh_slope(z.re), c);
  const Term below = add(square(t), multiply(damped, c));
  return {divide(t, below), divide(multiply(damped, sin(z.im)), below)};
}

// p / (p + q e^(-i y)), with p = sigmoid(x) and q = 1 - p. By half angles nothing cancels at a
// pole.
Parts sigmoid(const Parts& z) {
  const Term p = sigmoid(z.re);
  const Term t = tanh(scale(z.re, 0.5));
  const Term half_angle = scale(z.im, 0.5);
  const Term c = cos(half_angle);
  const Term weight = scale(multiply(sigmoid(scale(z.re, -1)), c), 2);
  const Term across = multiply(weight, c);
  const Term factor = divide(p, add(square(t), scale(multiply(p, across), 2)));
  return {multiply(factor, add(t, across)), multiply(factor, multiply(weight, sin(half_angle)))};
}

}  // namespace spadix::detail::term
