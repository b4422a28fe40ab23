// A checkpoint is the part of a graph between gates: entries on everything that it reads from
// outside, and exits on its results. Gates are views that the rewriter does not look through.
#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/checkpoint.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {
namespace {

struct Gate final : term::Identity {
  Gate(std::int64_t its_id, bool exit) : id(its_id), is_exit(exit) {}

  std::int64_t id;
  bool is_exit;
};

Expr gated(const Expr& x, std::int64_t id, bool is_exit) {
  return make_expr("checkpoint", shape_of(x), {x}, [=](const Setting&, const Values& in) {
    const Term& term = in[0].term;
    if (term::constant_value(term)) return in[0];
    return Value{make_term<Gate>({term}, term->rows, term->cols, id, is_exit), in[0].support};
  });
}

struct Segment {
  std::int64_t id;
  int parent;                        // -1 for none
  std::vector<std::size_t> members;  // with those of the segments inside it, last first
};

/// Each segment comes after its parent. `owners` gets each node's innermost one.
std::vector<Segment> find_segments(const Ordered<Node>& graph, std::vector<int>& owners) {
  std::vector<Segment> segments;
  std::map<std::pair<std::int64_t, int>, int> known;
  for (std::size_t k = graph.size(); k-- > 0;) {
    const int owner = owners[k];
    for (int s = owner; s >= 0; s = segments[s].parent) segments[s].members.push_back(k);
    int of_inputs = owner;
    if (const auto* gate = op_as<Gate>(graph[k]); gate != nullptr && gate->is_exit) {
      const auto [found, is_new] =
          known.try_emplace({gate->id, owner}, static_cast<int>(segments.size()));
      if (is_new) segments.push_back({gate->id, owner, {}});
      of_inputs = found->second;
    } else if (gate != nullptr && owner >= 0 && segments[owner].id == gate->id) {
      of_inputs = segments[owner].parent;
    }
    for (const Term& input : graph[k]->inputs) owners[graph.index(input)] = of_inputs;
  }
  return segments;
}

}  // namespace

Exprs checkpointed(const std::function<Exprs()>& build) {
  const std::int64_t id = next_serial();
  const auto roots = formulas_of(build());

  // What is older than this call lies outside. The rest is copied, to read that through entries.
  const Ordered<Formula> graph(roots, id);
  std::vector<std::shared_ptr<const Formula>> copies;
  for (const auto& formula : graph) {
    if (formula->serial <= id) {
      copies.push_back(formula_of(gated(expr_of(formula), id, false)));
      continue;
    }
    auto copy = std::make_shared<Formula>(*formula);
    copy->inputs = graph.select(copies, formula->inputs);
    if (formula->differentiated > 0 && formula->inputs[formula->differentiated - 1]->serial <= id) {
      // A pullback that was recorded outside.
      std::copy_n(formula->inputs.begin(), formula->differentiated, copy->inputs.begin());
    }
    copies.push_back(std::move(copy));
  }
  Exprs results;
  for (const auto& root : roots) {
    const Expr variable = variable_of(expr_of(copies[graph.index(root)]));
    results.push_back(root->serial <= id ? expr_of(root)
                                         : from_variable(root->given, gated(variable, id, true)));
  }
  return results;
}

Terms with_recomputation(const Ordered<Node>& forward, const Terms& gradients) {
  const auto is_gate = [](const Term& x) { return op_as<Gate>(x) != nullptr; };
  if (std::none_of(forward.begin(), forward.end(), is_gate)) return gradients;
  std::vector<int> owners(forward.size(), -1);
  const std::vector<Segment> segments = find_segments(forward, owners);
  if (segments.empty()) return gradients;

  Terms read(forward.begin(), forward.end());  // what the gradients read in each node's place
  for (std::size_t s = 0; s < segments.size(); ++s) {
    std::unordered_map<const Node*, Term> copies;
    const std::vector<std::size_t>& members = segments[s].members;
    for (auto k = members.rbegin(); k != members.rend(); ++k) {
      const Term& node = forward[*k];
      Terms inputs;
      for (const Term& input : node->inputs) {
        const auto found = copies.find(input.get());
        inputs.push_back(found != copies.end() ? found->second : read[forward.index(input)]);
      }
      Term copy = node;
      if (op_as<Gate>(node) != nullptr) {
        copy = inputs[0];
      } else if (!term::is_source(node)) {
        const auto again = std::make_shared<Node>(node->op, inputs, node->rows, node->cols);
        again->serial = recomputed;
        copy = again;
      }
      copies[node.get()] = copy;
      if (owners[*k] == static_cast<int>(s)) read[*k] = copy;
    }
  }
  return substitute(gradients, [&](const Term& x) {
    return forward.contains(x) ? read[forward.index(x)] : nullptr;
  });
}

}  // namespace spadix::detail
