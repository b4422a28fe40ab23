// Colours for a pattern's columns, such that no two of one colour have an entry in the same row.
#pragma once

#include <spadix/backends/runtime/types.hpp>
#include <vector>

namespace spadix::detail {

/// Compressed rows in the host's memory, each ascending.
struct HostRows {
  Offset rows() const { return static_cast<Offset>(offsets.size()) - 1; }
  Offset length(Offset i) const { return offsets[i + 1] - offsets[i]; }
  Offset longest() const;
  HostRows transposed() const;

  Offset cols = 0;
  std::vector<Offset> offsets = {0};
  std::vector<Index> columns = {};
};

struct ColumnColours {
  Offset count = 0;
  std::vector<Index> colour;  // -1 for an empty column
};

/// `columns` is the transpose of `rows`. It costs at most a pass over the entries for every 64
/// colours and, where rows are short, one for each entry of a row.
ColumnColours colour_columns(const HostRows& rows, const HostRows& columns);

}  // namespace spadix::detail
