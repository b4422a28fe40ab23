// The structures behind lookups. Their entries are in the order in which they are read, and may
// repeat. Each is kept with its operands.
#pragma once

#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

/// The entries of `a` and then those of `b`. They have one shape, and both or neither are whole
/// rows.
StructurePtr stacked(const Context& ctx, const StructurePtr& a, const StructurePtr& b);

/// Of the whole rows `rows`, those at the places that `list` names.
StructurePtr relisted(const Context& ctx, const StructurePtr& rows, const StructurePtr& list);

/// The product of a matrix with the whole rows `rows` of a table, as one with the table itself.
struct ThroughRows {
  StructurePtr product;  // the matrix, with the table's row in place of each column
  StructurePtr reads;    // the whole row that each entry reads; null if those are `rows`
  StructurePtr spread;   // the matrix with entry k in column k; null if it is so already
};
ThroughRows through_rows(const Context& ctx, const StructurePtr& matrix, const StructurePtr& rows);

/// For a list with -1 for ignored indices: the matrix that has (k, list[k]) for all the others.
StructurePtr without_ignored(const Context& ctx, const Structure& list);

/// Bags, of which only the columns that are rows of `kept` remain, numbered in order.
struct KeptBags {
  StructurePtr bags;
  StructurePtr places;  // those columns, in a matrix of one row
  StructurePtr rows;    // the whole rows, `width` wide, that the columns of `kept` name
};
KeptBags kept_bags(const Context& ctx, const StructurePtr& bags, const StructurePtr& kept,
                   Offset width);

}  // namespace spadix::detail
