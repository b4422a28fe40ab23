#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/formats/structure_algebra.hpp>
#include <spadix/grad/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/ops/pointwise.hpp>

namespace spadix::detail {
namespace term {
namespace {

/// What an adjoint has to work with: y = f(a, b), and the cotangent g of y.
struct Site {
  Term g;
  Term a;
  Term b;
  Term y;
};

/// Where the result must be zero, which decides its support and how sums pass through it.
enum class Zeros {
  nowhere,
  where_all_are,   // and the op is linear, if it has two operands
  where_any_is,    // it is linear in each operand
  where_first_is,  // it is linear in the first operand
};

struct Rule {
  const char* name;
  pointwise::Kernel* kernel;
  Zeros zeros;
  Term (*da)(const Site&);
  Term (*db)(const Site&);
};

Term apply(const Rule& rule, Terms inputs);
Term divide(const Term& a, const Term& b);

constexpr Rule add_rule{"add", pointwise::add, Zeros::where_all_are,
                        [](const Site& s) { return s.g; }, [](const Site& s) { return s.g; }};
constexpr Rule subtract_rule{"subtract", pointwise::subtract, Zeros::where_all_are,
                             [](const Site& s) { return s.g; },
                             [](const Site& s) { return scale(s.g, -1); }};
constexpr Rule multiply_rule{"multiply", pointwise::multiply, Zeros::where_any_is,
                             [](const Site& s) { return multiply(s.g, s.b); },
                             [](const Site& s) { return multiply(s.g, s.a); }};
constexpr Rule divide_rule{
    "divide", pointwise::divide, Zeros::where_first_is,
    [](const Site& s) { return divide(s.g, s.b); },
    [](const Site& s) { return divide(multiply(scale(s.g, -1), s.y), s.b); }};
constexpr Rule square_rule{"square", pointwise::square, Zeros::where_all_are,
                           [](const Site& s) { return multiply(scale(s.g, 2), s.a); }, nullptr};
constexpr Rule exp_rule{"exp", pointwise::exp, Zeros::nowhere,
                        [](const Site& s) { return multiply(s.g, s.y); }, nullptr};
constexpr Rule log_rule{"log", pointwise::log, Zeros::nowhere,
                        [](const Site& s) { return divide(s.g, s.a); }, nullptr};

bool is_scalar(const Term& x) { return unbroadcast(x)->size() == 1; }

struct Pointwise final : KernelOp {
  explicit Pointwise(const Rule& its_rule) : rule(its_rule) {}
  const char* name() const override { return rule.name; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    rule.kernel(ctx, in.front(), in.back(), out);
  }
  bool runs_in_place() const override { return true; }

  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const auto derivative = input == 0 ? rule.da : rule.db;
    const Term& a = self->inputs.front();
    const Term& b = self->inputs.back();
    const Support at = densified_support(g);
    if (!at) return derivative({g, a, b, self});
    // Off its support the cotangent is absent, even where the derivative is infinite.
    return densify(at, derivative({g->inputs[0], restrict_to(a, at), restrict_to(b, at),
                                   restrict_to(self, at)}));
  }
  bool follows_support() const override { return true; }

  Term restricted(const Term& self, const Support& support, Rewriter& rewriter) const override {
    Terms inputs;
    for (const Term& x : self->inputs) {
      inputs.push_back(is_scalar(x) ? broadcast(unbroadcast(x), 1, support.nnz())
                                    : rewriter.restrict_to(x, support));
    }
    return apply(rule, inputs);
  }

  // Splitting a sum can cost digits, so it is done only to avoid a large array.
  Term summed(const Term& self, Axes axes, Rewriter& rewriter) const override {
    if (!self->factored) return nullptr;
    Terms inputs;
    for (const Term& x : self->inputs) {
      const bool is_factor = rule.zeros != Zeros::where_all_are && !x->factored;
      inputs.push_back(is_factor ? broadcast(unbroadcast(x), axes.rows ? 1 : self->rows,
                                             axes.cols ? 1 : self->cols)
                                 : rewriter.sum(x, axes));
    }
    return apply(rule, inputs);
  }
  bool is_factored(const Node& self) const override {
    if (self.inputs.size() != 2 || rule.zeros == Zeros::nowhere) return false;
    const Term& a = self.inputs[0];
    const Term& b = self.inputs[1];
    if (rule.zeros == Zeros::where_all_are) return a->factored || b->factored;
    return (a->factored && is_scalar(b)) ||
           (rule.zeros == Zeros::where_any_is && b->factored && is_scalar(a));
  }

  const Rule& rule;
};

/// Works on the smallest shape that the inputs were broadcast from, and broadcasts the result.
Term apply(const Rule& rule, Terms inputs) {
  const Offset rows = inputs.front()->rows;
  const Offset cols = inputs.front()->cols;
  Offset least_rows = 1;
  Offset least_cols = 1;
  for (const Term& x : inputs) {
    if (unbroadcast(x)->rows != 1) least_rows = rows;
    if (unbroadcast(x)->cols != 1) least_cols = cols;
  }
  if (least_rows != rows || least_cols != cols) {
    for (Term& x : inputs) x = broadcast(unbroadcast(x), least_rows, least_cols);
  }
  return broadcast(make_term<Pointwise>(std::move(inputs), least_rows, least_cols, rule), rows,
                   cols);
}

Term divide(const Term& a, const Term& b) { return apply(divide_rule, {a, b}); }

}  // namespace

Term add(const Term& a, const Term& b) { return apply(add_rule, {a, b}); }

Term multiply(const Term& a, const Term& b) {
  const auto left = constant_value(a);
  const auto right = constant_value(b);
  if (left && right) return constant(*left * *right, a->rows, a->cols);
  if (left == 1.0) return b;
  if (right == 1.0) return a;
  return apply(multiply_rule, {a, b});
}

Term scale(const Term& a, double factor) { return multiply(a, constant(factor, a->rows, a->cols)); }

}  // namespace term

namespace {

using term::Rule;
using term::Zeros;

Shape broadcast_shape(const char* op, const Shape& a, const Shape& b) {
  const auto extent = [&](Offset first, Offset second) {
    if (first != second && first != 1 && second != 1) {
      fail(op, "the operands are ", to_string(a), " and ", to_string(b),
           ", which do not broadcast to one shape");
    }
    return first == 1 ? second : first;
  };
  return {std::max(a.rank, b.rank), extent(a.rows, b.rows), extent(a.cols, b.cols)};
}

Value lower_pointwise(const Setting& setting, const Rule& rule, const Shape& shape, Values in) {
  const bool all_sparse = in.front().support && in.back().support;
  Support support;
  for (std::size_t k = 0; k < in.size(); ++k) {
    const bool bounds_result = rule.zeros == Zeros::where_any_is ||
                               (rule.zeros == Zeros::where_first_is && k == 0) ||
                               (rule.zeros == Zeros::where_all_are && all_sparse);
    if (!in[k].support || !bounds_result) continue;
    in[k] = stretched(setting, rule.name, in[k], shape.rows, shape.cols);
    const auto combine = rule.zeros == Zeros::where_all_are ? united : intersected;
    support = support ? combine(setting.ctx, support, in[k].support) : in[k].support;
  }
  Terms inputs;
  for (const Value& x : in) {
    inputs.push_back(support ? values_at(x, support)
                             : term::broadcast(dense_term(x), shape.rows, shape.cols));
  }
  return {term::apply(rule, inputs), support};
}

Expr pointwise_expr(const Rule& rule, const std::vector<Expr>& inputs) {
  const Shape shape = broadcast_shape(rule.name, shape_of(inputs.front()), shape_of(inputs.back()));
  return make_expr(rule.name, shape, inputs, [&rule, shape](const Setting& s, const Values& in) {
    return lower_pointwise(s, rule, shape, in);
  });
}

}  // namespace
}  // namespace spadix::detail

namespace spadix {

using detail::pointwise_expr;
namespace term = detail::term;

Expr operator+(const Expr& a, const Expr& b) { return pointwise_expr(term::add_rule, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return pointwise_expr(term::subtract_rule, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return pointwise_expr(term::multiply_rule, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return pointwise_expr(term::divide_rule, {a, b}); }
Expr operator-(const Expr& a) { return a * -1.0; }
Expr square(const Expr& a) { return pointwise_expr(term::square_rule, {a}); }
Expr exp(const Expr& a) { return pointwise_expr(term::exp_rule, {a}); }
Expr log(const Expr& a) { return pointwise_expr(term::log_rule, {a}); }

}  // namespace spadix
