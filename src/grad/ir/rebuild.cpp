#include <deque>
#include <spadix/grad/ir/rebuild.hpp>

namespace spadix::detail {

namespace {

/// Rebuilds a graph from its roots down. With `again`, a replacement is itself rebuilt.
Terms rebuild(const Terms& roots, Codes within, const Replacement& step, bool again) {
  if (!contain(roots, within)) return roots;
  struct Visit {
    Term term;  // keeps the address from being used again
    Term replacement;
    Term result;
  };
  AddressIndex numbers;
  std::vector<Visit> visits;
  std::vector<std::pair<const Term*, std::size_t>> pending;  // with its number, once it has one
  const auto result_of = [&](const Term& term) -> const Term& {
    return !term->contains(within) ? term : visits[numbers.find(term.get())].result;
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
    if (!term->contains(within)) {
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
        visit.result = copy_on(term, results_of(term->inputs));
      }
    } else if (const std::size_t known = numbers.find(term.get()); known != AddressIndex::none) {
      pending.back().second = known;
    } else {  // it stays on the stack until what it needs is done
      pending.back().second = numbers.add(term.get());
      const Term found = step(term);
      visits.push_back({term, found ? repeated(found, term->members) : found, nullptr});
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

Terms rewrite(const Terms& roots, Codes within, const Replacement& replacement) {
  return rebuild(roots, within, replacement, true);
}

Terms substitute(const Terms& roots, const Replacement& replacement) {
  return rebuild(roots, all_codes, replacement, false);
}

Terms substitute(const Terms& roots, const std::map<Term, Term>& replacements) {
  return substitute(roots, [&](const Term& term) {
    const auto found = replacements.find(term);
    return found != replacements.end() ? found->second : nullptr;
  });
}

}  // namespace spadix::detail
