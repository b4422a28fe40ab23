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

}  // namespace

template <class Scalar>
FileEntry<Scalar> read_entry(const LineReader& lines, FieldReader& fields,
                             const MatrixHeader& header, Offset number) {
  const std::size_t count = fields_of_entry(header);
  check_count(lines, header, number, false);
  if (fields.size() != count) {
    const std::string message =
        join("expected a row", header.is_pattern ? " and a column" : ", a column and a value",
             ", but found ", quoted_text(fields.line()));
    const Offset line = lines.line_number();
    const bool is_cut = fields.size() < count && !fields.next(count);
    lines.fail_at(line, message + (is_cut ? ": the file is truncated" : ""));
  }
  const Index i = read_index(lines, fields, 0, "the row index", header.rows);
  const Index j = read_index(lines, fields, 1, "the column index", header.cols);
  const Scalar value = header.is_pattern ? 1 : fields.real_number<Scalar>(2, "the value");
  if (header.symmetry == Symmetry::skew && i == j && value != 0)
    lines.fail("a skew-symmetric matrix has a zero diagonal");
  return {i, j, value};
}
template FileEntry<float> read_entry(const LineReader&, FieldReader&, const MatrixHeader&, Offset);
template FileEntry<double> read_entry(const LineReader&, FieldReader&, const MatrixHeader&, Offset);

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
