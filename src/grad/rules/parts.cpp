#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/sparse_products.hpp>
#include <spadix/ops/products/complex_parts.hpp>

namespace spadix::detail {
namespace {

/// Only results are made of it.
struct Interleave final : ConstantOp {
  const char* name() const override { return "make_complex"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if constexpr (has_complex) blend_parts(ctx, 1, {in[0], in[1]}, 0, out);
  }
};

bool have_one_pattern(const Value& a, const Value& b) {
  if (!(a.support == b.support) || !a.product != !b.product) return false;
  if (!a.product) return a.term->rows == b.term->rows && a.term->cols == b.term->cols;
  const ProductPattern& p = *a.product;
  const ProductPattern& q = *b.product;
  return p.a == q.a && p.b == q.b && p.transposed == q.transposed && p.is_product == q.is_product;
}

Values parts_of(Values all, int index) {
  for (Value& x : all) x = part(x, index);
  return all;
}

Value lower_bilinear(const Setting& setting, const Formula& formula, const Value& a,
                     const Value& b) {
  const auto product = [&](int i, int k) {
    return formula.lower(setting, {part(a, i), part(b, k)});
  };
  const auto joined = [&](const Value& x, const Value& y) {
    return from_parts(setting, formula.shape, x, y);
  };
  const Value first = product(0, 0);
  if (!a.imag || !b.imag) return joined(first, a.imag ? product(1, 0) : product(0, 1));
  const auto combined = [&](const Value& x, const Value& y, auto arithmetic) {
    const Value both = joined(x, y);
    return Value{arithmetic(both.term, both.imag), both.support, nullptr, both.product};
  };
  const Value second = product(1, 1);
  const Value third = product(0, 1);
  const Value fourth = product(1, 0);
  const Value re = combined(first, second, term::subtract);
  return joined(re, combined(third, fourth, term::add));
}

/// An op on the parts alone. A matrix in the caller's order of entries stays one.
Expr on_parts(const char* op, const Expr& x, bool is_complex, Value (*lower)(const Value&)) {
  const Expr values = variable_of(x);
  const auto formula = make_formula(
      op, shape_of(values), {values},
      [lower](const Setting&, const Values& in) { return lower(in[0]); }, Linearity::own, 0b1);
  formula->is_complex = is_complex;
  return from_variable(formula_of(x)->given, expr_of(formula));
}

void check_build(const char* op) {
  if (!has_complex)
    fail(op, "this spadix has no complex numbers: build it with -DSPADIX_ENABLE_COMPLEX=ON");
}

}  // namespace

Value part(const Value& x, int index) {
  if (!x.term) return x;  // a bundle, or the answer to what a formula asks
  const Term own = index == 0 ? x.term : x.imag ? x.imag : term::filled_like(x.term, 0);
  return {own, x.support, nullptr, x.product};
}

Value from_parts(const Setting& setting, const Shape& shape, const Value& re, const Value& im) {
  if (have_one_pattern(re, im)) return {re.term, re.support, nullptr, re.product, im.term};
  const Values both{with_pattern(re), with_pattern(im)};
  const auto is_dense = [](const Value& x) {
    return !x.support && term::constant_value(unrepeated(x.term)) != 0.0;
  };
  Support support;
  for (const Value& x : both) {
    if (!x.support || is_dense(both[0]) || is_dense(both[1])) continue;
    const Support own = stretched(setting, "make_complex", x, shape.rows, shape.cols).support;
    support = support ? united(setting.ctx, support, own) : own;
  }
  const auto placed = [&](const Value& x) {
    return support ? values_at(x, support) : term::broadcast(dense_term(x), shape.rows, shape.cols);
  };
  const Term first = placed(both[0]);
  return {first, support, nullptr, nullptr, placed(both[1])};
}

Value lower_by_parts(const Setting& setting, const Formula& formula, const Values& inputs) {
  if (!formula.is_complex || formula.linearity == Linearity::own)
    return formula.lower(setting, inputs);
  if (formula.linearity == Linearity::bilinear)
    return lower_bilinear(setting, formula, inputs[0], inputs[1]);
  const Value re = formula.lower(setting, parts_of(inputs, 0));
  return from_parts(setting, formula.shape, re, formula.lower(setting, parts_of(inputs, 1)));
}

Term interleaved(const Value& x) {
  if (!x.imag) return x.term;
  return make_typed_term<Interleave>({x.term, x.imag}, complex_type(x.term->scalar), x.term->rows,
                                     x.term->cols);
}

bool is_interleaved(const Term& x) {
  return is_complex(x->scalar) && op_as<Interleave>(x) != nullptr;
}

Expr as_complex(const Expr& x) {
  if (is_complex(x)) return x;
  return on_parts("make_complex", x, true, [](const Value& re) {
    return Value{re.term, re.support, nullptr, re.product, part(re, 1).term};
  });
}

Expr by_parts(const Expr& x, const std::function<Expr(const Expr&)>& function) {
  if (!is_complex(x)) return function(x);
  const Expr re = function(real_expr(x));
  return complex_expr(re, function(imag_expr(x)));
}

Expr complex_expr(const Expr& re, const Expr& im) {
  const char* op = "make_complex";
  check_build(op);
  if (is_complex(re) || is_complex(im))
    fail(op, "a part is complex, but both must be real: take real() or imag() of it first");
  const Shape shape = broadcast_shape(op, {re, im});
  const auto lower = [shape](const Setting& setting, const Values& in) {
    return from_parts(setting, shape, in[0], in[1]);
  };
  const auto formula = make_formula(op, shape, {re, im}, lower, Linearity::own, 0b11);
  formula->is_complex = true;
  return expr_of(formula);
}

Expr real_expr(const Expr& x) {
  return !is_complex(x) ? x : on_parts("real", x, false, [](const Value& z) { return part(z, 0); });
}

Expr imag_expr(const Expr& x) {
  return on_parts("imag", x, false, [](const Value& z) { return part(z, 1); });
}

Expr conj_expr(const Expr& x) {
  if (!is_complex(x)) return x;
  return on_parts("conj", x, true, [](const Value& z) {
    return Value{z.term, z.support, nullptr, z.product, term::scale(z.imag, -1)};
  });
}

}  // namespace spadix::detail
