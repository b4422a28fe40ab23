#include <map>
#include <spadix/grad/ir/peers.hpp>
#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/checkpoint.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {
namespace {

/// A sum whose sparse parts stay sparse, on the union of their supports.
class Cotangent {
 public:
  void add(const Term& part) {
    if (term::constant_value(part) == 0.0) return;
    const Support support = term::densified_support(part);
    if (!support) {
      dense_ = dense_ ? term::add(dense_, part) : part;
      return;
    }
    const auto [found, is_new] =
        places_.try_emplace({support.structure, support.transposed}, sparse_.size());
    if (is_new) {
      sparse_.push_back({part->inputs[0], support});
    } else {
      Term& known = sparse_[found->second].term;
      known = term::add(known, part->inputs[0]);
    }
  }

  /// Null if nothing was added.
  Term total(const Context& ctx) const {
    if (sparse_.empty()) return dense_;
    const Term sparse = dense_term(merged(ctx, sparse_.data(), sparse_.size()));
    return dense_ ? term::add(dense_, sparse) : sparse;
  }

 private:
  static Value merged(const Context& ctx, const Value* parts, std::size_t count) {
    if (count == 1) return parts[0];
    const Value first = merged(ctx, parts, count / 2);
    return sparse_sum(ctx, first, merged(ctx, parts + count / 2, count - count / 2));
  }

  Term dense_;
  Values sparse_;
  std::map<std::pair<StructurePtr, bool>, std::size_t> places_;
};

}  // namespace

Terms differentiate(const Context& ctx, const Terms& results, const Terms& seeds,
                    const Terms& arguments) {
  const Ordered<Node> graph = oldest_first(results);
  const std::vector<bool> active = graph.depending_on(
      arguments,
      [](const Node& node, std::size_t input) { return node.op->has_derivative(input); });
  if (const Peers* peers = ctx.peers()) peers->check_replication(graph, active, results, seeds);
  std::vector<Cotangent> cotangents(graph.size());
  for (std::size_t k = 0; k < results.size(); ++k)
    cotangents[graph.index(results[k])].add(seeds[k]);

  for (std::size_t k = graph.size(); k-- > 0;) {
    const Term& node = graph[k];
    if (!active[k] || node->inputs.empty()) continue;
    const Term total = cotangents[k].total(ctx);
    if (!total) continue;
    const Term g = node->op->prepared(node, total);
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const std::size_t input = graph.input(k, i);
      if (active[input] && node->op->has_derivative(i))
        cotangents[input].add(node->op->adjoint(node, g, i));
    }
  }

  Terms gradients;
  for (const Term& argument : arguments) {
    const Term total =
        graph.contains(argument) ? cotangents[graph.index(argument)].total(ctx) : nullptr;
    gradients.push_back(total ? total : term::constant(0, argument->rows, argument->cols));
  }
  return with_recomputation(graph, gradients);
}

}  // namespace spadix::detail
