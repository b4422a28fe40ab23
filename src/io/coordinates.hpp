// The entries of a coordinate file.
#pragma once

#include <spadix/io/file_values.hpp>

namespace spadix::detail {

template <class Scalar>
struct FileEntry {
  Index row;
  Index column;
  Scalar value;
};

inline std::size_t fields_of_entry(const MatrixHeader& header) {
  return header.is_pattern ? 2 : header.is_complex ? 4 : 3;
}

/// The entry on the line that `fields` is at, which is the file's `number`th. Throws Error.
template <class Scalar>
FileEntry<Scalar> read_entry(const LineReader& lines, FieldReader& fields,
                             const MatrixHeader& header, Offset number);

/// A position above the diagonal, and the line that lists it.
struct UpperEntry {
  Index row;
  Index column;
  Offset line;
};

/// A symmetric file may use either triangle. If it has both (i, j) and (j, i), though, they could
/// be meant to add up or be one entry listed twice. This finds the first such of `upper`, or null,
/// given the mirror images of the entries below the diagonal.
const UpperEntry* first_in_both_triangles(const std::vector<UpperEntry>& upper,
                                          std::vector<std::pair<Index, Index>> mirrored);
[[noreturn]] void refuse_both_triangles(const LineReader& lines, const UpperEntry& entry);

}  // namespace spadix::detail
