#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/passes/recompute.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/cotangent.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <unordered_map>
#include <unordered_set>

namespace spadix::detail {
namespace {

Term zeros(const TensorType& type) { return term::constant(0, type.scalar, type.rows, type.cols); }

/// The cotangents of a graph's nodes, and of each output of those that have several.
class Cotangents {
 public:
  explicit Cotangents(const Ordered<Node>& graph) : graph_(graph), by_node_(graph.size()) {}

  void add(std::size_t k, const Term& part) {
    if (graph_[k]->op->kind != Op::Kind::output) return by_node_[k].add(part);
    std::vector<Cotangent>& all = by_output_[graph_.input(k, 0)];
    all.resize(graph_[k]->inputs[0]->outputs.size());
    all[static_cast<const OutputOp&>(*graph_[k]->op).index].add(part);
  }

  /// Null if nothing was added.
  Term total(const Context& ctx, std::size_t k) const {
    if (graph_[k]->outputs.empty()) return by_node_[k].total(ctx);
    const auto found = by_output_.find(k);
    if (found == by_output_.end()) return nullptr;
    Terms members;
    bool any = false;
    for (const Cotangent& output : found->second) {
      const Term own = output.total(ctx);
      any = any || own;
      members.push_back(own ? own : zeros(graph_[k]->outputs[members.size()]));
    }
    return any ? tuple_of(members) : nullptr;
  }

 private:
  const Ordered<Node>& graph_;
  std::vector<Cotangent> by_node_;
  std::unordered_map<std::size_t, std::vector<Cotangent>> by_output_;
};

/// The nodes that were made after `since` run where the request stood, in their own order.
void take_turn_of(const Node& request, const Terms& gradients, std::int64_t since) {
  std::vector<const Node*> pending;
  const auto visit = [&](const Term& x) {
    if (x->turn <= since) return;
    x->turn = request.turn;
    pending.push_back(x.get());
  };
  std::for_each(gradients.begin(), gradients.end(), visit);
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    std::for_each(node->inputs.begin(), node->inputs.end(), visit);
  }
}

/// Forward mode is the adjoint of a pullback, in which each joint becomes the place where one
/// node's tangent is summed. Without them, the tangent of (a - b) + c could add c first.
Term joint(const Term& g) { return make_term<term::Identity>({g}, g->rows, g->cols, Code::other); }

const term::JointAdjoint* joint_adjoint_of(const Node& x) {
  return x.op->calls_user() ? dynamic_cast<const term::JointAdjoint*>(x.op.get()) : nullptr;
}

/// The outputs of a pullback, or nothing if another must be answered first.
Terms answer(const Context& ctx, const Node& request,
             const std::unordered_set<const Node*>& all_variables) {
  const auto [results, seeds, variables] = term::Request(request);
  std::unordered_set<const Node*> marks;
  for (const Term& x : variables) {
    if (x->is(Code::mark)) marks.insert(x.get());
  }
  Ordered<Node> graph(results,
                      [&](const Node& x) { return x.is(Code::mark) && marks.count(&x) > 0; });
  graph.sort_by_age();
  const std::vector<bool> active = graph.depending_on(
      variables,
      [](const Node& node, std::size_t input) { return node.op->has_derivative(input); });
  if (contain(results, codes(Code::pullback))) {
    // One that does not depend on the variables is a constant, unless a checkpoint must copy it.
    const bool has_gates =
        std::any_of(graph.begin(), graph.end(), [](const Term& x) { return x->is(Code::gate); });
    for (std::size_t k = 0; k < graph.size(); ++k) {
      if (graph[k]->is(Code::pullback) && (active[k] || has_gates)) return {};
    }
  }
  if (const Coordinator* coordinator = ctx.coordinator())
    coordinator->check_derivative(graph, active, results, seeds);

  const bool is_for_forward_mode =
      all_variables.count(seeds[0].get()) > 0 && seeds[0]->inputs.empty();
  const std::int64_t start = next_tick();
  Cotangents cotangents(graph);
  for (std::size_t k = 0; k < results.size(); ++k)
    cotangents.add(graph.index(results[k]), seeds[k]);
  for (std::size_t k = graph.size(); k-- > 0;) {
    const Term& node = graph[k];
    if (!active[k] || graph.arity(k) == 0) continue;
    Term total = cotangents.total(ctx, k);
    if (!total) continue;
    if (is_for_forward_mode && node->outputs.empty()) total = joint(total);
    if (const auto* op = joint_adjoint_of(*node)) {
      std::vector<bool> wanted(graph.arity(k));
      for (std::size_t i = 0; i < wanted.size(); ++i)
        wanted[i] = active[graph.input(k, i)] && node->op->has_derivative(i);
      const Terms all = op->cotangents(node, total, wanted);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        if (wanted[i]) cotangents.add(graph.input(k, i), all[i]);
      }
      continue;
    }
    const bool is_across = (codes(node->op->code) & across_members) != 0;
    const Term g = node->op->prepared(node, is_across ? repeated(total, node->members) : total);
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const std::size_t input = graph.input(k, i);
      if (!active[input] || !node->op->has_derivative(i)) continue;
      const Term own = node->op->adjoint(node, g, i);
      const bool is_shared =
          !is_across && node->op->kind != Op::Kind::output && graph[input]->members == 1;
      cotangents.add(input, is_shared ? term::member_sum(own, node->members) : own);
    }
  }

  Terms gradients;
  for (const Term& x : variables) {
    const Term total = graph.contains(x) ? cotangents.total(ctx, graph.index(x)) : nullptr;
    gradients.push_back(repeated(total ? total : zeros(*x), x->members));
  }
  take_turn_of(request, gradients, start);
  return contain(results, codes(Code::gate)) ? with_recomputation(graph, gradients) : gradients;
}

}  // namespace

Terms differentiate(const Context& ctx, const Terms& roots) {
  std::unordered_map<const Node*, Terms> answers;
  std::unordered_set<const Node*> kept_marks;
  Ordered<Node> graph(roots, [](const Node& x) { return !x.contains(codes(Code::pullback)); });
  graph.sort_by_age();
  Terms requests;
  std::unordered_set<const Node*> all_variables;
  for (const Term& x : graph) {
    if (!x->is(Code::pullback)) continue;
    requests.push_back(x);
    for (const Term& variable : term::Request(*x).variables) all_variables.insert(variable.get());
  }
  for (const Term& x : requests) {
    if (Terms outputs = answer(ctx, *x, all_variables); !outputs.empty()) {
      answers[x.get()] = std::move(outputs);
      continue;
    }
    for (const Term& variable : term::Request(*x).variables) kept_marks.insert(variable.get());
  }
  return rewrite(roots, codes(Code::pullback, Code::mark), [&](const Term& x) -> Term {
    if (x->is(Code::mark)) return kept_marks.count(x.get()) == 0 ? x->inputs[0] : nullptr;
    if (x->op->kind != Op::Kind::output) return nullptr;
    const auto found = answers.find(x->inputs[0].get());
    return found != answers.end() ? found->second[static_cast<const OutputOp&>(*x->op).index]
                                  : nullptr;
  });
}

Terms without_scaffolding(const Terms& roots) {
  return rewrite(roots, codes(Code::mark, Code::surrogate), [](const Term& x) {
    return x->is(Code::mark) || x->is(Code::surrogate) ? x->inputs[0] : nullptr;
  });
}

}  // namespace spadix::detail
