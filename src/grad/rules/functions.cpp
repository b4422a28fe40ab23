// The rules of the element-by-element ops that have one operand. Most have an adjoint kernel of
// their own, a times a slope at b, whose rule then gives the second derivative.
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/moduli.hpp>
#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail::term {
namespace {

/// An adjoint kernel is linear in the cotangent, and so its own adjoint.
Term again(const Primals& s) { return apply(s.rule, {s.g, s.b}); }

template <const Rule& adjoint>
Term at_operand(const Primals& s) {
  return apply(adjoint, {s.g, s.a});
}

template <const Rule& adjoint>
Term at_result(const Primals& s) {
  return apply(adjoint, {s.g, s.y});
}

/// At an adjoint kernel: what the derivative of its slope is multiplied by.
Term both(const Primals& s) { return times_if_both(s.g, s.a); }

constexpr Rule exp_rule{pointwise::exp, Kind::other,
                        [](const Primals& s) { return times(s.g, s.y); }, nullptr};
constexpr Rule log_rule{pointwise::log, Kind::other,
                        [](const Primals& s) { return over(s.g, s.a); }, nullptr};

constexpr Rule log1p_adjoint{
    pointwise::log1p_adjoint, Kind::adjoint, again, [](const Primals& s) {
      return apply(log1p_adjoint, {times_if_both(scale(s.g, -1), s.y), s.b});
    }};
constexpr Rule log1p_rule{pointwise::log1p, Kind::other, at_operand<log1p_adjoint>, nullptr};

constexpr Rule square_adjoint{pointwise::square_adjoint, Kind::adjoint, again,
                              [](const Primals& s) { return scale(both(s), 2); }};

constexpr Rule square_rule{pointwise::square, Kind::other, at_operand<square_adjoint>, nullptr};

constexpr Rule modulus_square_rule{
    pointwise::square, Kind::other,
    [](const Primals& s) { return times_if_both(scale(s.g, 2), s.a); }, nullptr};

constexpr Rule sqrt_adjoint{pointwise::sqrt_adjoint, Kind::adjoint, again, [](const Primals& s) {
                              return over(times_if_both(scale(s.g, -1), s.y), s.b);
                            }};
constexpr Rule sqrt_rule{pointwise::sqrt, Kind::other, at_result<sqrt_adjoint>, nullptr};

constexpr Rule rsqrt_adjoint{pointwise::rsqrt_adjoint, Kind::adjoint, again, [](const Primals& s) {
                               return times(both(s), scale(apply(square_rule, {s.b}), -1.5));
                             }};
constexpr Rule rsqrt_rule{pointwise::rsqrt, Kind::other, at_result<rsqrt_adjoint>, nullptr};

Term sin_curvature(const Primals& s);
constexpr Rule sin_adjoint{pointwise::sin_adjoint, Kind::adjoint, again, sin_curvature};
constexpr Rule cos_adjoint{pointwise::cos_adjoint, Kind::adjoint, again, [](const Primals& s) {
                             return apply(sin_adjoint, {scale(both(s), -1), s.b});
                           }};
Term sin_curvature(const Primals& s) { return apply(cos_adjoint, {both(s), s.b}); }
constexpr Rule sin_rule{pointwise::sin, Kind::other, at_operand<sin_adjoint>, nullptr};
constexpr Rule cos_rule{pointwise::cos, Kind::other, at_operand<cos_adjoint>, nullptr};

// The curvature is the slope times -2 tanh(x) for tanh, and times tanh(-x / 2) for sigmoid.
Term tanh_curvature(const Primals& s);
constexpr Rule tanh_adjoint{pointwise::tanh_adjoint, Kind::adjoint, again, tanh_curvature};
constexpr Rule tanh_rule{pointwise::tanh, Kind::other, at_operand<tanh_adjoint>, nullptr};
Term tanh_curvature(const Primals& s) {
  return times(apply(s.rule, {both(s), s.b}), scale(apply(tanh_rule, {s.b}), -2));
}

constexpr Rule sigmoid_adjoint{
    pointwise::sigmoid_adjoint, Kind::adjoint, again, [](const Primals& s) {
      return times(apply(s.rule, {both(s), s.b}), apply(tanh_rule, {scale(s.b, -0.5)}));
    }};
constexpr Rule sigmoid_rule{pointwise::sigmoid, Kind::other, at_operand<sigmoid_adjoint>, nullptr};

constexpr Rule softplus_adjoint{pointwise::softplus_adjoint, Kind::adjoint, again,
                                [](const Primals& s) {
                                  return apply(sigmoid_adjoint, {both(s), s.b});
                                }};
constexpr Rule softplus_rule{pointwise::softplus, Kind::other, at_operand<softplus_adjoint>,
                             nullptr};

constexpr Rule expm1_rule{pointwise::expm1, Kind::other,
                          [](const Primals& s) { return times(s.g, exp(s.a)); }, nullptr};

// These curvatures are kernels, which hold in the tails. erf3 = -2 (erf1 + x erf2), where the digit
// is the order of a derivative, and gelu3 = -x (gelu2 + erf1(x / sqrt(2)) / sqrt(2)).
Term erf_third(const Primals& s);
constexpr Rule erf_curvature{pointwise::erf_curvature, Kind::other, erf_third, nullptr};
constexpr Rule erf_adjoint{pointwise::erf_adjoint, Kind::adjoint, again, [](const Primals& s) {
                             return times(both(s), apply(erf_curvature, {s.b}));
                           }};
constexpr Rule erf_rule{pointwise::erf, Kind::other, at_operand<erf_adjoint>, nullptr};
Term erf_third(const Primals& s) {
  const Term g = scale(s.g, -2);
  return add(apply(erf_adjoint, {g, s.a}), times(g, times(s.y, s.a)));
}

constexpr Rule gelu_curvature{pointwise::gelu_curvature, Kind::other,
                              [](const Primals& s) {
                                const Term root = filled_like(s.a, 0.70710678118654752440);
                                const Term bell = apply(erf_adjoint, {root, multiply(s.a, root)});
                                return times(scale(s.g, -1), times(add(s.y, bell), s.a));
                              },
                              nullptr};
constexpr Rule gelu_adjoint{pointwise::gelu_adjoint, Kind::adjoint, again, [](const Primals& s) {
                              return times(both(s), apply(gelu_curvature, {s.b}));
                            }};
constexpr Rule gelu_rule{pointwise::gelu, Kind::other, at_operand<gelu_adjoint>, nullptr};

constexpr Rule abs_adjoint{pointwise::abs_adjoint, Kind::adjoint, again, nullptr};
constexpr Rule abs_rule{pointwise::abs, Kind::other, at_operand<abs_adjoint>, nullptr};

constexpr Rule relu_adjoint{pointwise::relu_adjoint, Kind::adjoint, again, nullptr};
constexpr Rule relu_rule{pointwise::relu, Kind::other, at_result<relu_adjoint>, nullptr};

// That of a real number, as a point with b = 0.
constexpr Rule angle_rule{pointwise::angle, Kind::other, nullptr, nullptr};

constexpr Rule binade_rule{pointwise::binade, Kind::other, nullptr, nullptr};

}  // namespace

Term exp(const Term& a) { return apply(exp_rule, {a}); }
Term expm1(const Term& a) { return apply(expm1_rule, {a}); }
Term log(const Term& a) { return apply(log_rule, {a}); }
Term log1p(const Term& a) { return apply(log1p_rule, {a}); }
Term abs(const Term& a) { return apply(abs_rule, {a}); }
Term square(const Term& a) { return apply(square_rule, {a}); }
Term sqrt(const Term& a) { return apply(sqrt_rule, {a}); }
Term sin(const Term& a) { return apply(sin_rule, {a}); }
Term cos(const Term& a) { return apply(cos_rule, {a}); }
Term tanh(const Term& a) { return apply(tanh_rule, {a}); }
Term tanh_slope(const Term& a) { return apply(tanh_adjoint, {filled_like(a, 1), a}); }
Term sigmoid(const Term& a) { return apply(sigmoid_rule, {a}); }
Term softplus(const Term& a) { return apply(softplus_rule, {a}); }
Term binade(const Term& a) { return apply(binade_rule, {a}); }

}  // namespace spadix::detail::term

namespace spadix {

using namespace detail;

Expr detail::square_of_modulus(const Expr& x) {
  if (is_complex(x)) return square_of_modulus(real_expr(x)) + square_of_modulus(imag_expr(x));
  return smoothed(pointwise_expr(term::modulus_square_rule, {x}), x, x);
}

Expr detail::expm1_expr(const Expr& a) { return pointwise_expr(term::expm1_rule, {a}); }
Expr detail::erf_expr(const Expr& a) { return pointwise_expr(term::erf_rule, {a}); }
Expr detail::gelu_expr(const Expr& a) { return pointwise_expr(term::gelu_rule, {a}); }
Expr detail::log_sigmoid_expr(const Expr& a) {
  check_real("log_sigmoid", {a});
  return -softplus(-a);
}
Expr detail::angle_expr(const Expr& z) {
  return pointwise_expr(term::angle_rule, is_complex(z) ? Exprs{z} : Exprs{z, 0.0});
}

Expr exp(const Expr& a) { return pointwise_expr(term::exp_rule, {a}); }
Expr log(const Expr& a) { return pointwise_expr(term::log_rule, {a}); }
Expr log1p(const Expr& a) { return pointwise_expr(term::log1p_rule, {a}); }
Expr square(const Expr& a) { return smoothed(pointwise_expr(term::square_rule, {a}), a, a); }
Expr sqrt(const Expr& a) { return pointwise_expr(term::sqrt_rule, {a}); }
Expr rsqrt(const Expr& a) { return pointwise_expr(term::rsqrt_rule, {a}); }
Expr sin(const Expr& a) { return pointwise_expr(term::sin_rule, {a}); }
Expr cos(const Expr& a) { return pointwise_expr(term::cos_rule, {a}); }
Expr tanh(const Expr& a) { return pointwise_expr(term::tanh_rule, {a}); }
Expr sigmoid(const Expr& a) { return pointwise_expr(term::sigmoid_rule, {a}); }
Expr softplus(const Expr& a) { return pointwise_expr(term::softplus_rule, {a}); }
Expr abs(const Expr& a) {
  return as_modulus(pointwise_expr(term::abs_rule, {a}), a, "abs", square_of_modulus);
}
Expr relu(const Expr& a) { return pointwise_expr(term::relu_rule, {a}); }

}  // namespace spadix
