#include <spadix/grad/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {

Terms Rewriter::apply(const Terms& roots) {
  struct Visit {
    Term replacement;
    Term result;
  };
  std::unordered_map<Term, Visit> visits;
  const auto results_of = [&](const Terms& terms) {
    Terms results;
    for (const Term& term : terms) results.push_back(visits.at(term).result);
    return results;
  };

  Rewriter rewriter;
  Terms pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const Term term = pending.back();
    const auto [found, is_new] = visits.try_emplace(term);
    Visit& visit = found->second;
    if (is_new) {  // it stays on the stack until what it needs is done
      visit.replacement = term->op->rewritten(term, rewriter);
      if (visit.replacement) {
        pending.push_back(visit.replacement);
      } else {
        pending.insert(pending.end(), term->inputs.begin(), term->inputs.end());
      }
      continue;
    }
    if (!visit.result) {
      visit.result = visit.replacement ? visits.at(visit.replacement).result
                                       : with_inputs(term, results_of(term->inputs));
    }
    pending.pop_back();
  }
  return results_of(roots);
}

Term Rewriter::restrict_to(const Term& x, const Support& support, const Term& existing) {
  Term& known = restrictions_[{x, support.structure, support.transposed}];
  if (!known) known = existing ? existing : term::restrict_to(x, support);
  return known;
}

Term Rewriter::sum(const Term& x, Axes axes, const Term& existing) {
  Term& known = sums_[{x, axes.rows && x->rows != 1, axes.cols && x->cols != 1}];
  if (!known) known = existing ? existing : term::sum(x, axes);
  return known;
}

Terms substitute(const Terms& roots, const std::map<Term, Term>& replacements) {
  const Ordered<Node> graph(roots);
  Terms results;
  for (const Term& term : graph) {
    const auto found = replacements.find(term);
    results.push_back(found != replacements.end()
                          ? found->second
                          : with_inputs(term, graph.select(results, term->inputs)));
  }
  return graph.select(results, roots);
}

}  // namespace spadix::detail
