#include <spadix/error.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/trace/eager_calls.hpp>

namespace spadix::detail {

void write_outputs(const Context& ctx, const char* op, const Exprs& expressions,
                   const std::vector<Operand>& outputs, bool are_cotangents) {
  const Ordered<Formula> graph(formulas_of(expressions));
  Exprs variables;
  std::vector<Wanted> wanted(outputs.size());
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Operand& output = outputs[k];
    const std::string name = join("number ", k);
    check_operands(ctx, op, {}, {{name.c_str(), output}});
    for (const auto& formula : graph) {
      if (formula->operand)
        check_operands(ctx, op, {{"an input", *formula->operand}}, {{name.c_str(), output}});
    }
    for (std::size_t i = 0; i < k; ++i) {
      check_operands(ctx, op, {{"another output", outputs[i]}}, {{name.c_str(), output}});
    }
    const Expr stored = output.conjugated ? conj_expr(expressions[k]) : expressions[k];
    const Expr x = fitted(op, "the result", stored, ("output " + name).c_str(), output.shape());
    const bool is_own = formula_of(x)->given == output.support;
    variables.push_back(
        variable_on(output.support, are_cotangents && !is_own ? with_repeats_once(x) : x));
    wanted[k].format = Format::dense;
    wanted[k].type = real_type(output.values.type);
    wanted[k].is_complex = is_complex(output.values.type);
    wanted[k].into = output.values;
  }
  // The caller has allocated the outputs, so arrays of their size are no surprise to the guard.
  Options options;
  for (const Operand& output : outputs)
    options.max_dense_bytes = std::max(options.max_dense_bytes, output.values.bytes());
  Workspace(ctx, options).run(op, variables, wanted);
}

void write_result(const Context& ctx, const char* op, const Expr& result, const AnyOutput& y) {
  const std::string label = join("spadix::", op, "::call");
  const Region region(label.c_str());
  write_outputs(ctx, op, {result}, {y.operand});
}

void write_cotangents(const Context& ctx, const char* op, const Expr& result,
                      const Exprs& arguments, const Expr& dy,
                      std::initializer_list<AnyOutput> outputs) {
  const std::string label = join("spadix::", op, "::call");
  const Region region(label.c_str());
  Exprs variables;
  for (const Expr& x : arguments) {
    if (formula_of(x)->type) variables.push_back(x);
  }
  if (variables.size() != outputs.size())
    fail(op, "there are ", outputs.size(), " cotangents for ", variables.size(), " matrices");
  std::vector<Operand> operands;
  operands.reserve(outputs.size());
  for (const AnyOutput& output : outputs) operands.push_back(output.operand);
  const Exprs derived = derive(op, Derivative::reverse, {result}, variables, {dy});
  write_outputs(ctx, op, {derived.begin() + 1, derived.end()}, operands, true);
}

}  // namespace spadix::detail
