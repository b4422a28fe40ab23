// A Matrix Market file's banner and size line.
#pragma once

#include <spadix/io/fields.hpp>

namespace spadix::detail {

enum class Symmetry { general, symmetric, skew };

struct MatrixHeader {
  bool is_array = false;
  bool is_pattern = false;
  Symmetry symmetry = Symmetry::general;
  Offset rows = 0;
  Offset cols = 0;
  Offset listed = 0;  // entries or values in the file
  Offset size_line = 0;
};

MatrixHeader read_matrix_header(LineReader& lines, FieldReader& fields);

/// Throws Error if `found` entries or values are more than the header lists or, at the end, fewer.
void check_count(const LineReader& lines, const MatrixHeader& header, Offset found, bool at_end);

}  // namespace spadix::detail
