// Loops over the entries of a structure, for kernels.
#pragma once

#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/backends/primitives/spans.hpp>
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
    for_each<true>(ctx, label, structure->nnz, entry);
  }
}

/// The entries grouped into lines. Each row is a line unless most are empty, and then only those
/// with entries are.
struct RowEntries {
  Offset lines;
  const Index* listed;  // the row of each line, or null
  const Offset* offsets;
  const Index* columns;
  const Offset* order;

  KOKKOS_FUNCTION Offset row_of(Offset line) const {
    return listed != nullptr ? listed[line] : line;
  }
  KOKKOS_FUNCTION Span line(Offset k) const { return {offsets[k], offsets[k + 1]}; }
  KOKKOS_FORCEINLINE_FUNCTION Span row(Offset i) const {
    if (listed == nullptr) return line(i);
    const Index* rows = listed;
    const Offset k = bisect(lines, [&](Offset n) { return rows[n] >= i; });
    return k < lines && rows[k] == i ? line(k) : Span{0, 0};
  }
  /// The stored entry at a position.
  KOKKOS_FUNCTION Offset entry(Offset p) const { return order != nullptr ? order[p] : p; }
};

/// Valid for as long as the structure is. Its memory follows the entries.
RowEntries row_entries(const Context& ctx, const Support& support);

/// Whether some row has more entries than one chain of float sums may.
bool has_long_rows(const Context& ctx, const Support& support);

/// The entries of a row, on average.
inline Offset mean_length(const Support& support) {
  return support.nnz() / std::max<Offset>(support.rows(), 1);
}

/// The structure whose p-th entry has the position that key(p) encodes, as in Positions::key.
template <class Key>
StructurePtr from_keys(const Context& ctx, Offset rows, Offset cols, Offset nnz, const Key& key,
                       Structure::Order order = Structure::Order::unknown) {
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
  return Structure::coordinates(ctx, rows, cols, nnz, row_buffer, column_buffer, order);
}

}  // namespace spadix::detail
