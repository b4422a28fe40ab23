#include <set>
#include <spadix/error.hpp>
#include <spadix/grad/calls.hpp>
#include <spadix/grad/differentiate.hpp>
#include <spadix/grad/formula.hpp>
#include <spadix/grad/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {
namespace {

Setting setting_for(const Context& ctx, const Options& options, const char* op, const Expr& result,
                    std::vector<Expr> arguments, std::optional<ScalarType> wanted) {
  arguments.push_back(result);
  const auto type = common_type(op, arguments);
  if (type && wanted && type != wanted) {
    fail(op, "the expression holds ", name_of(*type), " but the result type holds ",
         name_of(*wanted));
  }
  return {ctx, options, type.value_or(wanted.value_or(ScalarType::float64))};
}

/// Lowers the result, and counts among the inputs the arguments that it does not use.
Value lower_call(Setting& setting, const Expr& result, const std::vector<Expr>& arguments) {
  std::vector<Expr> all = arguments;
  all.push_back(result);
  const auto last = [](const Setting&, const Values& values) { return values.back(); };
  return lower(setting, make_expr("call", shape_of(result), all, last));
}

Terms rewritten(const Setting& setting, const Terms& terms) {
  return setting.options.rewrite ? Rewriter::apply(terms) : terms;
}

Terms stored_terms(const std::vector<Expr>& arguments) {
  Terms terms;
  for (const Expr& argument : arguments) terms.push_back(formula_of(argument)->stored);
  return terms;
}

/// `x` with another rank: a vector is a matrix of one column, and a scalar has one element.
Expr with_rank(const char* op, const Expr& x, int rank, const char* what) {
  const Shape from = shape_of(x);
  if (from.rank == rank) return x;
  const bool fits = rank == 2 || (rank == 1 ? from.rows == 1 || from.cols == 1
                                            : from.rows == 1 && from.cols == 1);
  if (!fits) fail(op, what, " is ", to_string(from), " but must be a ", rank ? "vector" : "scalar");
  const bool flip = rank == 2 || from.rows != 1;
  const Shape to = flip ? Shape{rank, from.cols, from.rows} : Shape{rank, from.rows, from.cols};
  return make_expr(op, to, {x}, [flip](const Setting&, const Values& in) {
    return flip ? transposed_value(in[0]) : in[0];
  });
}

struct Lowered {
  Value value;
  Shape shape;
};

Lowered lower_as(Setting& setting, const char* op, const Expr& result,
                 const std::vector<Expr>& arguments, const Wanted& wanted) {
  const Expr x = wanted.rank ? with_rank(op, result, *wanted.rank, "the result") : result;
  Value value = lower_call(setting, x, arguments);
  if (value.support && wanted.format == Format::dense) {
    if (!wanted.may_densify) {
      fail(op, "the result is sparse, so name the type to return it in, as in ", op,
           "<spadix::Csr<", name_of(setting.type), ">>");
    }
    value = {dense_term(value), {}};
  }
  value.term = rewritten(setting, {value.term}).front();
  return {value, shape_of(x)};
}

/// The leaves and kernels that do not depend on the seed, yet are read by something that does.
Terms read_by_backward(const Terms& gradients, const Term& seed) {
  const Ordered<Node> graph(gradients);
  const std::vector<bool> backward = graph.depending_on({seed});
  Terms saved;
  std::set<Term> seen;
  const auto note = [&](const Terms& terms) {
    for (const Term& x : terms) {
      const Term& base = term::viewed(x);
      if (!backward[graph.index(x)] && !term::constant_value(base) && seen.insert(base).second) {
        saved.push_back(base);
      }
    }
  };
  for (std::size_t k = 0; k < graph.size(); ++k) {
    if (backward[k]) note(graph[k]->inputs);
  }
  note(gradients);
  return saved;
}

}  // namespace

Evaluation plan_evaluation(const Context& ctx, const Options& options, const char* op,
                           const Expr& x, const Wanted& wanted) {
  Setting setting = setting_for(ctx, options, op, x, {}, wanted.type);
  const auto [value, shape] = lower_as(setting, op, x, {}, wanted);
  return {Program(setting, {value.term}), shape, value.support};
}

Program plan_gradient(const Context& ctx, const Options& options, const char* op, const Expr& loss,
                      const std::vector<Expr>& arguments, bool with_value) {
  Setting setting = setting_for(ctx, options, op, loss, arguments, std::nullopt);
  const Term value = lower_as(setting, op, loss, arguments, {Format::dense, 0, {}}).value.term;
  Terms outputs = differentiate(value, term::constant(1, 1, 1), stored_terms(arguments));
  if (with_value) outputs.insert(outputs.begin(), value);
  return {setting, rewritten(setting, outputs)};
}

Tape::Tape(const Context& ctx, const Options& options, const Expr& result,
           const std::vector<Expr>& arguments, const Wanted& wanted)
    : setting_(setting_for(ctx, options, "vjp", result, arguments, wanted.type)) {
  const auto [value, shape] = lower_as(setting_, "vjp", result, arguments, wanted);
  shape_ = shape;
  support_ = value.support;

  Array placeholder;
  placeholder.rows = value.term->rows;
  placeholder.cols = value.term->cols;
  seed_ = term::input(placeholder);
  gradients_ = differentiate(value.term, seed_, stored_terms(arguments));
  gradients_.push_back(value.term);
  gradients_ = rewritten(setting_, gradients_);
  Terms outputs{gradients_.back()};
  gradients_.pop_back();

  // The caller may overwrite the result, and any input that it has not lent.
  saved_ = read_by_backward(gradients_, seed_);
  for (const Term& x : saved_) {
    const bool exposed = x->op->is_view() ? !options.lend_inputs : x == term::viewed(outputs[0]);
    outputs.push_back(exposed ? term::copy(x) : x);
  }
  forward_ = Evaluation{Program(setting_, outputs), shape_, support_};
}

void Tape::keep(const Arrays& outputs) {
  std::map<Term, Term> replacements;
  for (std::size_t k = 0; k < saved_.size(); ++k) {
    replacements[saved_[k]] = term::input(outputs[k + 1]);
  }
  gradients_ = substitute(gradients_, replacements);
  saved_.clear();
  forward_.reset();
}

Program Tape::plan_backward(const Expr& cotangent) const {
  const char* op = "pullback";
  const Expr x = with_rank(op, cotangent, shape_.rank, "the cotangent");
  if (shape_of(x) != shape_) {
    fail(op, "the cotangent is ", to_string(shape_of(cotangent)), " but the result is ",
         to_string(shape_));
  }
  if (const auto type = formula_of(x)->type; type && type != setting_.type) {
    fail(op, "the cotangent holds ", name_of(*type), " but the result holds ",
         name_of(setting_.type));
  }
  Setting setting = setting_;
  const Value value = lower(setting, x);
  const Term seed = support_ ? values_at(value, support_) : dense_term(value);
  return {setting, rewritten(setting, substitute(gradients_, {{seed_, seed}}))};
}

}  // namespace spadix::detail
