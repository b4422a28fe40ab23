#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/share.hpp>
#include <spadix/grad/passes/split.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/formats.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/runtime/call.hpp>
#include <spadix/grad/trace/derivatives.hpp>
#include <spadix/grad/trace/tape.hpp>

namespace spadix::detail {
namespace {

struct Tape {
  struct Argument {
    Shape variable_shape;
    Support given;
    bool is_complex;
  };

  Shape shape;
  ScalarType type = ScalarType::float64;
  double input_bytes = 0;
  Value seed;  // a hole, on the result's support
  Values gradients;
  std::vector<Argument> arguments;
};

Exprs pull_back(const std::shared_ptr<const Tape>& saved, const Expr& cotangent) {
  const char* op = "pullback";
  const Expr x = fitted(op, "the cotangent", cotangent, "the result", saved->shape);
  if (const auto type = formula_of(x)->type; type && type != saved->type) {
    fail(op, "the cotangent holds ", name_of(*type), " but the result holds ",
         name_of(saved->type));
  }
  if (is_complex(x) && !saved->seed.imag)
    fail(op, "the cotangent is complex but the result is real: take real() of it");
  const auto lower = [saved](const Setting&, const Values& in) {
    const Value& seed = saved->seed;
    std::map<Term, Term> holes{{seed.term, on_support_of(seed, part(in[0], 0))}};
    if (seed.imag) holes[seed.imag] = on_support_of(seed, part(in[0], 1));
    Values parts = saved->gradients;
    set_terms(parts, substitute(terms_of(parts), holes));
    return bundle(std::move(parts));
  };
  const auto all = make_formula(op, saved->shape, {x}, lower, Linearity::own);
  all->type = saved->type;
  all->data = saved.get();
  all->bytes = static_cast<Offset>(saved->input_bytes);

  Exprs cotangents;
  for (const auto& [shape, given, is_complex] : saved->arguments) {
    cotangents.push_back(
        from_variable(given, part_of(expr_of(all), cotangents.size(), shape, is_complex)));
  }
  return cotangents;
}

/// The result in the form in which it is returned, which its cotangent then has too.
Expr as_returned(const Expr& result, const Wanted& wanted) {
  const char* op = "vjp";
  const Expr y = as_wanted(op, result, wanted);
  if (wanted.format != Format::dense) return without_structural_zeros(op, y);
  return make_expr(
      op, shape_of(y), {y},
      [=](const Setting& setting, const Values& in) {
        check_may_densify(setting, op, in[0].support, wanted);
        return Value{dense_term(in[0]), {}};
      },
      Linearity::linear);
}

/// A cotangent that is not known yet.
Expr hole_like(const Expr& y) {
  return make_expr(
      "vjp", shape_of(y), {y},
      [](const Setting&, const Values& in) {
        return Value{term::hole(*in[0].term), in[0].support};
      },
      Linearity::linear);
}

}  // namespace

Recorded record(const Workspace& workspace, const Expr& result, const Wanted& wanted,
                const Exprs& arguments, const std::vector<Wanted>& wanted_gradients,
                const void* trace) {
  const auto saved = std::make_shared<Tape>();
  const Expr y = as_returned(result, wanted);
  const Expr seed = hole_like(y);
  Exprs all = derive("vjp", Derivative::reverse, {y}, arguments, {seed});
  for (std::size_t k = 1; k < all.size(); ++k) {
    all[k] = variable_of(all[k]);
    saved->arguments.push_back(
        {shape_of(all[k]), formula_of(arguments[k - 1])->given, is_complex(all[k])});
  }
  all.push_back(seed);
  std::vector<Wanted> forms(all.size());
  forms[0] = wanted;
  Workspace::Call call = workspace.compile("vjp", all, forms, trace);
  const Setting& setting = call.setting;
  set_terms(call.values, share_set_ups(terms_of(call.values), true));

  saved->shape = shape_of(y);
  saved->type = setting.type;
  saved->input_bytes = setting.input_bytes;
  saved->seed = call.values.back();
  saved->gradients.assign(call.values.begin() + 1, call.values.end() - 1);
  const Terms gradients = terms_of(saved->gradients);
  const Term output = call.values[0].term;
  call.values.resize(1);
  call.outputs.resize(1);

  // The caller may overwrite the result, and any input that it has not lent.
  const Terms read = read_by_backward(gradients, terms_of({saved->seed}));
  std::vector<std::size_t> places;  // of each among the outputs
  std::map<std::pair<const void*, std::array<Offset, 6>>, std::size_t> inputs;
  for (const Term& x : read) {
    places.push_back(call.outputs.size());
    const bool is_input = x->is_view() && !x->is(Code::set_up);
    if (is_input) {  // a loop makes a new leaf of the same matrix on each step
      const Array a = static_cast<const ViewOp&>(*x->op).view(*x, {});
      places.back() =
          inputs
              .try_emplace(
                  {a.data,
                   {a.members, a.rows, a.cols, a.member_stride, a.row_stride, a.col_stride}},
                  places.back())
              .first->second;
      if (places.back() < call.outputs.size()) continue;
    }
    const bool exposed = is_input ? !setting.options.lend_inputs : x == viewed(output);
    call.values.push_back({exposed ? term::copy(x) : x, {}});
    call.outputs.emplace_back();
  }
  const std::vector<std::any> results = workspace.run(call);

  std::map<Term, Term> replacements;
  for (std::size_t k = 0; k < read.size(); ++k) {
    const auto& value = std::any_cast<const Array&>(results[places[k]]);
    replacements[read[k]] =
        read[k]->is(Code::set_up) ? term::kept_set_up(read[k], value) : term::input(value);
  }
  set_terms(saved->gradients, substitute(gradients, replacements));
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
