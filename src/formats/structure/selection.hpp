// The positions that indexing selects. Their cost follows what is selected, not the extents.
#pragma once

#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

/// Entries in one order, twice: where they land, which is canonical, and where they come from.
struct Selection {
  Support to;
  Support from;
};

/// Row k is the row of the canonical `support` that the k-th entry of `list` names.
Selection selected_rows(const Context& ctx, const Support& support, const StructurePtr& list);

/// The same rows, and the number of each of their entries among those of `support`, as a column in
/// a matrix of one row.
struct PickedRows {
  StructurePtr rows;
  StructurePtr entries;
};
PickedRows picked_rows(const Context& ctx, const Support& support, const StructurePtr& list);

/// The entries of a canonical support whose column, plus `shift`, lies in [0, cols).
Selection shifted_columns(const Context& ctx, const Support& support, Offset shift, Offset cols);

/// The entries of a canonical support with least <= column - row <= most.
Support band_of(const Context& ctx, const Support& support, Offset least, Offset most);

/// For a list that is a matrix of indices `width` wide: each element's own position, with the
/// index in place of its row (axis 0) or its column (axis 1).
StructurePtr indexed_positions(const Context& ctx, Offset rows, Offset cols, const Structure& list,
                               Offset width, int axis);

StructurePtr diagonal_positions(const Context& ctx, Offset rows, Offset cols);
/// For entries that all lie on the diagonal: their places along it, as one row.
StructurePtr diagonal_as_row(const Context& ctx, const StructurePtr& entries);
StructurePtr all_positions(const Context& ctx, Offset rows, Offset cols);
/// The whole rows [first, first + count).
StructurePtr row_range(const Context& ctx, Offset rows, Offset cols, Offset first, Offset count);

}  // namespace spadix::detail
