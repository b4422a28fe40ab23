// Functions within a graph: cutting one out, and writing it into a graph again.
#pragma once

#include <spadix/grad/ir/rebuild.hpp>

namespace spadix::detail {

/// The part of a graph that depends on some variables, with a hole for each value that it reads
/// from the rest. Passes may work on it while the rest is still being lowered, and their time does
/// not grow with what came before.
struct Closure {
  Terms results;
  Terms holes;
  /// What each hole stands for.
  Terms captured;
  /// The same, and also for the copies of nodes that it looks through.
  std::map<Term, Term> originals;
};

/// Rules and passes look through these, to see a number or a pattern.
inline constexpr Codes telling_codes =
    codes(Code::broadcast, Code::transpose, Code::repeat, Code::densify);

/// Each variable is a leaf or a mark, and is replaced by the term that goes with it. No node that
/// was created before `since` may depend on one. Constants and `set_up` leaves stay inside, and so
/// do a few levels of the ops with the given codes.
Closure closure_of(const Terms& results, const std::map<Term, Term>& variables, std::int64_t since,
                   Codes looked_through = telling_codes);

/// The op for a new copy of a node.
using CopiedOp = std::function<std::shared_ptr<const Op>(const Node&)>;

/// A new copy of a closed graph on the terms that are given for its holes. It runs where any new
/// nodes would, in its own order, and has `set_up` leaves of its own.
Terms instantiated(const Terms& results, const std::map<Term, Term>& given, const CopiedOp& op_of);

}  // namespace spadix::detail
