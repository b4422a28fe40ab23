#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <spadix/grad/runtime/body.hpp>
#include <spadix/grad/runtime/pipeline.hpp>

namespace spadix::detail {

Body::Body(const Setting& of_call, Term its_unknown, const std::map<Term, Term>& unknowns,
           const Terms& outputs, Terms& arguments)
    : setting(of_call), unknown(std::move(its_unknown)), direction(term::hole(*unknown)) {
  setting.patterns = {std::shared_ptr<PatternMemo>(), of_call.patterns.get()};
  std::int64_t since = std::numeric_limits<std::int64_t>::max();
  for (const auto& [leaf, own] : unknowns) since = std::min(since, leaf->created);

  // Products stay in sight at first, so that one which is read in part is never needed whole.
  const Closure written =
      closure_of(outputs, unknowns, since, telling_codes | codes(Code::gemm, Code::sparse_product));
  Terms graph = differentiated(setting, written.results);
  graph.push_back(term::pullback({graph[0]}, {direction}, {unknown})[0]);  // see `simplified`
  graph = simplified(setting, graph);
  graph.pop_back();

  Closure closure = closure_of(graph, {{unknown, unknown}}, 0);
  results = std::move(closure.results);
  parameters = std::move(closure.holes);
  arguments = substitute(closure.captured, written.originals);
}

Term Body::adjoint() const { return term::pullback({results[0]}, {direction}, {unknown})[0]; }

Term Body::tangent() const {
  const Term seed = term::hole(*unknown);
  return term::pullback(term::pullback({results[0]}, {seed}, {unknown}), {direction}, {seed})[0];
}

Plan Body::compiled(const Term& output) const {
  const auto as_it_is = [](std::size_t, const Value& value, const AsWritten&) { return value; };
  return schedule(setting, compile(setting, {{Value{output, {}}}, {}}, as_it_is));
}

}  // namespace spadix::detail
