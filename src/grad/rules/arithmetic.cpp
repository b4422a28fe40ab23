// The rules of the element-by-element ops that have two operands.
#include <cmath>
#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/moduli.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/sparse_products.hpp>

namespace spadix::detail::term {
namespace {

Term passed(const Primals& s) { return s.g; }
Term times_a(const Primals& s) { return times(s.g, s.a); }
Term times_b(const Primals& s) { return times(s.g, s.b); }
Term over_b(const Primals& s) { return over(s.g, s.b); }
Term both_a(const Primals& s) { return times_if_both(s.g, s.a); }
Term both_b(const Primals& s) { return times_if_both(s.g, s.b); }
Term of_divisor(const Primals& s) { return over(times_if_both(scale(s.g, -1), s.y), s.b); }

constexpr Rule add_rule{pointwise::add, Kind::additive, passed, passed};
constexpr Rule subtract_rule{pointwise::subtract, Kind::additive, passed,
                             [](const Primals& s) { return scale(s.g, -1); }};
constexpr Rule multiply_rule{pointwise::multiply, Kind::product, times_b, times_a};
constexpr Rule divide_rule{pointwise::divide, Kind::quotient, over_b, of_divisor};
constexpr Rule times_rule{pointwise::times, Kind::adjoint, times_b, both_a};
constexpr Rule both_rule{pointwise::times_if_both, Kind::adjoint, both_b, both_a};
constexpr Rule over_rule{pointwise::over, Kind::adjoint, over_b, of_divisor};

constexpr Rule fraction_rule{pointwise::fraction, Kind::other, over_b, of_divisor};
constexpr Rule hypot_rule{
    pointwise::hypot, Kind::other,
    [](const Primals& s) { return times(keep_if(s.g, s.y), fraction(s.a, s.y)); },
    [](const Primals& s) { return times(keep_if(s.g, s.y), fraction(s.b, s.y)); }};

constexpr Rule pow_base{pointwise::pow_base, Kind::other, passed, nullptr};
// The slopes have kernels of their own, which hold to the ends of the range.
constexpr Rule pow_slope{pointwise::pow_slope, Kind::other, nullptr, nullptr};
constexpr Rule pow_growth{pointwise::pow_growth, Kind::other, nullptr, nullptr};
constexpr Rule pow_rule{
    pointwise::pow, Kind::other,
    [](const Primals& s) {
      const Term model = times(s.b, apply(s.rule, {s.a, subtract(s.b, filled_like(s.b, 1))}));
      return times(s.g, surrogate(apply(pow_slope, {s.a, s.b}), model));
    },
    [](const Primals& s) {
      const Term model = times(s.y, log(apply(pow_base, {s.a, s.b})));
      return times(s.g, surrogate(apply(pow_growth, {s.a, s.b}), model));
    }};

constexpr Rule xlogy_base{pointwise::xlogy_base, Kind::other, passed, nullptr};
constexpr Rule xlogy_rule{pointwise::xlogy, Kind::quotient,
                          [](const Primals& s) {
                            return times(s.g, log(apply(xlogy_base, {s.b, s.a})));
                          },
                          [](const Primals& s) {
                            return times(s.g, over(s.a, apply(xlogy_base, {s.b, s.a})));
                          }};

constexpr Rule maximum_slope{pointwise::maximum_slope, Kind::other, nullptr, nullptr};
Term if_a_is_larger(const Primals& s) { return times(s.g, apply(maximum_slope, {s.a, s.b})); }
Term if_b_is_larger(const Primals& s) { return times(s.g, apply(maximum_slope, {s.b, s.a})); }
constexpr Rule maximum_rule{pointwise::maximum, Kind::other, if_a_is_larger, if_b_is_larger};
constexpr Rule minimum_rule{pointwise::minimum, Kind::other, if_b_is_larger, if_a_is_larger};

constexpr Rule leaky_relu_slope{pointwise::leaky_relu_slope, Kind::other, nullptr, nullptr};
constexpr Rule leaky_relu_rule{pointwise::leaky_relu, Kind::other,
                               [](const Primals& s) {
                                 return times(s.g, apply(leaky_relu_slope, {s.a, s.b}));
                               },
                               nullptr};

constexpr Rule elu_slope{pointwise::elu_slope, Kind::other,
                         [](const Primals& s) {
                           return times(keep_unless(s.g, greater(s.a, filled_like(s.a, 0))), s.y);
                         },
                         nullptr};
constexpr Rule elu_rule{pointwise::elu, Kind::other,
                        [](const Primals& s) {
                          return times(s.g, apply(elu_slope, {s.a, s.b}));
                        },
                        nullptr};

constexpr Rule greater_rule{pointwise::greater, Kind::other, nullptr, nullptr};
constexpr Rule greater_equal_rule{pointwise::greater_equal, Kind::other, nullptr, nullptr};

// The halves of clamp. A tie goes to the operand, and not to the bound b.
constexpr Rule at_least_rule{pointwise::maximum, Kind::other,
                             [](const Primals& s) {
                               return keep_if(s.g, apply(greater_equal_rule, {s.a, s.b}));
                             },
                             [](const Primals& s) { return keep_if(s.g, greater(s.b, s.a)); }};
constexpr Rule at_most_rule{pointwise::minimum, Kind::other,
                            [](const Primals& s) {
                              return keep_if(s.g, apply(greater_equal_rule, {s.b, s.a}));
                            },
                            [](const Primals& s) { return keep_if(s.g, greater(s.a, s.b)); }};

constexpr Rule keep_if_rule{pointwise::keep_if, Kind::mask,
                            [](const Primals& s) { return keep_if(s.g, s.b); }, nullptr};
constexpr Rule keep_unless_rule{pointwise::keep_unless, Kind::adjoint,
                                [](const Primals& s) {
                                  return apply(s.rule, {s.g, s.b});
                                },
                                nullptr};

}  // namespace

bool is_left_identity(const Rule& rule, double number) {
  return number == 0 ? &rule == &add_rule
                     : number == 1 &&
                           (&rule == &multiply_rule || &rule == &times_rule || &rule == &both_rule);
}

bool is_right_identity(const Rule& rule, double number) {
  return is_left_identity(rule, number) ||
         (number == 0 ? &rule == &subtract_rule
                      : number == 1 &&
                            (&rule == &divide_rule || &rule == &over_rule || &rule == &pow_rule));
}

Term add(const Term& a, const Term& b) { return apply(add_rule, {a, b}); }
Term subtract(const Term& a, const Term& b) { return apply(subtract_rule, {a, b}); }
Term divide(const Term& a, const Term& b) { return apply(divide_rule, {a, b}); }
Term maximum(const Term& a, const Term& b) { return apply(maximum_rule, {a, b}); }
Term keep_if(const Term& a, const Term& condition) { return apply(keep_if_rule, {a, condition}); }
Term keep_unless(const Term& a, const Term& condition) {
  return apply(keep_unless_rule, {a, condition});
}
Term greater(const Term& a, const Term& b) { return apply(greater_rule, {a, b}); }
Term hypot(const Term& a, const Term& b) { return apply(hypot_rule, {a, b}); }
Term fraction(const Term& a, const Term& bound) { return apply(fraction_rule, {a, bound}); }
Term over(const Term& g, const Term& d) { return apply(over_rule, {g, d}); }
Term multiply(const Term& a, const Term& b) { return apply(multiply_rule, {a, b}); }

Term times(const Term& g, const Term& d) {
  if (constant_value(g) == 0.0) return g;
  return constant_value(g) ? multiply(g, d) : apply(times_rule, {g, d});
}

Term times_if_both(const Term& a, const Term& b) {
  if (constant_value(a)) return times(a, b);
  return constant_value(b) ? times(b, a) : apply(both_rule, {a, b});
}

Term scale(const Term& a, double factor) { return multiply(a, filled_like(a, factor)); }

Term filled_like(const Term& like, double value) {
  return constant(value, like->scalar, like->rows, like->cols);
}

}  // namespace spadix::detail::term

namespace spadix {

using namespace detail;

namespace {

Expr product_as_written(const Expr& a, const Expr& b) {
  const Shape shape = broadcast_shape("multiply", {a, b});
  const auto lower = [shape](const Setting& setting, const Values& in) {
    // A masked product has the mask's pattern, and not the intersection.
    for (const std::size_t k : {0, 1}) {
      const Value& mask = in[1 - k];
      if (is_sparse_product(in[k]) && !is_sparse_product(mask) && (mask.support || mask.product) &&
          mask.rows() == shape.rows && mask.cols() == shape.cols) {
        const Value known = with_pattern(mask);
        return Value{term::times(values_at(in[k], known.support), known.term), known.support};
      }
    }
    return pointwise_value(setting, term::multiply_rule, shape, in);
  };
  const auto formula = make_formula("multiply", shape, {a, b}, lower, Linearity::bilinear, 0b11);
  formula->rule = &term::multiply_rule;
  formula->modulus = scaled_modulus(a, b, product_as_written, false);
  return expr_of(formula);
}

/// For a square or a cube: the pattern is that of pow, but the values take no call of it.
Formula::Lower by_multiplying(Formula::Lower as_power, bool is_cube) {
  return [lower = std::move(as_power), is_cube](const Setting& setting, const Values& in) {
    Value y = lower(setting, in);
    const Term power = term::unbroadcast(y.term);
    if (!power->is(Code::pointwise)) return y;  // a constant
    const Term& base = power->inputs[0];
    const Term squared = term::square(base);
    y.term = term::broadcast(is_cube ? term::multiply(squared, base) : squared, y.term->rows,
                             y.term->cols);
    return y;
  };
}

}  // namespace

Expr detail::xlogy_expr(const Expr& a, const Expr& b) {
  return pointwise_expr(term::xlogy_rule, {a, b});
}

Expr detail::elu_expr(const Expr& a, double alpha) {
  return pointwise_expr(term::elu_rule, {a, alpha});
}

Expr detail::clamp_expr(const Expr& a, const Expr& low, const Expr& high) {
  broadcast_shape("clamp", {a, low, high});
  common_type("clamp", {a, low, high});
  check_real("clamp", {a, low, high});
  const std::optional<double> least = formula_of(low)->literal;
  const std::optional<double> most = formula_of(high)->literal;
  if (least && most && *least > *most)
    fail("clamp", "the bounds are ", *least, " and ", *most, ", but the lower must come first");
  return pointwise_expr(term::at_most_rule, {pointwise_expr(term::at_least_rule, {a, low}), high});
}

Expr operator+(const Expr& a, const Expr& b) { return pointwise_expr(term::add_rule, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return pointwise_expr(term::subtract_rule, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return smoothed(product_as_written(a, b), a, b); }
Expr operator/(const Expr& a, const Expr& b) {
  const auto formula = pointwise_formula(term::divide_rule, {a, b});
  formula->modulus = scaled_modulus(a, b, operator/, true);
  return expr_of(formula);
}
Expr operator-(const Expr& a) { return a * -1.0; }
Expr operator>(const Expr& a, const Expr& b) {
  check_real("operator< or >", {a, b});
  return pointwise_expr(term::greater_rule, {a, b});
}
Expr operator>=(const Expr& a, const Expr& b) {
  check_real("operator<= or >=", {a, b});
  return pointwise_expr(term::greater_equal_rule, {a, b});
}

Expr pow(const Expr& a, const Expr& b) {
  const auto formula = pointwise_formula(term::pow_rule, {a, b});
  const double power = formula_of(b)->literal.value_or(0);
  if ((power == 2 || power == 3) && !formula->is_complex)
    formula->lower = by_multiplying(std::move(formula->lower), power == 3);
  Expr as_written = expr_of(formula);
  return power > 0 && std::fmod(power, 2) == 0 ? smoothed(as_written, a, a, power / 2) : as_written;
}
Expr maximum(const Expr& a, const Expr& b) { return pointwise_expr(term::maximum_rule, {a, b}); }
Expr minimum(const Expr& a, const Expr& b) { return pointwise_expr(term::minimum_rule, {a, b}); }
Expr leaky_relu(const Expr& a, double slope) {
  return pointwise_expr(term::leaky_relu_rule, {a, slope});
}

// The sum of two masked halves, each as sparse as it can be.
Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  const Shape shape = broadcast_shape("where", {condition, a, b});
  check_real("where", {condition});
  if (is_complex(a) || is_complex(b)) {
    const Expr re = where(condition, real_expr(a), real_expr(b));
    return complex_expr(re, where(condition, imag_expr(a), imag_expr(b)));
  }
  return make_expr("where", shape, {condition, a, b}, [=](const Setting& s, const Values& in) {
    const auto is_zero = [](const Value& x) { return term::constant_value(x.term) == 0.0; };
    const auto first = [&] {
      return pointwise_value(s, term::keep_if_rule, shape, {in[1], in[0]});
    };
    const auto second = [&] {
      return pointwise_value(s, term::keep_unless_rule, shape, {in[2], in[0]});
    };
    if (!in[2].support && is_zero(in[2])) return first();
    if (!in[1].support && is_zero(in[1])) return second();
    return pointwise_value(s, term::add_rule, shape, {first(), second()});
  });
}

}  // namespace spadix
