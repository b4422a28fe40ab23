#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/checkpoint.hpp>
#include <spadix/grad/rules/gate.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {
namespace {

Expr gated(const Expr& x, std::int64_t id, bool is_exit) {
  return make_expr(
      "checkpoint", shape_of(x), {x},
      [=](const Setting&, const Values& in) {
        const Term& term = in[0].term;
        if (term::constant_value(term)) return in[0];
        return Value{make_term<term::Gate>({term}, term->rows, term->cols, id, is_exit),
                     in[0].support};
      },
      Linearity::linear);
}

}  // namespace

Exprs checkpointed(const std::function<Exprs()>& build) {
  const std::int64_t id = next_tick();
  const auto roots = formulas_of(build());

  // What is older than this call lies outside. The rest is copied, to read that through entries.
  const Ordered<Formula> graph(roots, [id](const Formula& x) { return x.created <= id; });
  std::vector<std::shared_ptr<const Formula>> copies;
  for (const auto& formula : graph) {
    if (formula->created <= id) {
      copies.push_back(formula_of(gated(expr_of(formula), id, false)));
      continue;
    }
    auto copy = std::make_shared<Formula>(*formula);
    copy->inputs = graph.select(copies, formula->inputs);
    if (formula->differentiated > 0 &&
        formula->inputs[formula->differentiated - 1]->created <= id) {
      // A pullback that was recorded outside.
      std::copy_n(formula->inputs.begin(), formula->differentiated, copy->inputs.begin());
    }
    copies.push_back(std::move(copy));
  }
  Exprs results;
  for (const auto& root : roots) {
    const Expr variable = variable_of(expr_of(copies[graph.index(root)]));
    results.push_back(root->created <= id ? expr_of(root)
                                          : from_variable(root->given, gated(variable, id, true)));
  }
  return results;
}

}  // namespace spadix::detail
