#pragma once

#include <functional>
#include <map>
#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>
#include <tuple>

namespace spadix::detail {

/// Pushes restrictions and sums towards the leaves, one step of an op's hooks at a time. A hook
/// asks for the next step through this object, which hands out one node for each distinct request,
/// so that shared subexpressions stay shared.
class Rewriter {
 public:
  /// The rewritten roots. Leaves are kept as they are.
  static Terms apply(const Context& ctx, const Terms& roots);

  const Context& ctx() const { return ctx_; }

  /// `existing`, if given, is a node that computes the request already.
  Term restrict_to(const Term& x, const Support& support, const Term& existing = nullptr);
  Term sum(const Term& x, Axes axes, const Term& existing = nullptr);

  /// Whether one more restriction should be pushed into `x`. Past a few, each path through a graph
  /// could bring its own, and computing `x` once is cheaper.
  bool should_push(const Term& x, const Support& support);

 private:
  explicit Rewriter(const Context& ctx) : ctx_(ctx) {}

  Context ctx_;
  std::map<std::tuple<Term, StructurePtr, bool>, Term> restrictions_;
  std::map<std::tuple<Term, bool, bool>, Term> sums_;
  std::map<Term, double> pushed_;  // the cost so far, in elements
};

/// The roots after the rewriter, if the options allow it.
Terms rewritten(const Setting& setting, const Terms& roots);

/// The roots with each node exchanged for its replacement, of the same shape, unless that is null.
/// Nothing behind a replaced node is visited.
Terms substitute(const Terms& roots, const std::function<Term(const Term&)>& replacement);
Terms substitute(const Terms& roots, const std::map<Term, Term>& replacements);

}  // namespace spadix::detail
