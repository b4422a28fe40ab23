#include <algorithm>
#include <spadix/io/coordinates.hpp>

namespace spadix::detail {
namespace {

Index read_index(const LineReader& lines, const FieldReader& fields, std::size_t k,
                 const char* what, Offset extent) {
  const Offset index = fields.whole_number(k, what);
  if (index < 1 || index > extent) {
    lines.fail(what, " ", index, " is out of range: it must be from 1 to ", extent,
               index == 0 ? " (Matrix Market counts from 1)" : "");
  }
  return static_cast<Index>(index - 1);
}

template <class Scalar>
Scalar read_value(const FieldReader& fields, const MatrixHeader& header) {
  using Real = RealOf<Scalar>;
  if constexpr (is_complex_scalar<Scalar>) {
    if (header.is_complex) {
      const Real real = fields.real_number<Real>(2, "the real part");
      return {real, fields.real_number<Real>(3, "the imaginary part")};
    }
  }
  return header.is_pattern ? Real{1} : fields.real_number<Real>(2, "the value");
}

}  // namespace

template <class Scalar>
FileEntry<Scalar> read_entry(const LineReader& lines, FieldReader& fields,
                             const MatrixHeader& header, Offset number) {
  const std::size_t count = fields_of_entry(header);
  check_count(lines, header, number, false);
  if (fields.size() != count) {
    const std::string message =
        join("expected a row",
             header.is_pattern   ? " and a column"
             : header.is_complex ? ", a column, a real and an imaginary part"
                                 : ", a column and a value",
             ", but found ", quoted_text(fields.line()));
    const Offset line = lines.line_number();
    const bool is_cut = fields.size() < count && !fields.next(count);
    lines.fail_at(line, message + (is_cut ? ": the file is truncated" : ""));
  }
  const Index i = read_index(lines, fields, 0, "the row index", header.rows);
  const Index j = read_index(lines, fields, 1, "the column index", header.cols);
  const auto value = read_value<Scalar>(fields, header);
  if (i == j && !suits_diagonal(header, value)) refuse_diagonal(lines, header, lines.line_number());
  return {i, j, value};
}
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define SPADIX_READ_ENTRY(Scalar)                                                             \
  template FileEntry<Scalar> read_entry(const LineReader&, FieldReader&, const MatrixHeader&, \
                                        Offset);
// NOLINTEND(bugprone-macro-parentheses)
SPADIX_FOR_FILE_SCALARS(SPADIX_READ_ENTRY)

const UpperEntry* first_in_both_triangles(const std::vector<UpperEntry>& upper,
                                          std::vector<std::pair<Index, Index>> mirrored) {
  std::sort(mirrored.begin(), mirrored.end());
  for (const UpperEntry& entry : upper) {
    if (std::binary_search(mirrored.begin(), mirrored.end(), std::pair(entry.row, entry.column)))
      return &entry;
  }
  return nullptr;
}

void refuse_both_triangles(const LineReader& lines, const UpperEntry& entry) {
  const auto& [i, j, line] = entry;
  lines.fail_at(line, join("both (", i + 1, ", ", j + 1, ") and (", j + 1, ", ", i + 1,
                           ") are listed, but the banner's symmetry implies one from the other: ",
                           "list one triangle, or make the banner say 'general'"));
}

}  // namespace spadix::detail
