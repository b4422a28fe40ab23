#include <algorithm>
#include <set>
#include <spadix/error.hpp>
#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/runtime/plan.hpp>
#include <spadix/grad/trace/derivatives.hpp>
#include <spadix/grad/trace/tape.hpp>

namespace spadix::detail {
namespace {

/// The leaves and kernels that neither depend on the seed nor are recomputed, yet are read by
/// something that is.
Terms read_by_backward(const Terms& gradients, const Term& seed) {
  const Ordered<Node> graph(gradients);
  Terms sources{seed};
  std::copy_if(graph.begin(), graph.end(), std::back_inserter(sources),
               [](const Term& x) { return x->serial == recomputed; });
  const std::vector<bool> backward = graph.depending_on(sources, [](auto&&...) { return true; });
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

struct Tape {
  struct Argument {
    Shape variable_shape;
    Support given;
  };

  Shape shape;
  ScalarType type = ScalarType::float64;
  double input_bytes = 0;
  Value seed;  // a hole, on the result's support
  Terms gradients;
  std::vector<Argument> arguments;
};

Exprs pull_back(const std::shared_ptr<const Tape>& saved, const Expr& cotangent) {
  const char* op = "pullback";
  const Expr x = fitted(op, "the cotangent", cotangent, "the result", saved->shape);
  if (const auto type = formula_of(x)->type; type && type != saved->type) {
    fail(op, "the cotangent holds ", name_of(*type), " but the result holds ",
         name_of(saved->type));
  }
  const auto all = make_formula(op, saved->shape, {x}, [saved](const Setting&, const Values& in) {
    Values parts;
    for (const Term& gradient :
         substitute(saved->gradients, {{saved->seed.term, on_support_of(saved->seed, in[0])}})) {
      parts.push_back({gradient, {}});
    }
    return bundle(std::move(parts));
  });
  all->type = saved->type;
  all->data = saved.get();
  all->bytes = static_cast<Offset>(saved->input_bytes);

  Exprs cotangents;
  for (const auto& [shape, given] : saved->arguments) {
    cotangents.push_back(from_variable(given, part_of(expr_of(all), cotangents.size(), shape)));
  }
  return cotangents;
}

}  // namespace

Recorded record(const Workspace& workspace, const Expr& result, const Wanted& wanted,
                const Exprs& arguments, const std::vector<Wanted>& wanted_gradients,
                const void* trace) {
  const auto saved = std::make_shared<Tape>();
  Exprs all{result};
  for (const Expr& x : arguments) {
    all.push_back(variable_of(x));
    saved->arguments.push_back({shape_of(all.back()), formula_of(x)->given});
  }
  std::vector<Wanted> forms(all.size());
  forms[0] = wanted;
  Workspace::Plan plan = workspace.plan("vjp", all, forms, trace);
  const Setting& setting = plan.setting;
  Terms leaves;
  for (std::size_t k = 1; k < all.size(); ++k) leaves.push_back(plan.outputs[k].value.term);
  plan.outputs.resize(1);

  const Value y = plan.outputs[0].value;
  saved->shape = plan.outputs[0].shape;
  saved->type = setting.type;
  saved->input_bytes = setting.input_bytes;
  saved->seed = {term::hole(y.term->rows, y.term->cols), y.support};
  const Terms forward = rewritten(setting, {y.term});
  Terms gradients = differentiate(setting.ctx, forward, {saved->seed.term}, leaves);
  gradients.push_back(forward[0]);
  gradients = rewritten(setting, gradients);
  const Term output = plan.outputs[0].value.term = gradients.back();
  gradients.pop_back();

  // The caller may overwrite the result, and any input that it has not lent.
  const Terms read = read_by_backward(gradients, saved->seed.term);
  std::vector<std::size_t> places;  // of each among the outputs
  std::map<std::tuple<const void*, Offset, Offset, Offset, Offset>, std::size_t> inputs;
  for (const Term& x : read) {
    places.push_back(plan.outputs.size());
    if (x->op->is_view()) {  // a loop makes a new leaf of the same matrix on each step
      const Array a = x->op->view(*x, {});
      places.back() =
          inputs.try_emplace({a.data, a.rows, a.cols, a.row_stride, a.col_stride}, places.back())
              .first->second;
      if (places.back() < plan.outputs.size()) continue;
    }
    const bool exposed =
        x->op->is_view() ? !setting.options.lend_inputs : x == term::viewed(output);
    plan.outputs.push_back({{exposed ? term::copy(x) : x, {}}, {}, nullptr, {}});
  }
  const std::vector<std::any> results = workspace.run(plan);

  std::map<Term, Term> replacements;
  for (std::size_t k = 0; k < read.size(); ++k) {
    replacements[read[k]] = term::input(std::any_cast<Array>(results[places[k]]));
  }
  saved->gradients = substitute(gradients, replacements);
  return {results[0], [=](const Expr& cotangent) {
            try {
              return workspace.run("pullback", pull_back(saved, cotangent), wanted_gradients);
            } catch (...) {
              workspace.rethrow();
            }
          }};
}

Recorded record_nested(const Expr& result, const Exprs& arguments) {
  return {derive("vjp", Derivative::none, {result}, arguments, {})[0], [=](const Expr& cotangent) {
            const Exprs all =
                derive("pullback", Derivative::reverse, {result}, arguments, {cotangent});
            return std::vector<std::any>(all.begin() + 1, all.end());
          }};
}

}  // namespace spadix::detail
