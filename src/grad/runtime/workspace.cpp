#include <spadix/backends/runtime/huge_pages.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/passes/bounds.hpp>
#include <spadix/grad/passes/numbers.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/runtime/call.hpp>
#include <spadix/grad/runtime/pipeline.hpp>
#include <spadix/grad/runtime/plan_memo.hpp>
#include <spadix/grad/runtime/result_pool.hpp>
#include <spadix/grad/runtime/run.hpp>

namespace spadix::detail {

struct Workspace::Kept {
  ResultPool results;
  PatternMemo patterns;
  DeviceNumbers numbers;
  PlanMemo plans;
};

namespace {

using Output = Workspace::Call::Output;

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
                       const AsWritten& as_written, const Wanted& wanted) {
  if (!wanted.format) return value;
  Value result = value;
  if (wanted.format != Format::dense) {
    check_sparse_extents(op, value.rows(), value.cols());
    if (!value.support) result.support = bound_of(setting, op, as_written());
  } else {
    check_may_densify(setting, op, value.support, wanted);
    result.support = {};
  }
  result.term = on_support_of(result, part(value, 0));
  if (value.imag) result.imag = on_support_of(result, part(value, 1));
  return result;
}

/// Whether the result's structure is known only once the value is.
bool is_converted(const Output& output) {
  return output.wanted.create != nullptr && output.wanted.format != Format::dense && !output.given;
}

/// The structure of a sparse value whose entries need no conversion, or else null.
StructurePtr kept_structure(const Context& ctx, const Support& support, const Wanted& wanted) {
  if (!support || support.transposed) return nullptr;
  const StructurePtr structure = converted_structure(ctx, {support, {}}, *wanted.format);
  return structure == support.structure ? structure : nullptr;
}

bool is_number(const Wanted& wanted) {
  return wanted.format && wanted.create == nullptr && !wanted.into;
}

Workspace::Call next_call(const Context& ctx, const Options& options,
                          const std::shared_ptr<Workspace::Kept>& kept, const void* trace) {
  ctx.pool()->next_round();
  kept->results.next_round();
  kept->patterns.next_round();
  kept->numbers.next_round();

  Workspace::Call call{{ctx, options, std::shared_ptr<PatternMemo>(kept, &kept->patterns)}, {}, {}};
  call.setting.trace = trace;
  call.setting.numbers = &kept->numbers;
  return call;
}

/// Sets the call's scalar type and its outputs.
Lowered lower_into(Workspace::Call& call, const char* op, const Exprs& expressions,
                   const std::vector<Wanted>& wanted) {
  call.setting.type = type_of_call(op, expressions, wanted);
  Exprs fitted;
  for (std::size_t k = 0; k < expressions.size(); ++k) {
    const Expr& x = expressions[k];
    if (wanted[k].create != nullptr && !call.setting.ctx.can_access(wanted[k].access)) {
      fail(op, "the execution space cannot reach the result's memory space");
    }
    const StructurePtr given = wanted[k].keeps_order ? formula_of(x)->given.structure : nullptr;
    fitted.push_back(given ? variable_of(x) : as_wanted(op, x, wanted[k]));
    call.outputs.push_back({shape_of(fitted.back()), given, wanted[k]});
  }
  return lower(call.setting, op, fitted);
}

Values compiled(const Workspace::Call& call, const char* op, Lowered lowered) {
  const auto fit = [&](std::size_t k, const Value& value, const AsWritten& as_written) {
    const Output& output = call.outputs[k];
    return output.given ? value
                        : in_wanted_format(call.setting, op, value, as_written, output.wanted);
  };
  return compile(call.setting, std::move(lowered), fit);
}

/// All that `compiled` reads of the outputs.
PlanMemo::Words wanted_formats(const Workspace::Call& call) {
  PlanMemo::Words words;
  for (const auto& [shape, given, wanted] : call.outputs) {
    const auto format = wanted.format && !given ? static_cast<unsigned>(*wanted.format) + 1 : 0;
    words.push_back(2 * format + (wanted.may_densify ? 1 : 0));
  }
  return words;
}

std::vector<std::any> run_plan(const Context& ctx, Workspace::Kept& kept,
                               const Workspace::Call& call, Plan& plan) {
  start(call.setting, plan);

  std::vector<std::any> results(call.outputs.size());
  Destinations destinations;
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Output& output = call.outputs[k];
    const Wanted& wanted = output.wanted;
    const StructurePtr structure =
        is_converted(output) ? kept_structure(ctx, call.values[k].support, wanted) : output.given;
    if (wanted.create == nullptr || (is_converted(output) && !structure)) {
      destinations.push_back(wanted.into);
      continue;
    }
    const Array values =
        wanted.create(ctx, kept.results, output.shape, structure, results[k]).values;
    if (!ctx.on_device()) ask_for_huge_pages(values.data, values.bytes());
    destinations.emplace_back(values);
  }
  const Arrays arrays = run(ctx, plan, destinations);
  Arrays on_host;
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!is_number(call.outputs[k].wanted)) continue;
    if (is_complex(arrays[k].type)) {
      on_host.insert(on_host.end(), {arrays[k].part(0), arrays[k].part(1)});
    } else {
      on_host.push_back(arrays[k]);
    }
  }
  const std::vector<double> numbers = kept.patterns.confirm(ctx, on_host);
  auto number = numbers.begin();
  std::optional<double> loss;

  for (std::size_t k = 0; k < results.size(); ++k) {
    const Output& output = call.outputs[k];
    const Wanted& wanted = output.wanted;
    if (is_converted(output) && !results[k].has_value()) {
      const Operand source{call.values[k].support, arrays[k]};
      const StructurePtr structure = converted_structure(ctx, source, *wanted.format);
      convert_values(ctx, source,
                     wanted.create(ctx, kept.results, output.shape, structure, results[k]));
    } else if (!wanted.format) {
      results[k] = arrays[k];
    } else if (is_number(wanted)) {
      if (wanted.is_loss) loss = *number;
      const double re = *number++;
      results[k] = HostNumber(re, wanted.is_complex ? *number++ : 0);
    }
  }
  if (Coordinator* coordinator = ctx.coordinator()) coordinator->finish(loss, call.setting.type);
  return results;
}

}  // namespace

Expr as_wanted(const char* op, const Expr& x, const Wanted& wanted) {
  if (!wanted.format) return x;
  if (is_complex(x) && !wanted.is_complex) {
    fail(op, "the result (", to_string(shape_of(x)), ") is complex but its type is real: name a ",
         "type of Kokkos::complex, or take real(), imag() or abs() of it");
  }
  if (shape_of(x).rank == 3 && wanted.rank && wanted.rank != 3) {
    fail(op, "the result is ", to_string(shape_of(x)), ", a batch: name a view of rank 3 as its ",
         "type or, for sparse matrices, take their values(expression, pattern)");
  }
  const Expr y = wanted.rank ? with_rank(op, x, *wanted.rank, "the result") : x;
  return wanted.is_complex ? as_complex(y) : y;
}

void check_may_densify(const Setting& setting, const char* op, const Support& support,
                       const Wanted& wanted) {
  if (support && !wanted.may_densify) {
    fail(op, "the result is sparse, so name the type to return it in, as in ", op, "<spadix::Csr<",
         name_of(setting.type), ">>");
  }
}

Workspace::Workspace(const Context& ctx, const Options& options)
    : ctx_(ctx.with_pool()), options_(options), kept_(std::make_shared<Kept>()) {}

Workspace::Call Workspace::compile(const char* op, const Exprs& expressions,
                                   const std::vector<Wanted>& wanted, const void* trace) const {
  Call call = next_call(ctx_, options_, kept_, trace);
  Lowered lowered = lower_into(call, op, expressions, wanted);
  call.values = compiled(call, op, std::move(lowered));
  return call;
}

std::vector<std::any> Workspace::run(const Call& call) const {
  Plan plan = schedule(call.setting, call.values);
  return run_plan(ctx_, *kept_, call, plan);
}

std::vector<std::any> Workspace::run(const char* op, const Exprs& expressions,
                                     const std::vector<Wanted>& wanted, const void* trace) const
    try {
  const auto once = [&] {
    Call call = next_call(ctx_, options_, kept_, trace);
    Lowered lowered = lower_into(call, op, expressions, wanted);
    std::vector<std::any> results;
    kept_->plans.with_plan(
        call.setting, std::move(lowered), wanted_formats(call),
        [&](Lowered graph) {
          const Values values = compiled(call, op, std::move(graph));
          return PlanMemo::Compiled{values, schedule(call.setting, values)};
        },
        [&](PlanMemo::Compiled& ready) {
          call.values = ready.results;
          results = run_plan(ctx_, *kept_, call, ready.plan);
        });
    return results;
  };
  // Ranks could not agree to start again, and a CPU loses nothing by waiting.
  if (ctx_.schedule() == Schedule::teams && ctx_.coordinator() == nullptr) {
    try {
      kept_->patterns.assume_unchanged();
      return once();
    } catch (const PatternMemo::Changed&) {
    } catch (...) {
      if (!kept_->patterns.was_mistaken(ctx_))
        throw;  // if it was, the old indices may be the cause
    }
  }
  return once();
} catch (...) {
  rethrow();
}

void Workspace::rethrow() const { rethrow_from(ctx_); }

std::string Workspace::explain(const Exprs& expressions, const std::vector<Wanted>& wanted) const {
  const Call call = compile("explain", expressions, wanted, nullptr);
  return describe(call.setting, schedule(call.setting, call.values));
}

}  // namespace spadix::detail
