// How few products with a matrix, and with its transpose, give all its entries. A colour's seed has
// ones at the lines of that colour, and each entry of those lines stands alone in the product.
#pragma once

#include <functional>
#include <spadix/formats/structure/entries.hpp>

namespace spadix::detail {

/// The map that takes each target from the listed one of `count` sources, or for -1 from none.
EntryMapPtr picking(const Context& ctx, Offset count, const std::vector<Offset>& sources);

/// The colours of the columns, or of the rows.
struct LineColours {
  Offset count = 0;
  Offset lines = 0;
  Buffer<Index> colour;  // of each line, or -1
  /// Collects the entries from the products, one after another. Those of the other side are 0.
  EntryMapPtr entries;
};

struct Colouring {
  Offset count() const { return columns.count + rows.count; }

  LineColours columns;
  LineColours rows;
  /// A symmetric matrix needs no colours for rows. Its `entries` are one of each pair, and this
  /// distributes them to both.
  EntryMapPtr mirror;
};

/// Of a canonical structure, and kept with it. It is found on the host, and depends on nothing but
/// the pattern. check(count) may throw, to spare the search: it takes at least that many colours.
/// `only_rows` is for a matrix that is not symmetric, and of which only the transpose has products.
std::shared_ptr<const Colouring> colouring_of(const Context& ctx, const StructurePtr& structure,
                                              bool is_symmetric = false,
                                              const std::function<void(Offset)>& check = nullptr,
                                              bool only_rows = false);

}  // namespace spadix::detail
