// Structures from users' index arrays, which are checked and copied on the instance.
#pragma once

#include <spadix/formats/structure/index_view.hpp>

namespace spadix::detail {

/// A shared buffer, if there is one, holds the same integers and is kept in place of a copy.
StructurePtr validated_csr(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_offsets, const Integers& columns,
                           const Buffer<Offset>& shared_offsets = nullptr,
                           const Buffer<Index>& shared_columns = nullptr);
StructurePtr validated_coo(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_indices, const Integers& columns);
StructurePtr validated_hybrid(const Context& ctx, Offset rows, Offset cols,
                              const Integers& row_indices);

/// The indices as a list of rows, each below `bound`, with -1 for an ignored one. `unit` names what
/// they count. Both functions wait once, and return `last` if it would come out the same.
StructurePtr validated_list(const Context& ctx, const char* op, const Integers& indices,
                            Offset bound, const char* unit, const StructurePtr& last = nullptr);
/// The bags x count structure in which bag b has the columns [offsets[b], offsets[b + 1]).
StructurePtr validated_bags(const Context& ctx, const char* op, const Integers& offsets,
                            Offset count, const StructurePtr& last = nullptr);
/// Raises `flag`, in the instance's memory, above 0 unless a list or bags, made from as many
/// integers, would come out the same from these.
void flag_change(const Context& ctx, const Integers& integers, const Structure& validated,
                 double* flag);

/// Throws unless `values` is contiguous and has one element for each entry.
void check_values(const char* format, const StructurePtr& structure, const Array& values);

/// Throws for the null structure of a default-constructed matrix.
const StructurePtr& existing(const char* format, const StructurePtr& structure);

}  // namespace spadix::detail
