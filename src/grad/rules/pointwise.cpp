#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/sparse_products.hpp>

namespace spadix::detail {
namespace term {
namespace {

struct Pointwise final : KernelOp {
  explicit Pointwise(const Rule& its_rule) : KernelOp(Code::pointwise), rule(its_rule) {}
  const char* name() const override { return rule.kernel.name; }
  Attributes attributes() const override { return {address_of(&rule)}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    rule.kernel.run(ctx, in.front(), in.back(), out);
  }

  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const auto derivative = input == 0 ? rule.da : rule.db;
    const Term& a = self->inputs.front();
    const Term& b = self->inputs.back();
    const Support at = densified_support(g);
    if (!at) return derivative({g, a, b, self, rule});
    return densify(at, derivative({g->inputs[0], restrict_to(a, at), restrict_to(b, at),
                                   restrict_to(self, at), rule}));
  }
  bool has_derivative(std::size_t input) const override {
    return (input == 0 ? rule.da : rule.db) != nullptr;
  }

  const Rule& rule;
};

}  // namespace

const Rule& rule_of(const Node& x) { return static_cast<const Pointwise&>(*x.op).rule; }

// It works on the smallest shape that the inputs were broadcast from, and broadcasts the result.
Term apply(const Rule& rule, Terms inputs) {
  const Offset rows = inputs.front()->rows;
  const Offset cols = inputs.front()->cols;
  const auto a = constant_value(inputs.front());
  const auto b = constant_value(inputs.back());
  if (a && b) return constant(rule.kernel.on_host(*a, *b), inputs[0]->scalar, rows, cols);
  if (a && is_left_identity(rule, *a)) return inputs.back();
  if (b && is_right_identity(rule, *b)) return inputs.front();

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

}  // namespace term

namespace {

using term::Kind;

/// Whether each operand is sparse or a constant, and the op gives 0 where all are absent.
bool keeps_zeros(const term::Rule& rule, const Values& in) {
  const auto absent = [](const Value& x) {
    return x.support || x.product ? std::optional(0.0) : term::constant_value(x.term);
  };
  const auto a = absent(in.front());
  const auto b = absent(in.back());
  return a && b && rule.kernel.on_host(*a, *b) == 0;
}

/// The result, if it can be had without finding the pattern of the sparse product in[k].
std::optional<Value> without_product_pattern(const term::Rule& rule, const Shape& shape,
                                             const Values& in, std::size_t k) {
  const auto is_whole = [&](const Value& x) {
    return x.rows() == shape.rows && x.cols() == shape.cols;
  };
  const Value& other = in[in.size() - 1 - k];
  const bool either_bounds = rule.kind == Kind::product || rule.kind == Kind::mask;
  if (!is_whole(in[k]) || (in.size() == 2 && other.is_deferred())) return std::nullopt;
  Terms inputs;
  if (other.support) {
    if (!either_bounds || !is_whole(other)) return std::nullopt;
    const Support both = within_product(*in[k].product, other.support);
    for (const Value& x : in)
      inputs.push_back(x.support ? values_at(x, both) : term::restrict_to(x.term, both));
    return Value{term::apply(rule, std::move(inputs)), both};
  }
  const bool unites = rule.kind == Kind::other || rule.kind == Kind::additive;
  if (unites ? !keeps_zeros(rule, in) : !either_bounds && k != 0) return std::nullopt;
  for (const Value& x : in) inputs.push_back(term::broadcast(x.term, shape.rows, shape.cols));
  return Value{
      term::apply(rule, std::move(inputs)), {}, nullptr, same_pattern(*in[k].product, false)};
}

}  // namespace

Value pointwise_value(const Setting& setting, const term::Rule& rule, const Shape& shape,
                      const Values& operands) {
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!operands[k].is_deferred()) continue;
    if (const auto result = without_product_pattern(rule, shape, operands, k)) return *result;
    Values known = operands;
    known[k] = with_pattern(known[k]);
    return pointwise_value(setting, rule, shape, known);
  }
  const auto is_sparse = [](const Value& x) { return static_cast<bool>(x.support); };
  Terms inputs;
  inputs.reserve(operands.size());
  if (std::none_of(operands.begin(), operands.end(), is_sparse)) {
    for (const Value& x : operands)
      inputs.push_back(term::broadcast(x.term, shape.rows, shape.cols));
    return {term::apply(rule, std::move(inputs)), {}};
  }
  Values in = operands;
  const bool unites = rule.kind == Kind::other || rule.kind == Kind::additive;
  const bool either_bounds = rule.kind == Kind::product || rule.kind == Kind::mask;
  std::size_t bounding = unites ? (keeps_zeros(rule, in) ? in.size() : 0) : either_bounds ? 2 : 1;
  const auto is_whole = [&](const Value& x) {
    return x.rows() == shape.rows && x.cols() == shape.cols;
  };
  Support support;
  if (either_bounds && in[0].support && in[1].support && is_whole(in[0]) != is_whole(in[1])) {
    // Repeating the smaller one would cost rows x entries.
    const std::size_t whole = is_whole(in[0]) ? 0 : 1;
    support = covered(setting.ctx, in[whole].support, in[1 - whole].support);
    bounding = 0;
  }
  for (std::size_t k = 0; k < bounding; ++k) {
    if (!in[k].support) continue;
    in[k] = stretched(setting, rule.kernel.name, in[k], shape.rows, shape.cols);
    const auto combine = unites ? united : intersected;
    support = support ? combine(setting.ctx, support, in[k].support) : in[k].support;
  }
  for (const Value& x : in) {
    inputs.push_back(support ? values_at(x, support)
                             : term::broadcast(dense_term(x), shape.rows, shape.cols));
  }
  return {term::apply(rule, std::move(inputs)), support};
}

Shape broadcast_shape(const char* op, const Exprs& operands) {
  Shape a = shape_of(operands.front());
  for (const Expr& operand : operands) {
    const Shape& b = shape_of(operand);
    const auto extent = [&](Offset first, Offset second) {
      if (first != second && first != 1 && second != 1) {
        fail(op, "the operands are ", to_string(a.rank < 3 ? a : shape_of(operands.front())),
             " and ", to_string(b), ", which do not broadcast to one shape");
      }
      return first == 1 ? second : first;
    };
    a = {std::max(a.rank, b.rank), extent(a.rows, b.rows), extent(a.cols, b.cols)};
  }
  return a.rank < 3 ? a : batched(op, a, operands);
}

std::shared_ptr<Formula> pointwise_formula(const term::Rule& rule, const Exprs& operands) {
  const Shape shape = broadcast_shape(rule.kernel.name, operands);
  const auto lower = [&rule, shape](const Setting& setting, const Values& in) {
    return pointwise_value(setting, rule, shape, in);
  };
  const bool scales = &rule.kernel == &pointwise::divide && !is_complex(operands.back());
  const Linearity linearity = rule.kind == Kind::additive ? Linearity::linear
                              : scales                    ? Linearity::bilinear
                                                          : Linearity::none;
  auto formula = make_formula(rule.kernel.name, shape, operands, lower, linearity, 0b11);
  formula->rule = &rule;
  return formula;
}

Expr pointwise_expr(const term::Rule& rule, const Exprs& operands) {
  return expr_of(pointwise_formula(rule, operands));
}

}  // namespace spadix::detail
