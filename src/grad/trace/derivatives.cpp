#include <spadix/error.hpp>
#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/trace/derivatives.hpp>
#include <unordered_map>

namespace spadix::detail {
namespace {

Terms terms_of(const Values& values) {
  Terms terms;
  for (const Value& value : values) terms.push_back(value.term);
  return terms;
}

/// Stands a leaf in for each marked argument, while what depends on it is differentiated.
class Cut {
 public:
  explicit Cut(const Values& variables) {
    for (const Value& variable : variables) {
      const Term& x = variable.term;
      leaves.push_back(x->inputs.empty() ? x : term::hole(x->rows, x->cols));
      if (x->inputs.empty()) continue;
      holes_[x->op.get()] = leaves.back();  // an inner transform may rebuild a node, but not its op
      marked_[leaves.back()] = x->inputs[0];
    }
  }

  Terms open(const Terms& roots) const {
    if (holes_.empty()) return roots;
    return substitute(roots, [&](const Term& x) {
      const auto found = holes_.find(x->op.get());
      return found != holes_.end() ? found->second : nullptr;
    });
  }
  Terms close(const Terms& roots) const {
    return holes_.empty() ? roots : substitute(roots, marked_);
  }

  Terms leaves;

 private:
  std::unordered_map<const Op*, Term> holes_;
  std::map<Term, Term> marked_;
};

Value lower_derivative(const Setting& setting, Derivative derivative, Values results,
                       const Values& variables, const Values& seeds) {
  const Cut cut(variables);
  Terms terms = rewritten(setting, cut.open(terms_of(results)));
  const Value y = results.front();

  Terms derivatives;
  if (derivative == Derivative::reverse) {
    derivatives = differentiate(setting.ctx, {terms[0]}, {on_support_of(y, seeds[0])}, cut.leaves);
  } else if (derivative != Derivative::none) {
    // The gradient is linear in its seed, and the adjoint of that linear map is forward mode.
    const bool forward = derivative == Derivative::forward;
    const Term seed = forward ? term::hole(y.term->rows, y.term->cols)
                              : term::constant(1, y.term->rows, y.term->cols);
    Terms tangents;
    for (std::size_t k = 0; k < seeds.size(); ++k)
      tangents.push_back(on_support_of(variables[k], seeds[k]));
    derivatives = differentiate(
        setting.ctx, rewritten(setting, differentiate(setting.ctx, {terms[0]}, {seed}, cut.leaves)),
        tangents, forward ? Terms{seed} : cut.leaves);
  }

  for (std::size_t k = 0; k < derivatives.size(); ++k) {
    results.push_back(derivative == Derivative::forward ? y : variables[k]);
    terms.push_back(derivatives[k]);
  }
  terms = cut.close(terms);
  for (std::size_t k = 0; k < terms.size(); ++k) results[k].term = terms[k];
  return bundle(std::move(results));
}

Exprs checked_tangents(const char* op, const Exprs& arguments, const Exprs& tangents) {
  if (tangents.size() != arguments.size()) {
    fail(op, "there are ", tangents.size(), " tangents for ", arguments.size(), " arguments");
  }
  Exprs variables;
  for (std::size_t k = 0; k < tangents.size(); ++k) {
    const Expr tangent = fitted(op, join("tangent ", k).c_str(), tangents[k], "its argument",
                                shape_of(arguments[k]));
    variables.push_back(variable_on(formula_of(arguments[k])->given, tangent));
  }
  return variables;
}

}  // namespace

Expr argument(const Expr& x, const std::shared_ptr<const void>& trace, bool mark) {
  const Expr variable = variable_of(x);
  const auto formula = make_formula(
      "argument", shape_of(variable), {variable}, [mark](const Setting&, const Values& in) {
        return mark ? Value{term::mark(in[0].term), in[0].support} : in[0];
      });
  formula->trace = trace;
  return from_variable(formula_of(x)->given, expr_of(formula));
}

Exprs derive(const char* op, Derivative derivative, const Exprs& results, const Exprs& arguments,
             const Exprs& seeds) {
  Exprs inputs = results;
  if (derivative == Derivative::second) inputs[0] = with_rank(op, results[0], 0, "the result");
  for (const Expr& x : arguments) inputs.push_back(variable_of(x));
  if (derivative == Derivative::reverse) {
    inputs.push_back(fitted(op, "the cotangent", seeds[0], "the result", shape_of(results[0])));
  } else if (derivative != Derivative::none) {
    for (const Expr& tangent : checked_tangents(op, arguments, seeds)) inputs.push_back(tangent);
  }

  const auto first_variable = static_cast<std::ptrdiff_t>(results.size());
  const auto first_seed = first_variable + static_cast<std::ptrdiff_t>(arguments.size());
  const auto formula =
      make_formula(op, shape_of(inputs[0]), inputs, [=](const Setting& setting, const Values& in) {
        const auto at = in.begin();
        return lower_derivative(setting, derivative, {at, at + first_variable},
                                {at + first_variable, at + first_seed},
                                {at + first_seed, in.end()});
      });

  formula->differentiated = first_seed;
  const Expr all = expr_of(formula);

  Exprs parts;
  const auto next = [&](const Expr& like) { return part_of(all, parts.size(), shape_of(like)); };
  for (std::size_t k = 0; k < results.size(); ++k) parts.push_back(next(inputs[k]));
  if (derivative == Derivative::forward) parts.push_back(next(results[0]));
  if (derivative == Derivative::reverse || derivative == Derivative::second) {
    for (const Expr& x : arguments)
      parts.push_back(from_variable(formula_of(x)->given, next(variable_of(x))));
  }
  return parts;
}

Exprs derive_gradient(const char* op, Exprs results, const Exprs& arguments) {
  results[0] = with_rank(op, results[0], 0, "the result");
  return derive(op, Derivative::reverse, results, arguments, {1.0});
}

}  // namespace spadix::detail
