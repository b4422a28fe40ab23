// Lookups that read their table directly. A value needs no sort, and all the lookups of one table
// share one grouping of their indices, and one kernel, for its cotangent.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// The elements of `x` at positions that may be unsorted and repeat, by rows in an array of rows x
/// cols. For whole rows, `cols` is that of `x`.
Term looked_up(const Setting& setting, const Value& x, const StructurePtr& positions, Offset rows,
               Offset cols);

/// The rows of `x`, in any format, that the whole rows `rows` list.
Value rows_of(const Setting& setting, const Value& x, const StructurePtr& rows);
/// The same for a sparse `x` and a list.
Value sparse_rows_of(const Context& ctx, const Value& x, const StructurePtr& list);

/// Whether `x` lies in the caller's memory, or is whole in any case. A lookup in anything else is a
/// restriction, which may spare computing the rest.
bool is_stored_table(const Term& x);

/// Whether `x` is rows that were looked up, so that a lookup in it can go to their table.
bool is_rows_of_table(const Setting& setting, const Term& x);

/// The list, if `x` is whole rows of its one input. Null otherwise.
StructurePtr list_of_lookup(const Term& x);
/// The map, if `x` sums the adjoint of a single lookup, as a `collect` of its one input does.
EntryMapPtr map_of_lookup_adjoint(const Term& x);

/// The sparse `a` times such rows, without an array of them. Null where that would not gain.
Term product_through_rows(const Setting& setting, const Value& a, const Term& x);
/// Where such a product can be other than zero. Null for any other node.
Support bound_of_product_through_rows(const Context& ctx, const Node& x);

/// Whether `x` is the adjoint of a lookup. It never runs, but goes to `merged_lookups`.
bool is_lookup_adjoint(const Term& x);
/// The sum of such adjoints, as sparse values: one for rows, and one for elements. Those of
/// `others` that are whole rows go into it, and the rest follow.
Values merged_lookups(const Context& ctx, const Terms& adjoints, const Values& others);

}  // namespace spadix::detail
