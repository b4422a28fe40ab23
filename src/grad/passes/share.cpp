#include <map>
#include <spadix/error.hpp>
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/share.hpp>
#include <spadix/grad/passes/value_numbers.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <tuple>
#include <typeindex>
#include <unordered_map>

namespace spadix::detail {
namespace {

/// A checkpoint is there to forget, so only this many set-ups of matrices that it computes again
/// are held for its second pass.
constexpr std::size_t most_held = 4;

const term::SetUp& set_up_of(const Term& solve) {
  return *op_as<term::SetUp>(solve->inputs.back());
}

bool passes_on(const Node& x) { return dynamic_cast<const term::Identity*>(x.op.get()) != nullptr; }

const Term& matrix_of(const Term& solve) {
  const Term* x = solve->inputs.data();
  while (passes_on(**x)) x = (*x)->inputs.data();
  return *x;
}

/// A number for each term. Those with one number are certain to have one value.
std::vector<std::size_t> value_numbers(const Terms& terms) {
  if (std::all_of(terms.begin(), terms.end(), [&](const Term& x) { return x == terms[0]; }))
    return std::vector<std::size_t>(terms.size());
  const Ordered<Node> graph(terms);
  ValueNumbers numbers(graph);
  for (const Term& x : graph) passes_on(*x) ? numbers.add_as_input() : numbers.add();
  return graph.select(numbers.all(), terms);
}

/// The solves that have one label, each list in the order given.
template <class Label>
std::vector<Terms> grouped(const Terms& solves, const Label& label_of) {
  std::map<decltype(label_of(0)), std::size_t> places;
  std::vector<Terms> groups;
  for (std::size_t k = 0; k < solves.size(); ++k) {
    const auto [place, is_new] = places.try_emplace(label_of(k), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(solves[k]);
  }
  return groups;
}

/// Parts the passes of a checkpoint, but in the groups that have the most solves.
std::vector<Terms> within_checkpoints(std::vector<Terms> groups) {
  std::stable_sort(groups.begin(), groups.end(),
                   [](const Terms& a, const Terms& b) { return a.size() > b.size(); });
  std::vector<Terms> result;
  std::size_t held = 0;
  for (const Terms& group : groups) {
    const std::vector<Terms> passes = grouped(group, [&](std::size_t k) {
      const Term& matrix = matrix_of(group[k]);
      return matrix->is_recomputed ? matrix.get() : nullptr;
    });
    if (passes.size() == 1 || held++ < most_held) {
      result.push_back(group);
    } else {
      result.insert(result.end(), passes.begin(), passes.end());
    }
  }
  return result;
}

/// A solve reads a Factorization when the call runs, so an update between two would reach both.
void require_one_edition(const Terms& solves) {
  std::map<SetUpKey, std::uint64_t> editions;
  for (const Term& solve : solves) {
    term::for_all_leaves(set_up_of(solve), [&](const term::SetUp& op) {
      if (op.edition == 0 || editions.try_emplace(op.key, op.edition).first->second == op.edition)
        return;
      fail(
          "solve",
          "a Factorization was updated between two solves of one call, and both would get "
          "its last values: call factorize for each matrix, or write both solves after the update");
    });
  }
}

Term leaf_for(const Terms& group, bool outlives_call) {
  term::SetUp op;
  op.key = set_up_of(group[0]).key;
  op.is_shared = true;
  op.empty.outlives_call = outlives_call;
  bool is_recomputed = true;
  for (const Term& solve : group) {
    op.empty.columns += solve->cols;
    is_recomputed = is_recomputed && (solve->is_recomputed || matrix_of(solve)->is_recomputed);
    for (const auto& report : set_up_of(solve).reports) {
      if (std::find(op.reports.begin(), op.reports.end(), report) == op.reports.end())
        op.reports.push_back(report);
    }
  }
  const auto leaf = copy_on(term::set_up(group[0]->scalar, op), {});
  leaf->is_recomputed = is_recomputed;  // a pullback then makes it, and does not keep it
  return leaf;
}

using Leaves = std::unordered_map<const Node*, Term>;

/// A root's derivatives take over its last set-up. But a time loop's memory should go to its
/// states, and each live factorization needs an analysis of its own, so those of all but the last
/// few roots make their own when they run.
void part_early_roots(Terms steps, Leaves& leaves) {
  std::stable_sort(steps.begin(), steps.end(), [](const Term& a, const Term& b) {
    return std::pair(a->height, a->created) < std::pair(b->height, b->created);
  });
  std::vector<Terms> groups =
      grouped(steps, [&](std::size_t k) { return steps[k]->inputs.back().get(); });
  groups.erase(std::remove_if(groups.begin(), groups.end(),
                              [](const Terms& group) { return group.size() == 1; }),
               groups.end());
  std::stable_sort(groups.begin(), groups.end(),
                   [](const Terms& a, const Terms& b) { return a[0]->created > b[0]->created; });
  for (std::size_t k = most_held; k < groups.size(); ++k) {
    for (auto step = groups[k].begin() + 1; step != groups[k].end(); ++step) {
      const auto leaf = copy_on((*step)->inputs.back(), {});
      leaf->is_recomputed = true;  // a pullback then makes it, and does not keep it
      leaves[step->get()] = leaf;
    }
  }
}

}  // namespace

Terms share_set_ups(const Terms& roots, bool outlive_call) {
  constexpr Codes wanted = codes(Code::set_up);
  if (!contain(roots, wanted)) return roots;
  Terms all;
  for (const Term& x : Ordered<Node>(roots, [](const Node& y) { return !y.contains(wanted); })) {
    if (x->inputs.empty() || !x->inputs.back()->is(Code::set_up) || set_up_of(x).is_shared)
      continue;
    all.push_back(x);
  }
  if (all.empty()) return roots;
  require_one_edition(all);

  Terms of_roots;
  Terms solves;
  Terms matrices;
  for (const Term& x : all) {
    (set_up_of(x).is_of_root ? of_roots : solves).push_back(x);
    if (!set_up_of(x).is_of_root) matrices.push_back(matrix_of(x));
  }
  Leaves leaves;
  part_early_roots(std::move(of_roots), leaves);

  const std::vector<std::size_t> numbers = value_numbers(matrices);
  for (const Terms& group : within_checkpoints(grouped(solves, [&](std::size_t k) {
         const Op& op = *solves[k]->op;
         return std::tuple(numbers[k], op.support().structure.get(), std::type_index(typeid(op)),
                           set_up_of(solves[k]).key);
       }))) {
    const Term leaf = leaf_for(group, outlive_call);
    for (const Term& solve : group) leaves[solve.get()] = leaf;
  }
  if (leaves.empty()) return roots;
  return rewrite(roots, wanted, [&](const Term& x) -> Term {
    const auto found = leaves.find(x.get());
    if (found == leaves.end()) return nullptr;
    Terms inputs = x->inputs;
    inputs.back() = found->second;
    return copy_on(x, std::move(inputs));
  });
}

}  // namespace spadix::detail
