// A Matrix Market file's banner and size line.
#pragma once

#include <spadix/io/fields.hpp>

namespace spadix::detail {

enum class Symmetry { general, symmetric, skew, hermitian };

struct MatrixHeader {
  bool is_array = false;
  bool is_pattern = false;
  bool is_complex = false;
  Symmetry symmetry = Symmetry::general;  // never hermitian for a real file
  Offset rows = 0;
  Offset cols = 0;
  Offset listed = 0;  // entries or values in the file
  Offset size_line = 0;
};

/// Throws Error if the file is complex and `type`, which it is to be read as, is not.
MatrixHeader read_matrix_header(LineReader& lines, FieldReader& fields,
                                ScalarType type = ScalarType::complex_double);

/// Throws Error if `found` entries or values are more than the header lists or, at the end, fewer.
void check_count(const LineReader& lines, const MatrixHeader& header, Offset found, bool at_end);

/// Throws Error for a line whose value the file's symmetry does not allow on the diagonal.
[[noreturn]] void refuse_diagonal(const LineReader& lines, const MatrixHeader& header, Offset line);

}  // namespace spadix::detail
