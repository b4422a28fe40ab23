#include <set>
#include <spadix/grad/passes/closure.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>

namespace spadix::detail {
namespace {

/// The nodes between the variables and the results. A request among them brings those between its
/// own variables and results, since it can only be answered with them.
std::set<Term> nodes_between(const Terms& results, const Terms& variables, std::int64_t since) {
  std::set<Term> inside;
  Terms requests;
  const auto add = [&](const Terms& ends, const Terms& starts, std::int64_t first) {
    const Ordered<Node> graph(ends, [&](const Node& x) { return x.created <= first; });
    const std::vector<bool> depends =
        graph.depending_on(starts, [](const Node&, std::size_t) { return true; });
    for (std::size_t k = 0; k < graph.size(); ++k) {
      bool reads_one = false;
      for (std::size_t i = 0; i < graph.arity(k); ++i)
        reads_one = reads_one || depends[graph.input(k, i)];
      if (reads_one && inside.insert(graph[k]).second && graph[k]->is(Code::pullback))
        requests.push_back(graph[k]);
    }
  };
  add(results, variables, since);
  while (!requests.empty()) {
    const term::Request request(*requests.back());
    requests.pop_back();
    std::int64_t first = std::numeric_limits<std::int64_t>::max();
    for (const Term& x : request.variables) first = std::min(first, x->created);
    add(request.results, request.variables, std::min(first, since));
  }
  return inside;
}

/// Gives what stands for an outside node within a closure.
class Captures {
 public:
  Captures(Closure& closure, Codes looked_through) : closure_(closure), codes_(looked_through) {}

  Term of(const Term& x, int levels = most_levels) {
    if (x->is(Code::set_up) || (x->is(Code::number) && !term::is_variable(x))) return x;
    if (const auto known = stand_ins_.find(x); known != stand_ins_.end()) return known->second;
    Term own;
    if (levels > 0 && (codes(x->op->code) & codes_) != 0) {
      Terms inputs;
      inputs.reserve(x->inputs.size());
      for (const Term& input : x->inputs) inputs.push_back(of(input, levels - 1));
      own = copy_on(x, std::move(inputs));
    } else {
      own = closure_.holes.emplace_back(term::hole(*x));
      closure_.captured.push_back(x);
    }
    closure_.originals[own] = x;
    return stand_ins_[x] = own;
  }

 private:
  static constexpr int most_levels = 8;

  Closure& closure_;
  Codes codes_;
  std::map<Term, Term> stand_ins_;
};

}  // namespace

Closure closure_of(const Terms& results, const std::map<Term, Term>& variables, std::int64_t since,
                   Codes looked_through) {
  Terms starts;
  starts.reserve(variables.size());
  for (const auto& [variable, replacement] : variables) starts.push_back(variable);
  const std::set<Term> inside = nodes_between(results, starts, since);

  Closure closure;
  Captures captures(closure, looked_through);
  closure.results = substitute(results, [&](const Term& x) -> Term {
    if (const auto found = variables.find(x); found != variables.end()) return found->second;
    return inside.count(x) > 0 ? nullptr : captures.of(x);
  });
  return closure;
}

Terms instantiated(const Terms& results, const std::map<Term, Term>& given, const CopiedOp& op_of) {
  const Ordered<Node> graph = oldest_first(results);
  Terms copies;
  copies.reserve(graph.size());
  for (const Term& x : graph) {
    if (x->inputs.empty() && !x->is(Code::set_up)) {
      const auto found = given.find(x);
      copies.push_back(found != given.end() ? found->second : x);
      continue;
    }
    const auto node = std::make_shared<Node>(op_of(*x), graph.select(copies, x->inputs),
                                             static_cast<const TensorType&>(*x), x->outputs);
    node->is_recomputed = x->is_recomputed;
    copies.push_back(node);
  }
  return graph.select(copies, results);
}

}  // namespace spadix::detail
