// Loops over the entries of a structure, for kernels.
#pragma once

#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

template <class Body>
struct EntryBody {
  Body body;
  Positions at;

  KOKKOS_FUNCTION void operator()(Offset p) const { body(p, at.rows[p], at.columns[p]); }
  KOKKOS_FUNCTION void operator()(Offset listed, Offset j) const {
    body(listed * at.width + j, at.rows[listed], j);
  }
};

/// Runs body(entry, row, column) for each entry.
template <class Body>
void for_entries(const Context& ctx, const char* label, const StructurePtr& structure,
                 const Body& body) {
  const EntryBody<Body> entry{body, positions_of(ctx, structure)};
  if (structure->row_list) {
    for_elements(ctx, label, structure->row_list->nnz, structure->cols, entry);
  } else {
    for_each(ctx, label, structure->nnz, entry);
  }
}

/// Row i has the positions [offsets[i], offsets[i + 1]).
struct RowEntries {
  const Offset* offsets;
  const Index* columns;
  const Offset* order;

  /// The stored entry at a position.
  KOKKOS_FUNCTION Offset entry(Offset p) const { return order != nullptr ? order[p] : p; }
};

/// Valid for as long as the structure is.
inline RowEntries row_entries(const Context& ctx, const Support& support) {
  const auto groups = row_groups(ctx, support);
  return {groups->offsets.get(), groups->columns.get(), groups->order.get()};
}

/// The work of a loop over one row, on average.
inline Offset work_per_row(const Support& support) {
  return 4 + 4 * support.nnz() / std::max<Offset>(support.rows(), 1);
}

/// The structure whose p-th entry has the position that key(p) encodes, as in Positions::key.
template <class Key>
StructurePtr from_keys(const Context& ctx, Offset rows, Offset cols, Offset nnz, const Key& key) {
  const auto row_buffer = ctx.allocate<Index>("spadix::pattern::row_indices", nnz);
  const auto column_buffer = ctx.allocate<Index>("spadix::pattern::columns", nnz);
  Index* row_indices = row_buffer.get();
  Index* columns = column_buffer.get();
  for_each(
      ctx, "spadix::pattern::build", nnz, KOKKOS_LAMBDA(Offset p) {
        const Offset position = key(p);
        row_indices[p] = static_cast<Index>(position >> 32);
        columns[p] = static_cast<Index>(position & max_extent);
      });
  return Structure::coordinates(ctx, rows, cols, nnz, row_buffer, column_buffer);
}

}  // namespace spadix::detail
