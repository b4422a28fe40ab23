// How a cotangent of eigenpairs depends on those pairs. Its value at one point cannot show that the
// caller's function ignores a cluster's basis, so the tests also ask what it would be nearby.
#pragma once

#include <spadix/grad/rules/cluster_terms.hpp>

namespace spadix::detail::term {

/// w or V as the caller's function gets it, which is where such a dependence starts.
enum class EigenPart { values, vectors };
Term handed_out(const EigenFormPtr& form, EigenPart part, const Term& x);

class CotangentGraph {
 public:
  CotangentGraph(const EigenForm& form, const Term& cotangent);

  const Ordered<Node>& nodes() const { return graph_; }

  /// Whether a solver, or a custom op that may hold one, lies between V and the cotangent.
  bool passes_a_solver() const;

  // Each of the rest is null if the cotangent does not depend on that part, or only by a path that
  // is too long, or that holds an op which cannot be taken along.

  /// The pullback of a seed to w. What is already symmetric in w adds nothing, so other
  /// eigenproblems count as constant: each would ask the same, and double the graph.
  Term pulled_back_to_values(const Term& seed) const;
  /// The pullback of a seed to V. A custom op may lack the kernels for that.
  Term pulled_back_to_vectors(const Term& seed) const;
  /// The cotangent where a step is added to w or V. A set-up serves only its own matrix, so no
  /// solver may be on the path.
  Term after_step(EigenPart part, const Term& step) const;

 private:
  /// For each node, whether it is on the path.
  using Path = std::vector<bool>;

  const Terms& sources(EigenPart part) const { return sources_[static_cast<std::size_t>(part)]; }
  bool is_foreign(const Node& x) const;
  template <class Holds>
  bool passes(const Path& path, const Holds& holds) const;
  bool can_copy(const Path& path, EigenPart part, std::ptrdiff_t most) const;
  std::ptrdiff_t longest_probe(const Path& path) const;
  Term copied(const Path& path, EigenPart part, const Term& source) const;
  Term pulled_back(const Path& path, EigenPart part, const Term& seed) const;

  const EigenForm& form_;
  Term cotangent_;
  Ordered<Node> graph_;
  std::array<Terms, 2> sources_;
  Path from_vectors_;  // by inputs that have a derivative
};

}  // namespace spadix::detail::term
