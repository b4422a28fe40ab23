#include <deque>
#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {

namespace {

/// Rebuilds a graph from its roots down. `step` gives a node's replacement, or null; with `again`,
/// for the rewriter, a replacement is itself rebuilt and settled nodes are skipped.
template <class Step>
Terms rebuild(const Terms& roots, const Step& step, bool again) {
  struct Visit {
    Term term;  // keeps the address from being used again
    Term replacement;
    Term result;
  };
  AddressIndex numbers;
  std::vector<Visit> visits;
  std::vector<std::pair<const Term*, std::size_t>> pending;  // with its number, once it has one
  const auto result_of = [&](const Term& term) -> const Term& {
    return again && term->settled ? term : visits[numbers.find(term.get())].result;
  };
  const auto results_of = [&](const Terms& terms) {
    Terms results;
    results.reserve(terms.size());
    for (const Term& term : terms) results.push_back(result_of(term));
    return results;
  };

  for (auto root = roots.rbegin(); root != roots.rend(); ++root) {
    pending.emplace_back(&*root, AddressIndex::none);
  }
  std::deque<Term> replacements;  // at addresses that the stack can hold
  while (!pending.empty()) {
    const auto [address, number] = pending.back();
    const Term& term = *address;
    if (again && term->settled) {
      pending.pop_back();
    } else if (number != AddressIndex::none) {
      Visit& visit = visits[number];
      const auto is_kept = [&](const Term& input) { return result_of(input) == input; };
      pending.pop_back();
      if (visit.result) continue;
      if (visit.replacement) {
        visit.result = again ? result_of(visit.replacement) : visit.replacement;
      } else if (std::all_of(term->inputs.begin(), term->inputs.end(), is_kept)) {
        visit.result = term;
      } else {
        visit.result = with_inputs(term, results_of(term->inputs));
      }
    } else if (const std::size_t known = numbers.find(term.get()); known != AddressIndex::none) {
      pending.back().second = known;
    } else {  // it stays on the stack until what it needs is done
      pending.back().second = numbers.add(term.get());
      visits.push_back({term, step(term), nullptr});
      if (const Term& replacement = visits.back().replacement; !replacement) {
        for (const Term& input : term->inputs) pending.emplace_back(&input, AddressIndex::none);
      } else if (again) {
        pending.emplace_back(&replacements.emplace_back(replacement), AddressIndex::none);
      }
    }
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
