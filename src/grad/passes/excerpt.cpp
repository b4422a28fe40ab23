#include <set>
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/excerpt.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>

namespace spadix::detail {
namespace {

/// The nodes that depend on `x`, or on a variable of a request among them.
std::set<Term> dependent_nodes(const Term& y, const Term& x) {
  std::set<Term> variables{x};
  for (;;) {
    std::int64_t lowest = x->height;
    for (const Term& variable : variables) lowest = std::min(lowest, variable->height);
    const Ordered<Node> graph(Terms(1, y), [&](const Node& node) { return node.height <= lowest; });
    const std::vector<bool> depends = graph.depending_on(
        Terms(variables.begin(), variables.end()), [](const Node&, std::size_t) { return true; });

    const std::size_t known = variables.size();
    std::set<Term> found;
    for (std::size_t k = 0; k < graph.size(); ++k) {
      if (!depends[k]) continue;
      found.insert(graph[k]);
      if (!graph[k]->is(Code::pullback)) continue;
      const term::Request request(*graph[k]);
      variables.insert(request.variables.begin(), request.variables.end());
    }
    if (variables.size() == known) return found;
  }
}

}  // namespace

Excerpt::Excerpt(const Term& y, const Term& x) : variable_(term::hole(*x)) {
  // Rules look through these, to see a number or a pattern.
  constexpr Codes telling = codes(Code::broadcast, Code::transpose, Code::repeat, Code::densify);
  const std::set<Term> dependent = dependent_nodes(y, x);
  originals_[variable_] = x;
  result_ = substitute({y}, [&](const Term& node) -> Term {
    if (node == x) return variable_;
    if (node->inputs.empty() || (codes(node->op->code) & telling) != 0 || dependent.count(node) > 0)
      return nullptr;
    return originals_.emplace(term::hole(*node), node).first->first;
  })[0];
}

Term Excerpt::restored(const Term& made) const { return substitute({made}, originals_)[0]; }

}  // namespace spadix::detail
