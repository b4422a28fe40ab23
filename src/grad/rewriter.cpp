#include <spadix/grad/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {

namespace {

/// Rebuilds a graph from its roots down. `step` gives a node's replacement, or null; with `again`,
/// a replacement is itself rebuilt.
Terms rebuild(const Terms& roots, const std::function<Term(const Term&)>& step, bool again) {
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

  Terms pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const Term term = pending.back();
    const auto [found, is_new] = visits.try_emplace(term);
    Visit& visit = found->second;
    if (is_new) {  // it stays on the stack until what it needs is done
      visit.replacement = step(term);
      if (visit.replacement && !again) {
        visit.result = visit.replacement;
      } else if (visit.replacement) {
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

}  // namespace

Terms Rewriter::apply(const Context& ctx, const Terms& roots) {
  Rewriter rewriter(ctx);
  return rebuild(
      roots, [&](const Term& term) { return term->op->rewritten(term, rewriter); }, true);
}

Term Rewriter::restrict_to(const Term& x, const Support& support, const Term& existing) {
  Term& known = restrictions_[{x, support.structure, support.transposed}];
  if (!known) known = existing ? existing : term::restrict_to(x, support);
  return known;
}

bool Rewriter::should_push(const Term& x, const Support& support) {
  constexpr double overhead = 1 << 16;  // of a kernel and a pattern, in elements
  double& cost = pushed_[x];
  const bool is_first = cost == 0;
  cost += static_cast<double>(support.nnz()) + overhead;
  return is_first || cost < x->size();
}

Term Rewriter::sum(const Term& x, Axes axes, const Term& existing) {
  Term& known = sums_[{x, axes.rows && x->rows != 1, axes.cols && x->cols != 1}];
  if (!known) known = existing ? existing : term::sum(x, axes);
  return known;
}

Terms rewritten(const Setting& setting, const Terms& roots) {
  return setting.options.rewrite ? Rewriter::apply(setting.ctx, roots) : roots;
}

Terms substitute(const Terms& roots, const std::function<Term(const Term&)>& replacement) {
  return rebuild(roots, replacement, false);
}

Terms substitute(const Terms& roots, const std::map<Term, Term>& replacements) {
  return substitute(roots, [&](const Term& term) {
    const auto found = replacements.find(term);
    return found != replacements.end() ? found->second : nullptr;
  });
}

}  // namespace spadix::detail
