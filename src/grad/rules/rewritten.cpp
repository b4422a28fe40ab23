#include <cmath>
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/logsumexp.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/rewritten.hpp>
#include <spadix/grad/rules/scalings.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/softmax.hpp>
#include <spadix/grad/rules/sparse_products.hpp>
#include <spadix/ops/pointwise/reduce.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix::detail {
namespace {

/// A dense term has one known value outside a support, or everywhere if that is null.
struct Background {
  double value;
  Support support;
  bool is_of_softmax = false;
};

/// Builds an op as it was written, on its operands.
using Original = std::function<Term(const Terms&)>;

/// The inputs are the result and then the operands of the op that it stands for.
struct Rewritten final : term::Identity {
  Rewritten(Original its_original, std::optional<Background> its_background)
      : Identity(Code::rewritten),
        original(std::move(its_original)),
        background(std::move(its_background)) {}
  bool has_derivative(std::size_t input) const override { return input == 0; }

  Original original;
  std::optional<Background> background;
};

Value as_rewritten(const Term& x, Terms operands, Original original,
                   const std::optional<Background>& background = {}) {
  operands.insert(operands.begin(), x);
  return {make_batch_term<Rewritten>(std::move(operands), static_cast<const TensorType&>(*x),
                                     std::move(original), background),
          {}};
}

constexpr int most_ops_from_mask = 8;

/// Whether this value of one operand is the op's too, whatever finite number the other has.
bool absorbs(const term::Rule& rule, std::size_t operand, double value) {
  using term::Kind;
  if (rule.kind == Kind::additive)
    return value == -HUGE_VAL && (operand == 0 || &rule.kernel == &pointwise::add);
  const bool either_bounds = rule.kind == Kind::product || rule.kind == Kind::mask;
  return value == 0 && rule.kind != Kind::other && (operand == 0 || either_bounds);
}

std::optional<Background> background_of(const Term& x, int depth = most_ops_from_mask) {
  if (const auto value = term::constant_value(x)) return Background{*value, {}};
  if (x->is(Code::densify)) return Background{0, x->op->support()};
  if (x->is(Code::rewritten)) return op_as<Rewritten>(x)->background;
  if (depth == 0 || !x->contains(codes(Code::densify))) return std::nullopt;
  if (x->is(Code::transpose) || x->is(Code::stop_gradient) || x->is(Code::repeat)) {
    auto own = background_of(x->inputs[0], depth - 1);
    if (own && x->is(Code::transpose)) own->support = own->support.flipped();
    return own;
  }
  if (!x->is(Code::pointwise)) return std::nullopt;

  const term::Rule& rule = term::rule_of(*x);
  auto a = background_of(x->inputs[0], depth - 1);
  const auto b = x->inputs.size() == 1 ? a : background_of(x->inputs[1], depth - 1);
  if (a && b && (!a->support || !b->support || a->support == b->support)) {
    return Background{rule.kernel.on_host(a->value, b->value), a->support ? a->support : b->support,
                      a->is_of_softmax || b->is_of_softmax};
  }
  if (a && a->support && absorbs(rule, 0, a->value)) return a;
  return b && b->support && absorbs(rule, 1, b->value) ? b : std::nullopt;
}

/// `x` on the mask of a softmax that it is made from, if it is 0 everywhere else.
std::optional<Value> within_mask(const Value& x) {
  if (x.support || !x.term->contains(codes(Code::rewritten))) return std::nullopt;
  const auto outside = background_of(x.term);
  if (!outside || !outside->is_of_softmax || outside->value != 0) return std::nullopt;
  return Value{term::restrict_to(x.term, outside->support), outside->support};
}

/// How many multiplications the product of two sparse matrices takes.
double multiplications_in(const Context& ctx, const Support& a, const Support& b) {
  const auto count = [&] {
    constexpr ScalarType type = ScalarType::float64;
    Array paths = constant_array(ctx, type, b.cols(), 1, 1);
    for (const Support& factor : {b, a}) {
      const Array next = scratch_array(ctx, "spadix::matmul::paths", type, factor.rows(), 1);
      spmm(ctx, 1, {factor, constant_array(ctx, type, 1, factor.nnz(), 1)}, paths, 0, next);
      paths = next;
    }
    const Array total = scratch_array(ctx, "spadix::matmul::paths", type, 1, 1);
    sum(ctx, paths, total);
    return read_scalar(ctx, total);
  };
  return *a.structure->cached(ctx, count, b.structure, {a.transposed, b.transposed});
}

/// Whether a (b x) is far cheaper than (a b) x, even if a b is there anyway.
bool fills_in(const Setting& setting, const Support& a, const Support& b, const Term& x) {
  constexpr double least_gain = 8;
  const auto entries = static_cast<double>(a.nnz() + b.nnz());
  const auto middle = static_cast<double>(b.rows());
  const auto outer = static_cast<double>(a.rows() + b.cols());
  const auto is_dear = [&](double product_entries) {
    return product_entries > least_gain * (entries + middle + outer) &&
           product_entries * static_cast<double>(size_of(x->scalar)) > small_bytes(setting.options);
  };
  const double longest = std::max(middle, outer) * static_cast<double>(x->members * x->cols);
  return is_dear(static_cast<double>(a.rows()) * static_cast<double>(b.cols())) &&
         is_dear(static_cast<double>(a.nnz()) * static_cast<double>(b.nnz())) &&
         !setting.refuses(longest * sizeof(double)) &&
         is_dear(multiplications_in(setting.ctx, a, b));
}

/// product x, for a deferred sparse product that may have been transposed and scaled by numbers.
std::optional<Value> factor_by_factor(const Setting& setting, const Value& product, const Term& x) {
  const ProductPattern& pattern = *product.product;
  std::vector<Scaling> scalings;
  Term inner = product.term;
  while (!inner->is(Code::sparse_product)) {
    const auto scaling = scaling_of(inner);
    if (scaling && term::is_one_number(scaling->by)) {
      inner = scalings.emplace_back(*scaling).scaled;
    } else if (inner->is(Code::transpose)) {
      inner = inner->inputs[0];
    } else {
      return std::nullopt;
    }
  }
  Value first{inner->inputs[0], pattern.a};
  Value second{inner->inputs[1], pattern.b};
  if (pattern.transposed)
    std::tie(first, second) = std::pair(transposed_value(second), transposed_value(first));
  if (!fills_in(setting, first.support, second.support, x)) return std::nullopt;

  Value y = widened({x, {}});
  for (const Value& factor : {second, first}) y = product_value(setting, widened(factor), y);
  for (const Scaling& scaling : scalings) y = scaling.applied_to(y);
  y.term = term::converted(y.term, x->scalar);
  // No pattern may hang on one that the guard could refuse.
  const double multiplications = multiplications_in(setting.ctx, first.support, second.support);
  if (setting.refuses_values(std::min(multiplications, term::member_size(product.term)))) return y;
  return as_rewritten(y.term, {product.term, x}, [deferred = product.product](const Terms& in) {
    const Value whole = with_pattern({in[0], {}, nullptr, deferred});
    return term::spmm(whole.support, whole.term, in[1]);
  });
}

}  // namespace

Value rewritten_product(const Setting& setting, const Value& a, const Value& b) {
  const auto is_dense = [](const Value& x) { return !x.support && !x.product; };
  if (is_dense(a) && is_dense(b)) {
    const auto left = within_mask(a);
    const auto right = left ? std::nullopt : within_mask(b);
    if (left || right) {
      return as_rewritten(product_value(setting, left.value_or(a), right.value_or(b)).term,
                          {a.term, b.term},
                          [](const Terms& in) { return term::gemm(in[0], in[1]); });
    }
  } else if (a.is_deferred() && is_dense(b)) {
    if (const auto y = factor_by_factor(setting, a, b.term)) return *y;
  } else if (b.is_deferred() && is_dense(a)) {
    if (const auto y = factor_by_factor(setting, transposed_value(b), term::transpose(a.term)))
      return transposed_value(*y);
  }
  return product_value(setting, with_pattern(a), with_pattern(b));
}

std::optional<Value> unmasked_logits(const Setting& setting, const Value& x) {
  if (x.support || !setting.options.rewrite) return std::nullopt;
  const auto outside = background_of(x.term);
  if (!outside || !outside->support || outside->value != -HUGE_VAL) return std::nullopt;
  return Value{term::restrict_to(x.term, outside->support), outside->support};
}

Value masked_softmax(const Term& x, const Value& logits, const Value& y, Axes axes, bool as_log) {
  using namespace term;
  const auto original = [=](const Terms& in) { return normalized({in[0], {}}, axes, as_log).term; };
  const Term inside = dense_term(y);
  if (!as_log) return as_rewritten(inside, {x}, original, Background{0, y.support, true});
  // A masked element is -inf less its line's logsumexp, and so has the slope of that.
  const Term zeros =
      constant(0, inside->scalar, axes.rows ? 1 : y.rows(), axes.cols ? 1 : y.cols());
  const Term totals = broadcast(with_slope_of_logsumexp(zeros, logits, axes), y.rows(), y.cols());
  const Term outside = keep_unless(subtract(filled_like(inside, -HUGE_VAL), totals),
                                   densify(y.support, filled_like(y.term, 1)));
  return as_rewritten(add(inside, outside), {x}, original, Background{-HUGE_VAL, y.support, true});
}

Term reduced_at(const Term& x, const Value& part, Axes axes, LineReducer reduce) {
  const auto original = [=](const Terms& in) { return reduce({in[0], {}}, axes); };
  return as_rewritten(reduce(part, axes), {x}, original).term;
}

Term reduced_within_mask(const Value& x, Axes axes, LineReducer reduce) {
  if (x.term->is(Code::regroup) && x.term->members == 1 && axes.rows && axes.cols) {
    if (const auto batch = within_mask({x.term->inputs[0], {}}))
      return reduced_at(x.term, {term::member_rows(batch->term), {}}, axes, reduce);
  }
  const auto part = within_mask(x);
  return part ? reduced_at(x.term, *part, axes, reduce) : reduce(x, axes);
}

Terms without_rewrites(const Terms& roots) {
  return rewrite(roots, codes(Code::rewritten), [](const Term& x) -> Term {
    if (!x->is(Code::rewritten)) return nullptr;
    return op_as<Rewritten>(x)->original({x->inputs.begin() + 1, x->inputs.end()});
  });
}

}  // namespace spadix::detail
