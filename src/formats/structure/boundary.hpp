// What fixing some of a square system's unknowns touches.
#pragma once

#include <spadix/formats/structure/entries.hpp>

namespace spadix::detail {

/// A canonical square support, and its whole diagonal. It is the same support if it has that.
Support with_diagonal(const Context& ctx, const Support& support);

struct Boundary {
  StructurePtr rows;      // a list of the fixed unknowns, ascending and each once
  StructurePtr diagonal;  // their places on the diagonal
  EntryMapPtr last;       // collects the last mention of each; null if the list was like that
};

/// For a list of unknowns in any order, with repeats.
Boundary boundary_of(const Context& ctx, const StructurePtr& list);

/// The entries of a canonical square support that lie in a row or a column of the boundary.
Support entries_on(const Context& ctx, const Support& support, const Boundary& boundary);

}  // namespace spadix::detail
