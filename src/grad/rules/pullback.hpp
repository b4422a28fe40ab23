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

}  // namespace spadix::detail::term
