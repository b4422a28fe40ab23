#include <spadix/grad/differentiate.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {
namespace {

/// A sum with at most one part for each support, so that sparse contributions stay sparse. Once
/// there is a dense part, it absorbs the rest.
class Cotangent {
 public:
  void add(const Term& part) {
    if (term::constant_value(part) == 0.0) return;
    const Support support = term::densified_support(part);
    if (!parts_.empty() && (!support || !term::densified_support(parts_.front()))) {
      parts_ = {term::add(total(), part)};
      return;
    }
    for (Term& known : parts_) {
      if (term::densified_support(known) == support) {
        known = term::densify(support, term::add(known->inputs[0], part->inputs[0]));
        return;
      }
    }
    parts_.push_back(part);
  }

  const Terms& parts() const { return parts_; }

  Term total() const {
    Term sum = parts_.front();
    for (std::size_t k = 1; k < parts_.size(); ++k) sum = term::add(sum, parts_[k]);
    return sum;
  }

 private:
  Terms parts_;
};

}  // namespace

Terms differentiate(const Terms& results, const Terms& seeds, const Terms& arguments) {
  const Ordered<Node> graph(results);
  const std::vector<bool> active = graph.depending_on(
      arguments,
      [](const Node& node, std::size_t input) { return node.op->has_derivative(input); });
  std::vector<Cotangent> cotangents(graph.size());
  for (std::size_t k = 0; k < results.size(); ++k)
    cotangents[graph.index(results[k])].add(seeds[k]);

  for (std::size_t k = graph.size(); k-- > 0;) {
    const Term& node = graph[k];
    if (!active[k] || node->inputs.empty() || cotangents[k].parts().empty()) continue;
    const Terms parts =
        node->op->follows_support() ? cotangents[k].parts() : Terms{cotangents[k].total()};
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const std::size_t input = graph.index(node->inputs[i]);
      if (!active[input] || !node->op->has_derivative(i)) continue;
      for (const Term& part : parts) cotangents[input].add(node->op->adjoint(node, part, i));
    }
  }

  Terms gradients;
  for (const Term& argument : arguments) {
    const bool reached =
        graph.contains(argument) && !cotangents[graph.index(argument)].parts().empty();
    gradients.push_back(reached ? cotangents[graph.index(argument)].total()
                                : term::constant(0, argument->rows, argument->cols));
  }
  return gradients;
}

}  // namespace spadix::detail
