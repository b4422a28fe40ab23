// Copying and summing whole rows of dense arrays, at listed places: the kernels of lookups.
// They take batches, and what they read may have one member for all.
#pragma once

#include <spadix/formats/structure/entries.hpp>

namespace spadix::detail {

/// Row k of `out` becomes row list[k] of `table`.
void copy_listed_rows(const Context& ctx, const char* label, const Index* list, const Array& table,
                      const Array& out);

/// Consecutive sources of a map, each a row of the map's width.
struct SourceRows {
  Offset count;
  Array rows;
  /// If not null, source k is weights[k] times the row lines[k]. Otherwise it is row k.
  const Index* lines = nullptr;
  Array weights = {};
};

/// `collect`, for sources that lie in several arrays. Those past the last of these add nothing.
void collect_rows(const Context& ctx, const EntryMap& map, const std::vector<SourceRows>& sources,
                  const Array& targets);

}  // namespace spadix::detail
