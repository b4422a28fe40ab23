#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail {
namespace term {
namespace {

bool is_scalar(const Term& x) { return unbroadcast(x)->size() == 1; }

struct Pointwise final : KernelOp {
  explicit Pointwise(const Rule& its_rule) : rule(its_rule) {}
  const char* name() const override { return rule.kernel.name; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    rule.kernel.run(ctx, in.front(), in.back(), out);
  }
  bool runs_in_place() const override { return true; }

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

  std::optional<Bound> bound(const Context&, const Node& self) const override {
    if (rule.kind == Kind::adjoint || rule.kind == Kind::mask) return Bound{{}, {self.inputs[0]}};
    const auto a = constant_value(self.inputs.front());
    const auto b = constant_value(self.inputs.back());
    if (rule.kernel.on_host(a.value_or(0), b.value_or(0)) != 0) return std::nullopt;
    Bound variables;
    if (!a) variables.inputs.push_back(self.inputs.front());
    if (!b) variables.inputs.push_back(self.inputs.back());
    return variables;
  }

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
    const bool is_total = (axes.rows || self->rows == 1) && (axes.cols || self->cols == 1);
    if (Term total = rule.total != nullptr && is_total ? rule.total(self->inputs) : nullptr) {
      return total;
    }
    if (!self->factored) return nullptr;
    Terms inputs;
    for (const Term& x : self->inputs) {
      const bool is_factor = rule.kind != Kind::additive && !x->factored;
      inputs.push_back(is_factor ? broadcast(unbroadcast(x), axes.rows ? 1 : self->rows,
                                             axes.cols ? 1 : self->cols)
                                 : rewriter.sum(x, axes));
    }
    return apply(rule, inputs);
  }
  bool is_factored(const Node& self) const override {
    if (rule.kind == Kind::other) return false;
    const Term& a = self.inputs[0];
    const Term& b = self.inputs[1];
    if (rule.kind == Kind::additive) return a->factored || b->factored;
    const auto is_factor = [](const Term& x) { return is_scalar(x) && !x->factored; };
    return (a->factored && is_factor(b)) ||
           (rule.kind == Kind::product && b->factored && is_factor(a));
  }

  const Rule& rule;
};

}  // namespace

// It works on the smallest shape that the inputs were broadcast from, and broadcasts the result.
Term apply(const Rule& rule, Terms inputs) {
  const Offset rows = inputs.front()->rows;
  const Offset cols = inputs.front()->cols;
  const auto a = constant_value(inputs.front());
  const auto b = constant_value(inputs.back());
  if (a && b) return constant(rule.kernel.on_host(*a, *b), rows, cols);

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
    return x.support ? std::optional(0.0) : term::constant_value(x.term);
  };
  const auto a = absent(in.front());
  const auto b = absent(in.back());
  return a && b && rule.kernel.on_host(*a, *b) == 0;
}

}  // namespace

Value pointwise_value(const Setting& setting, const term::Rule& rule, const Shape& shape,
                      const Values& operands) {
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
        fail(op, "the operands are ", to_string(a), " and ", to_string(b),
             ", which do not broadcast to one shape");
      }
      return first == 1 ? second : first;
    };
    a = {std::max(a.rank, b.rank), extent(a.rows, b.rows), extent(a.cols, b.cols)};
  }
  return a;
}

Expr pointwise_expr(const term::Rule& rule, const Exprs& operands) {
  const Shape shape = broadcast_shape(rule.kernel.name, operands);
  return make_expr(rule.kernel.name, shape, operands,
                   [&rule, shape](const Setting& setting, const Values& in) {
                     return pointwise_value(setting, rule, shape, in);
                   });
}

}  // namespace spadix::detail
