// Structures made from structures. A canonical structure is sorted by row, then column, and has no
// repeats. Each result is computed once and kept with its operands.
#pragma once

#include <spadix/formats/structure/entries.hpp>

namespace spadix::detail {

struct Matches;

struct Mapped {
  StructurePtr structure;
  EntryMapPtr map;  // null if the values stay as they are
};

/// The canonical form, and the map that collects the caller's entries into it.
Mapped coalesced(const Context& ctx, const StructurePtr& structure);

/// That map, with only the first of each set of repeats.
EntryMapPtr first_entries(const Context& ctx, const StructurePtr& structure);

/// The map that collects the values of the canonical `source` at the positions of `target`, which
/// has no repeats.
EntryMapPtr lookup(const Context& ctx, const Support& source, const Support& target);

/// Some of the entries, in their order. Null if that is all of them, and not kept.
StructurePtr subset(const Context& ctx, const StructurePtr& structure, const Matches& kept);

/// The positions in either, and in both, of two canonical supports of one shape.
Support united(const Context& ctx, const Support& a, const Support& b);
Support intersected(const Context& ctx, const Support& a, const Support& b);

/// The positions of `a` that `b` has once each of its axes of extent 1 is repeated. Both are
/// canonical.
Support covered(const Context& ctx, const Support& a, const Support& b);

/// A canonical structure with each axis of extent 1 repeated, and the map that distributes its
/// values over the result.
Mapped repeated(const Context& ctx, const StructurePtr& structure, Offset rows, Offset cols);

/// Whole rows of `cols` columns: those in which `support` has an entry.
StructurePtr enclosing_rows(const Context& ctx, const Support& support, Offset cols);

/// Whether a number for each row would take far more memory than the pattern does.
bool is_hypersparse(const Support& support);

/// A matrix without its empty rows.
struct CompactRows {
  StructurePtr list;     // the rows that have entries, ascending
  StructurePtr entries;  // in the same order as before, each in the row of its place in the list
};
CompactRows compact_rows(const Context& ctx, const Support& support);

/// The entries whose value is not zero, as for `subset`.
StructurePtr nonzero_entries(const Context& ctx, const StructurePtr& structure,
                             const Array& values);

/// The positions of the elements that are not zero. Not kept, since it follows from values.
StructurePtr nonzeros(const Context& ctx, const Array& dense);

}  // namespace spadix::detail
