#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/passes/bounds.hpp>
#include <spadix/grad/passes/complex_products.hpp>
#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/passes/flatten.hpp>
#include <spadix/grad/passes/fuse.hpp>
#include <spadix/grad/passes/fuse_chains.hpp>
#include <spadix/grad/passes/fuse_members.hpp>
#include <spadix/grad/passes/lower.hpp>
#include <spadix/grad/passes/member_sums.hpp>
#include <spadix/grad/passes/merge.hpp>
#include <spadix/grad/passes/numbers.hpp>
#include <spadix/grad/passes/reuse.hpp>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/passes/share.hpp>
#include <spadix/grad/passes/simplify.hpp>
#include <spadix/grad/passes/walks.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/rewritten.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/grad/runtime/pipeline.hpp>
#include <spadix/grad/runtime/run.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// `differentiated`, with each op as it was written, and the products in that order. Patterns
/// follow from this graph, which never runs.
Terms as_written(const Setting& setting, const Terms& roots) {
  Terms graph = without_rewrites(roots);
  while (contain(graph, codes(Code::pullback)))
    graph = differentiate(setting.ctx, simplify(setting, graph));
  return graph;
}

Terms runnable(const Computed& computed, const Terms& graph) {
  return reuse(computed, without_scaffolding(graph));
}

Plan planned(const Setting& setting, const Terms& graph) {
  const Terms batches = fuse_members(setting, fold_member_sums(share_set_ups(graph)));
  const Terms walks = fuse_walks(setting, flatten(batches));
  return Plan(place_numbers(setting, fuse(fuse_chains(setting, walks))));
}

/// `to_csr` of a dense value needs its pattern before the ops after it can be lowered. If structure
/// does not tell, that part of the graph goes down the pipeline ahead of the rest.
void answer(Setting& whole, const Lowering::Question& question, Lowering& lowering,
            Computed& computed) {
  Setting setting = whole;
  check_sparse_extents(question.op, question.x->rows, question.x->cols);
  const Support bound = bound_of(setting, question.op, as_written(setting, {question.x}));
  if (bound || question.asks == Formula::Asks::bound) return lowering.answer(question.x, bound);

  if (!question.x->contains(codes(Code::collective)))
    setting.ctx = setting.ctx.with_coordinator(nullptr);
  // A batch has an entry wherever one of its members has.
  const Offset members = question.x->members;
  const Term asked = members == 1 ? question.x : term::member_sum(term::abs(question.x), members);
  const Terms graph = runnable(computed, differentiated(setting, {asked}));
  const Term early = simplified(setting, graph)[0];
  Terms wanted = worth_keeping(early, lowering.still_needed(), lowering.has_derivatives());
  wanted.push_back(early);
  Plan plan = planned(setting, merge_equal(setting, wanted));
  whole.reports = start(setting, plan);
  const Arrays values = run(setting.ctx, plan);
  const Support pattern{nonzeros(setting.ctx, values.back())};
  if (setting.ctx.coordinator() != nullptr) setting.ctx.coordinator()->finish();

  for (std::size_t k = 0; k + 1 < wanted.size(); ++k) computed.emplace(wanted[k]->op, values[k]);
  lowering.answer(members == 1 ? term::surrogate(term::input(values.back()), asked) : nullptr,
                  pattern);
}

std::vector<const void*> reset_reports(const Plan& plan, const std::vector<const void*>& earlier) {
  std::vector<const void*> all = earlier;
  const auto reset = [&](const auto& report) {
    if (!report || std::find(earlier.begin(), earlier.end(), report.get()) != earlier.end()) return;
    *report = {};
    all.push_back(report.get());
  };
  for (const Term& step : plan.steps) {
    if (!step->is(Code::set_up)) continue;
    term::for_all_leaves(*op_as<term::SetUp>(step), [&](const term::SetUp& leaf) {
      std::for_each(leaf.reports.begin(), leaf.reports.end(), reset);
      reset(leaf.root_report);
    });
  }
  return all;
}

}  // namespace

Lowered lower(Setting& setting, const char* op, const Exprs& expressions) {
  Computed computed;
  Lowering lowering(setting, op, expressions);
  while (const auto question = lowering.advance()) answer(setting, *question, lowering, computed);
  return {lowering.results(), std::move(computed)};
}

Values compile(const Setting& setting, Lowered lowered, const Fit& fit) {
  // Adjoints and rewrites bring repeats of their own.
  Terms last;
  const auto merged = [&](const Terms& graph) {
    return graph == last ? graph : last = merge_equal(setting, graph);
  };
  Values& results = lowered.results;
  // What ran early is known by its op, which a merge could drop.
  Terms graph = lowered.computed.empty() ? merged(terms_of(results)) : terms_of(results);
  bool differs = contain(graph, codes(Code::rewritten));
  set_terms(results, differentiated(setting, graph, &differs));
  Terms written = differs ? Terms() : terms_of(results);
  std::ptrdiff_t last_term = 0;
  for (std::size_t k = 0; k < results.size(); ++k) {
    const std::ptrdiff_t first = std::exchange(last_term, last_term + (results[k].imag ? 2 : 1));
    results[k] = fit(k, results[k], [&] {
      if (written.empty()) written = as_written(setting, graph);
      return Terms(written.begin() + first, written.begin() + last_term);
    });
  }
  graph = merged(runnable(lowered.computed, terms_of(results)));
  set_terms(results, merged(simplified(setting, graph)));
  return std::move(results);
}

Plan schedule(const Setting& setting, const Values& results) {
  Terms outputs;
  outputs.reserve(results.size());
  for (const Value& result : results) outputs.push_back(interleaved(result));
  if constexpr (has_complex) outputs = fuse_complex(setting, outputs);
  return planned(setting, outputs);
}

std::vector<const void*> start(const Setting& setting, Plan& plan) {
  check_guard(setting, plan);
  const auto calls_user = [](const Term& step) { return step->op->calls_user(); };
  if (std::any_of(plan.steps.begin(), plan.steps.end(), calls_user))
    setting.patterns->confirm(setting.ctx);
  if (Coordinator* coordinator = setting.ctx.coordinator())
    plan.steps = coordinator->start(setting, std::move(plan.steps));
  return reset_reports(plan, setting.reports);
}

}  // namespace spadix::detail
