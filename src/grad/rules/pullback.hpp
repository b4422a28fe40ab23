// A request for a derivative, which the pass `differentiate` answers.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// `x` as a variable of its own: a derivative by it does not count other uses of `x`.
Term mark(const Term& x);

/// The cotangent of each variable, which is a leaf or a mark, given a seed for each result. They
/// are the outputs of one node.
Terms pullback(const Terms& results, const Terms& seeds, const Terms& variables);

/// The inputs of that node.
struct Request {
  explicit Request(const Node& pullback);

  Terms results;
  Terms seeds;
  Terms variables;
};

/// A second base for an op that `calls_user`, and whose inputs' cotangents come from one piece of
/// work that depends on which are wanted. `differentiate` asks it in place of `prepared` and
/// `adjoint`, and sums nothing over members.
class JointAdjoint {
 public:
  virtual ~JointAdjoint() = default;
  /// One for each input. Only the wanted ones are read.
  virtual Terms cotangents(const Term& self, const Term& g,
                           const std::vector<bool>& wanted) const = 0;
};

}  // namespace spadix::detail::term
