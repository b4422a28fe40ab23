// A pattern rewritten for products with one column. A bundle is as many rows as a vector has lanes,
// which are summed side by side. A section is a header and then bundles of one kind and length, so
// that its loops' branches are predictable. The values stay where the caller has them.
#pragma once

#include <spadix/backends/primitives/row_groups.hpp>

namespace spadix::detail {

struct BundleSection {
  enum class Kind : std::uint8_t {
    /// Consecutive rows, each the one before moved by a column, as in a stencil. It holds the
    /// columns of the first.
    shifted,
    /// Consecutive rows with the same columns, as the unknowns of one node have. It holds those.
    equal,
    /// Rows that fill the same number of vectors. Each bundle holds its members, and then its
    /// columns, a vector of each row in turn.
    mixed,
    /// Rows that are summed one by one. It holds their 16-bit numbers, and then their columns.
    single
  };

  Offset first_position;
  Index first_row;
  Index first_column;    // what `mixed` and `single` count their columns from
  std::uint32_t bytes;   // up to the next section
  std::uint32_t summed;  // the entries from `first_position` on that earlier sections have
  std::uint16_t rows;
  std::uint16_t length;  // of a row, or for `mixed` of its vectors
  Kind kind;
  bool is_narrow;  // whether `mixed` and `single` have 16-bit columns

  template <class T>
  T* body() {
    return reinterpret_cast<T*>(this + 1);
  }
  template <class T>
  const T* body() const {
    return reinterpret_cast<const T*>(this + 1);
  }
};

/// A row of a bundle, counted from its section's first row and position.
struct BundleMember {
  std::uint16_t row;
  std::uint16_t position;
  std::uint32_t padding;  // the lanes of its last vector that it does not fill
};

/// Lists of columns are padded to whole vectors, and the row numbers of `single` to these many.
inline constexpr Offset row_number_padding = 4;

/// Rows out of order are at most about this many entries apart.
inline constexpr Offset bundle_window = 2048;

/// The sections of the rows up to `end_row`.
struct Bundles {
  const char* begin = nullptr;
  const char* end = nullptr;
  Offset end_row = 0;
};

/// Enough for nearly any rows, in a multiple of 8 bytes.
Offset bundle_bytes(Offset rows, Offset cols, Offset entries);

/// Writes the sections of the rows [first, end), or of as many as `bytes` have room for. It
/// allocates nothing.
Bundles bundle_rows(const RowGroups& groups, Offset first, Offset end, int lanes, char* memory,
                    Offset bytes);

}  // namespace spadix::detail
