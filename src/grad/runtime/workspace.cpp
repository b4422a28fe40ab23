#include <spadix/formats/structure/reformat.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/ir/peers.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/formats.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/runtime/plan.hpp>
#include <spadix/grad/runtime/program.hpp>
#include <spadix/grad/runtime/result_pool.hpp>

namespace spadix::detail {
namespace {

using Output = Workspace::Plan::Output;

ScalarType type_of_call(const char* op, const Exprs& expressions, const std::vector<Wanted>& all) {
  std::optional<ScalarType> type = common_type(op, expressions);
  for (const Wanted& wanted : all) {
    if (type && wanted.type && type != wanted.type) {
      fail(op, "the expression holds ", name_of(*type), " but the result type holds ",
           name_of(*wanted.type), " (unless it is named, that follows the arguments)");
    }
    if (wanted.type) type = wanted.type;
  }
  return type.value_or(ScalarType::float64);
}

Value in_wanted_format(const Setting& setting, const char* op, const Value& value,
                       const Wanted& wanted) {
  if (!wanted.format) return value;
  if (wanted.format != Format::dense) {
    check_sparse_extents(op, value.rows(), value.cols());
    return without_structural_zeros(setting, value);
  }
  if (value.support && !wanted.may_densify) {
    fail(op, "the result is sparse, so name the type to return it in, as in ", op, "<spadix::Csr<",
         name_of(setting.type), ">>");
  }
  return {dense_term(value), {}};
}

/// Whether the result's structure is known only once the value is.
bool is_converted(const Output& output) {
  return output.wanted.create != nullptr && output.wanted.format != Format::dense && !output.given;
}

Program program_of(const Workspace::Plan& plan) {
  Terms terms;
  for (const Output& output : plan.outputs) terms.push_back(output.value.term);
  return {plan.setting, terms};
}

}  // namespace

Workspace::Workspace(const Context& ctx, const Options& options)
    : ctx_(ctx.with_pool()),
      options_(options),
      results_(std::make_shared<ResultPool>()),
      patterns_(std::make_shared<PatternMemo>()) {}

Workspace::Plan Workspace::plan(const char* op, const Exprs& expressions,
                                const std::vector<Wanted>& wanted, const void* trace) const {
  ctx_.pool()->next_round();
  results_->next_round();
  patterns_->next_round();

  Plan plan{{ctx_, options_, patterns_, type_of_call(op, expressions, wanted), 0, trace}, {}};
  Exprs fitted;
  for (std::size_t k = 0; k < expressions.size(); ++k) {
    const Expr& x = expressions[k];
    if (wanted[k].create != nullptr && !ctx_.can_access(wanted[k].access)) {
      fail(op, "the execution space cannot reach the result's memory space");
    }
    const StructurePtr given = wanted[k].keeps_order ? formula_of(x)->given.structure : nullptr;
    fitted.push_back(given            ? variable_of(x)
                     : wanted[k].rank ? with_rank(op, x, *wanted[k].rank, "the result")
                                      : x);
    plan.outputs.push_back({{}, shape_of(fitted.back()), given, wanted[k]});
  }
  const Values values = lower(plan.setting, op, fitted);
  for (std::size_t k = 0; k < values.size(); ++k) {
    Output& output = plan.outputs[k];
    output.value =
        output.given ? values[k] : in_wanted_format(plan.setting, op, values[k], output.wanted);
  }
  return plan;
}

std::vector<std::any> Workspace::run(const Plan& plan) const {
  Program program = program_of(plan);
  program.start();

  std::vector<std::any> results(plan.outputs.size());
  std::vector<std::optional<Array>> destinations;
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Output& output = plan.outputs[k];
    const Wanted& wanted = output.wanted;
    destinations.push_back(
        wanted.create == nullptr || is_converted(output)
            ? wanted.into
            : wanted.create(ctx_, *results_, output.shape, output.given, results[k]).values);
  }
  const Arrays arrays = program.run(destinations);

  for (std::size_t k = 0; k < results.size(); ++k) {
    const Output& output = plan.outputs[k];
    const Wanted& wanted = output.wanted;
    if (is_converted(output)) {
      const Operand source{output.value.support, arrays[k]};
      const StructurePtr structure = converted_structure(ctx_, source, *wanted.format);
      convert_values(ctx_, source,
                     wanted.create(ctx_, *results_, output.shape, structure, results[k]));
    } else if (!wanted.format) {
      results[k] = arrays[k];
    } else if (!destinations[k]) {
      results[k] = read_scalar(ctx_, arrays[k]);
    }
  }
  program.finish();
  return results;
}

std::vector<std::any> Workspace::run(const char* op, const Exprs& expressions,
                                     const std::vector<Wanted>& wanted, const void* trace) const
    try {
  return run(plan(op, expressions, wanted, trace));
} catch (...) {
  rethrow();
}

void Workspace::rethrow() const { rethrow_on_all(ctx_); }

std::string Workspace::explain(const Exprs& expressions, const std::vector<Wanted>& wanted) const {
  return program_of(plan("explain", expressions, wanted, nullptr)).explain();
}

}  // namespace spadix::detail
