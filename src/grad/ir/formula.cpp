#include <spadix/error.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {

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
                                      Formula::Lower lower, unsigned takes_lazy) {
  auto formula = std::make_shared<Formula>();
  formula->shape = shape;
  formula->type = common_type(op, inputs);
  formula->inputs.reserve(inputs.size());
  for (const Expr& input : inputs) formula->inputs.push_back(formula_of(input));
  formula->lower = std::move(lower);
  formula->takes_lazy = takes_lazy;
  return formula;
}

Expr make_expr(const char* op, const Shape& shape, const Exprs& inputs, Formula::Lower lower,
               unsigned takes_lazy) {
  return expr_of(make_formula(op, shape, inputs, std::move(lower), takes_lazy));
}

const Value& forced(const Value& x) {
  if (!x.lazy) return x;
  if (!x.lazy->built) x.lazy->built = x.lazy->build();
  return *x.lazy->built;
}

Value bundle(Values parts) { return {nullptr, {}, std::make_shared<Values>(std::move(parts))}; }

Expr part_of(const Expr& bundled, std::size_t index, const Shape& shape) {
  return make_expr("part", shape, {bundled},
                   [index](const Setting&, const Values& in) { return (*in[0].parts)[index]; });
}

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

Expr fitted(const char* op, const char* what, const Expr& x, const char* other,
            const Shape& shape) {
  Expr result = with_rank(op, x, shape.rank, what);
  if (shape_of(result) != shape) {
    fail(op, what, " is ", to_string(shape_of(x)), " but ", other, " is ", to_string(shape));
  }
  return result;
}

Values lower(Setting& setting, const char* op, const Exprs& expressions) {
  const auto roots = formulas_of(expressions);
  const Ordered<Formula> graph = oldest_first(roots);

  std::unordered_map<const void*, Offset> leaves;  // a matrix that is used twice counts once
  for (const auto& formula : graph) {
    if (formula->bytes > 0) {
      Offset& bytes = leaves[formula->data];
      bytes = std::max(bytes, formula->bytes);
    }
    const auto trace = formula->trace.lock();
    if (trace && setting.trace != nullptr && trace.get() != setting.trace) {
      fail(op,
           "the function uses an argument of an enclosing transform, whose derivative would be ",
           "lost in a container: pass an argument as an Expr, to get Exprs back");
    }
  }
  for (const auto& [data, bytes] : leaves) setting.input_bytes += static_cast<double>(bytes);

  Values values;
  values.reserve(graph.size());
  Values inputs;
  for (std::size_t k = 0; k < graph.size(); ++k) {
    unsigned takes_lazy = graph[k]->takes_lazy;
    for (std::size_t i = 0; i < graph[k]->inputs.size(); ++i, takes_lazy >>= 1U) {
      const Value& value = values[graph.input(k, i)];
      inputs.push_back((takes_lazy & 1U) != 0 ? value : forced(value));
    }
    values.push_back(graph[k]->lower(setting, inputs));
    inputs.clear();
  }
  Values results;
  for (const auto& root : roots) results.push_back(forced(values[graph.index(root)]));
  return results;
}

}  // namespace spadix::detail
