#include <spadix/error.hpp>
#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

Terms terms_of(const Values& values) {
  Terms terms;
  terms.reserve(values.size());
  for (const Value& value : values) terms.push_back(value.term);
  return terms;
}

void set_terms(Values& values, const Terms& terms) {
  for (std::size_t k = 0; k < values.size(); ++k) values[k].term = terms[k];
}

std::optional<ScalarType> common_type(const char* op, const Exprs& expressions) {
  const Formula* typed = nullptr;
  for (const Expr& x : expressions) {
    const Formula& formula = *formula_of(x);
    if (!formula.type) continue;
    if (typed != nullptr && typed->type != formula.type) {
      fail(op, "one operand (", to_string(typed->shape), ") holds ", name_of(*typed->type),
           " but another (", to_string(formula.shape), ") holds ", name_of(*formula.type));
    }
    typed = &formula;
  }
  return typed != nullptr ? typed->type : std::nullopt;
}

void check_same_shape(const char* op, const Expr& a, const Expr& b) {
  if (shape_of(a) == shape_of(b)) return;
  fail(op, "the operands are ", to_string(shape_of(a)), " and ", to_string(shape_of(b)),
       ", but must have one shape");
}

std::shared_ptr<Formula> make_formula(const char* op, const Shape& shape, const Exprs& inputs,
                                      Formula::Lower lower, unsigned takes_deferred) {
  auto formula = std::make_shared<Formula>();
  formula->shape = shape;
  formula->type = common_type(op, inputs);
  formula->inputs.reserve(inputs.size());
  for (const Expr& input : inputs) formula->inputs.push_back(formula_of(input));
  formula->lower = std::move(lower);
  formula->takes_deferred = takes_deferred;
  return formula;
}

Expr make_expr(const char* op, const Shape& shape, const Exprs& inputs, Formula::Lower lower,
               unsigned takes_deferred) {
  return expr_of(make_formula(op, shape, inputs, std::move(lower), takes_deferred));
}

Value bundle(Values parts) { return {nullptr, {}, std::make_shared<Values>(std::move(parts))}; }

Expr part_of(const Expr& bundled, std::size_t index, const Shape& shape) {
  return make_expr("part", shape, {bundled},
                   [index](const Setting&, const Values& in) { return (*in[0].parts)[index]; });
}

}  // namespace spadix::detail
