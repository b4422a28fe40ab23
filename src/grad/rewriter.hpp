#pragma once

#include <map>
#include <spadix/grad/node.hpp>
#include <tuple>

namespace spadix::detail {

/// Pushes restrictions and sums towards the leaves, one step of an op's hooks at a time. A hook
/// asks for the next step through this object, which hands out one node for each distinct request,
/// so that shared subexpressions stay shared.
class Rewriter {
 public:
  /// The rewritten roots. Leaves are kept as they are.
  static Terms apply(const Terms& roots);

  /// `existing`, if given, is a node that computes the request already.
  Term restrict_to(const Term& x, const Support& support, const Term& existing = nullptr);
  Term sum(const Term& x, Axes axes, const Term& existing = nullptr);

 private:
  std::map<std::tuple<Term, StructurePtr, bool>, Term> restrictions_;
  std::map<std::tuple<Term, bool, bool>, Term> sums_;
};

/// The roots with each key of `replacements` exchanged for its value, which has the same shape.
Terms substitute(const Terms& roots, const std::map<Term, Term>& replacements);

}  // namespace spadix::detail
