#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/trace/derivatives.hpp>

namespace spadix::detail {
namespace {

/// The results, and then requests for the derivatives of the first.
Value lower_derivative(Derivative derivative, Values results, const Values& variables,
                       const Values& seeds) {
  const Value y = results.front();
  const Terms x = terms_of(variables);
  Terms derivatives;
  if (derivative == Derivative::reverse) {
    derivatives = term::pullback({y.term}, {on_support_of(y, seeds[0])}, x);
  } else if (derivative != Derivative::none) {
    // The gradient is linear in its seed, and the adjoint of that linear map is forward mode.
    const bool forward = derivative == Derivative::forward;
    const Term seed = forward ? term::hole(*y.term) : term::filled_like(y.term, 1);
    Terms tangents;
    for (std::size_t k = 0; k < seeds.size(); ++k)
      tangents.push_back(on_support_of(variables[k], seeds[k]));
    derivatives =
        term::pullback(term::pullback({y.term}, {seed}, x), tangents, forward ? Terms{seed} : x);
  }
  for (std::size_t k = 0; k < derivatives.size(); ++k)
    results.push_back(
        {derivatives[k], (derivative == Derivative::forward ? y : variables[k]).support});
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
      make_formula(op, shape_of(inputs[0]), inputs, [=](const Setting&, const Values& in) {
        const auto at = in.begin();
        return lower_derivative(derivative, {at, at + first_variable},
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
