// Making a graph from a graph. Nodes never change, so whatever reads a replaced node is copied.
#pragma once

#include <functional>
#include <map>
#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Gives a term of the same type as a node, or null to keep that.
using Replacement = std::function<Term(const Term&)>;

/// The roots with each node exchanged for its replacement. Nothing behind a replaced node is
/// visited.
Terms substitute(const Terms& roots, const Replacement& replacement);
Terms substitute(const Terms& roots, const std::map<Term, Term>& replacements);

/// The same, but each replacement is rebuilt in its turn, and only nodes that contain one of the
/// codes are visited.
Terms rewrite(const Terms& roots, Codes within, const Replacement& replacement);

}  // namespace spadix::detail
