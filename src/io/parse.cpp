// The Matrix Market grammar. Memory follows what the file holds, never what its header promises.
#include <algorithm>
#include <spadix/io/fields.hpp>
#include <spadix/io/matrix_file.hpp>

namespace spadix::detail {
namespace {

enum class Symmetry { general, symmetric, skew };

struct Header {
  bool is_array = false;
  bool is_pattern = false;
  Symmetry symmetry = Symmetry::general;
  Offset rows = 0;
  Offset cols = 0;
  Offset listed = 0;  // entries or values in the file
  Offset size_line = 0;
};

std::string lowercase(std::string_view word) {
  std::string result(word);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

/// The banner's words after "%%MatrixMarket". Blank lines and comments may come before it.
std::vector<std::string> read_banner(LineReader& lines, FieldReader& fields) {
  constexpr std::string_view expected = "'%%MatrixMarket matrix coordinate real general'";
  std::string_view line;
  while (lines.next(line)) {
    fields.split(line, 5);
    if (fields.size() == 0) continue;
    if (fields[0].front() != '%') {
      lines.fail("expected a banner such as ", expected, ", but found ", quoted_text(line));
    }
    std::vector<std::string> words;
    for (std::size_t k = 0; k < std::min<std::size_t>(fields.size(), 7); ++k) {
      const std::size_t start = fields[k].find_first_not_of('%');
      if (start != std::string_view::npos) words.push_back(lowercase(fields[k].substr(start)));
    }
    if (words.empty() || words.front() != "matrixmarket") continue;
    if (words.size() < 5) {
      lines.fail("the banner ", quoted_text(line), " needs five words, as in ", expected);
    }
    return {words.begin() + 1, words.end()};
  }
  lines.fail("the file ends without a banner such as ", expected);
}

std::size_t choose(const LineReader& lines, const char* what, const std::string& word,
                   const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  std::string list;
  for (const std::string& choice : choices) list += (list.empty() ? "" : ", ") + choice;
  lines.fail("the banner's ", what, " is ", quoted_text(word), " but must be one of: ", list);
}

Header read_header(LineReader& lines, FieldReader& fields) {
  Header header;
  const std::vector<std::string> banner = read_banner(lines, fields);
  choose(lines, "object", banner[0], {"matrix"});
  header.is_array = choose(lines, "format", banner[1], {"coordinate", "array"}) == 1;
  if (banner[2] == "complex") lines.fail("the matrix is complex, and spadix reads only real ones");
  header.is_pattern = choose(lines, "field", banner[2],
                             {"pattern", "real", "double", "integer", "unsigned-integer"}) == 0;
  if (header.is_array && header.is_pattern) lines.fail("an array cannot have the field 'pattern'");
  const std::size_t symmetry =
      choose(lines, "symmetry", banner[3], {"general", "skew-symmetric", "symmetric", "hermitian"});
  if (symmetry > 0) header.symmetry = symmetry == 1 ? Symmetry::skew : Symmetry::symmetric;

  const std::size_t count = header.is_array ? 2 : 3;
  if (!fields.next(count)) lines.fail("the file is truncated: it ends before the size line");
  if (fields.size() != count) {
    lines.fail("the size line ", quoted_text(fields.line()), " must give ",
               header.is_array ? "rows and columns" : "rows, columns and entries");
  }
  header.size_line = lines.line_number();
  const Offset rows = header.rows = fields.whole_number(0, "the number of rows");
  const Offset cols = header.cols = fields.whole_number(1, "the number of columns");
  if (rows < 0 || cols < 0 || rows > max_extent || cols > max_extent) {
    lines.fail("the size is ", rows, " x ", cols, ", but each must be from 0 to ", max_extent);
  }
  if (header.symmetry != Symmetry::general && rows != cols) {
    lines.fail("the size is ", rows, " x ", cols, ", but a ", banner[3], " matrix is square");
  }
  header.listed = !header.is_array                       ? fields.whole_number(2, "the entry count")
                  : header.symmetry == Symmetry::general ? rows * cols
                  : header.symmetry == Symmetry::skew    ? rows * (rows - 1) / 2
                                                         : rows * (rows + 1) / 2;
  if (header.listed < 0) lines.fail("the entry count ", header.listed, " is negative");
  return header;
}

Header read_coordinate_header(LineReader& lines, FieldReader& fields) {
  const Header header = read_header(lines, fields);
  if (header.is_array)
    lines.fail("the file is an array, but only a coordinate file is read in parts");
  return header;
}

void check_count(const LineReader& lines, const Header& header, Offset found, bool at_end) {
  const char* unit = header.is_array ? " values" : " entries";
  if (found > header.listed) {
    lines.fail("there are more than the ", header.listed, unit, " that line ", header.size_line,
               " declares");
  }
  if (at_end && found < header.listed) {
    lines.fail("the file ends after ", found, " of the ", header.listed, unit, " that line ",
               header.size_line, " declares: it is truncated, or the count is wrong");
  }
}

Index read_index(const LineReader& lines, const FieldReader& fields, std::size_t k,
                 const char* what, Offset extent) {
  const Offset index = fields.whole_number(k, what);
  if (index < 1 || index > extent) {
    lines.fail(what, " ", index, " is out of range: it must be from 1 to ", extent,
               index == 0 ? " (Matrix Market counts from 1)" : "");
  }
  return static_cast<Index>(index - 1);
}

/// A symmetric file may use either triangle. If it has both (i, j) and (j, i), though, they could
/// be meant to add up or be one entry listed twice.
template <class Scalar>
void check_one_triangle(const LineReader& lines, const MatrixFile<Scalar>& matrix,
                        const std::vector<Offset>& line_numbers) {
  const std::size_t count = matrix.values.size();
  std::vector<std::pair<Index, Index>> lower;
  std::vector<std::size_t> upper;
  for (std::size_t p = 0; p < count; ++p) {
    if (matrix.row_indices[p] < matrix.columns[p]) upper.push_back(p);
  }
  for (std::size_t p = 0; p < count && !upper.empty(); ++p) {
    if (matrix.row_indices[p] > matrix.columns[p]) {
      lower.emplace_back(matrix.columns[p], matrix.row_indices[p]);
    }
  }
  std::sort(lower.begin(), lower.end());
  for (const std::size_t p : upper) {
    const Index i = matrix.row_indices[p];
    const Index j = matrix.columns[p];
    if (!std::binary_search(lower.begin(), lower.end(), std::pair(i, j))) continue;
    lines.fail_at(line_numbers[p],
                  join("both (", i + 1, ", ", j + 1, ") and (", j + 1, ", ", i + 1,
                       ") are listed, but the banner's symmetry implies one from the other: ",
                       "list one triangle, or make the banner say 'general'"));
  }
}

/// Calls visit(row, column, value) for each entry that the file lists.
template <class Scalar, class Visit>
void visit_entries(LineReader& lines, FieldReader& fields, const Header& header,
                   const Visit& visit) {
  const std::size_t count = header.is_pattern ? 2 : 3;
  const bool skew = header.symmetry == Symmetry::skew;
  Offset found = 0;
  while (fields.next(count)) {
    check_count(lines, header, ++found, false);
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
    if (skew && i == j && value != 0) lines.fail("a skew-symmetric matrix has a zero diagonal");
    visit(i, j, value);
  }
  check_count(lines, header, found, true);
}

/// Keeps the rows [first, end).
template <class Scalar>
void read_entries(LineReader& lines, FieldReader& fields, const Header& header, Offset first,
                  Offset end, MatrixFile<Scalar>& matrix) {
  const bool general = header.symmetry == Symmetry::general;
  const bool skew = header.symmetry == Symmetry::skew;
  const auto is_kept = [&](Index row) { return row >= first && row < end; };
  std::vector<Offset> line_numbers;
  visit_entries<Scalar>(lines, fields, header, [&](Index i, Index j, Scalar value) {
    if (!is_kept(i) && (general || !is_kept(j))) return;
    matrix.row_indices.push_back(i);
    matrix.columns.push_back(j);
    matrix.values.push_back(value);
    if (!general) line_numbers.push_back(lines.line_number());
  });
  if (general) return;

  check_one_triangle(lines, matrix, line_numbers);
  for (std::size_t p = 0; p < line_numbers.size(); ++p) {
    if (matrix.row_indices[p] == matrix.columns[p]) continue;
    matrix.row_indices.push_back(matrix.columns[p]);
    matrix.columns.push_back(matrix.row_indices[p]);
    matrix.values.push_back(skew ? -matrix.values[p] : matrix.values[p]);
  }
  std::size_t kept = 0;
  for (std::size_t p = 0; p < matrix.values.size(); ++p) {
    if (!is_kept(matrix.row_indices[p])) continue;
    matrix.row_indices[kept] = matrix.row_indices[p];
    matrix.columns[kept] = matrix.columns[p];
    matrix.values[kept++] = matrix.values[p];
  }
  matrix.row_indices.resize(kept);
  matrix.columns.resize(kept);
  matrix.values.resize(kept);
}

template <class Scalar>
std::vector<Scalar> mirrored(const Header& header, const std::vector<Scalar>& triangle) {
  const bool skew = header.symmetry == Symmetry::skew;
  const Offset n = header.rows;
  std::vector<Scalar> values(n * n);
  auto next = triangle.begin();
  for (Offset j = 0; j < n; ++j) {
    for (Offset i = skew ? j + 1 : j; i < n; ++i, ++next) {
      values[i * n + j] = skew ? -*next : *next;
      values[j * n + i] = *next;
    }
  }
  return values;
}

/// Fortran puts several values on a line. That is read as the format's order, by columns, unless
/// the lines have the lengths of the matrix's rows.
template <class Scalar>
void read_array(LineReader& lines, FieldReader& fields, const Header& header,
                MatrixFile<Scalar>& matrix) {
  const bool general = header.symmetry == Symmetry::general;
  Offset line_count = 0;
  Offset first_line = 0;
  bool looks_like_rows = header.cols > 1;
  while (fields.next(0)) {
    if (++line_count == 1) first_line = lines.line_number();
    const auto size = static_cast<Offset>(fields.size());
    looks_like_rows = looks_like_rows && size == (general ? header.cols : line_count);
    check_count(lines, header, static_cast<Offset>(matrix.values.size()) + size, false);
    for (std::size_t k = 0; k < fields.size(); ++k) {
      matrix.values.push_back(fields.real_number<Scalar>(k, "the value"));
    }
  }
  check_count(lines, header, static_cast<Offset>(matrix.values.size()), true);
  if (looks_like_rows && line_count > (general ? 1 : 2)) {
    lines.fail_at(first_line,
                  "the lines look like the matrix's rows, but an array lists its values by "
                  "columns: put one value on each line, going down each column in turn");
  }
  if (!general) matrix.values = mirrored(header, matrix.values);
}

}  // namespace

template <class Scalar>
MatrixFile<Scalar> parse_matrix_file(const std::string& path) {
  LineReader lines(path);
  FieldReader fields(lines);
  const Header header = read_header(lines, fields);
  MatrixFile<Scalar> matrix{header.is_array, header.rows, header.cols, {}, {}, {}};
  if (header.is_array) {
    read_array(lines, fields, header, matrix);
  } else {
    read_entries(lines, fields, header, 0, header.rows, matrix);
  }
  return matrix;
}
template MatrixFile<float> parse_matrix_file(const std::string&);
template MatrixFile<double> parse_matrix_file(const std::string&);

template <class Scalar>
MatrixFile<Scalar> parse_matrix_rows(const std::string& path, Offset first, Offset end) {
  LineReader lines(path);
  FieldReader fields(lines);
  const Header header = read_coordinate_header(lines, fields);
  MatrixFile<Scalar> matrix{false, header.rows, header.cols, {}, {}, {}};
  read_entries(lines, fields, header, first, end, matrix);
  return matrix;
}
template MatrixFile<float> parse_matrix_rows(const std::string&, Offset, Offset);
template MatrixFile<double> parse_matrix_rows(const std::string&, Offset, Offset);

RowCounts count_matrix_rows(const std::string& path, int share, int shares) {
  LineReader lines(path);
  FieldReader fields(lines);
  const Header header = read_coordinate_header(lines, fields);
  const Offset first = header.rows * share / shares;
  const Offset end = header.rows * (share + 1) / shares;
  RowCounts result{header.rows, header.cols, first, std::vector<Offset>(end - first)};
  const auto count = [&](Index row) {
    if (row >= first && row < end) ++result.counts[row - first];
  };
  visit_entries<double>(lines, fields, header, [&](Index i, Index j, double /*value*/) {
    count(i);
    if (header.symmetry != Symmetry::general && i != j) count(j);
  });
  return result;
}

}  // namespace spadix::detail
