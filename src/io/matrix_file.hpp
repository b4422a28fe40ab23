// Matrix Market text to and from host memory.
#pragma once

#include <functional>
#include <spadix/backends/runtime/types.hpp>
#include <string>
#include <vector>

namespace spadix::detail {

class Context;

/// A file's matrix with its symmetry expanded.
template <class Scalar>
struct MatrixFile {
  bool is_array = false;  // the values are then all the elements, by columns, with no indices
  Offset rows = 0;
  Offset cols = 0;
  std::vector<Index> row_indices;
  std::vector<Index> columns;
  std::vector<Scalar> values;
};

/// What a file declares, before the memory for it is taken.
struct DeclaredSize {
  bool is_array = false;
  Offset rows = 0;
  Offset cols = 0;
  double entries = 0;        // about how many there are with the symmetry expanded, or 0 so far
  bool is_unsorted = false;  // known not to be by rows and then columns without repeats

  /// "3 x 4", or "3 x 4 with 5 entries".
  std::string text() const;
};

/// Throws to refuse a size. It is called after the size line and, unless the file is short, again
/// with the entries. Once it accepts those, the parser reserves room for them.
using SizeCheck = std::function<void(const DeclaredSize&)>;

/// It uses the threads of `host`, unless that is null.
template <class Scalar>
MatrixFile<Scalar> parse_matrix_file(const std::string& path, const SizeCheck& check = {},
                                     const Context* host = nullptr);

template <class Scalar>
void save_matrix_file(const std::string& path, const MatrixFile<Scalar>& matrix);

}  // namespace spadix::detail
