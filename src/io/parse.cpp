// The entries and values of a Matrix Market file.
#include <algorithm>
#include <iomanip>
#include <spadix/io/header.hpp>
#include <spadix/io/matrix_file.hpp>

namespace spadix::detail {
namespace {

MatrixHeader read_coordinate_header(LineReader& lines, FieldReader& fields) {
  const MatrixHeader header = read_matrix_header(lines, fields);
  if (header.is_array) {
    lines.fail("the file is an array, but only a coordinate file is read in parts");
  }
  return header;
}

void check_count(const LineReader& lines, const MatrixHeader& header, Offset found, bool at_end) {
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

/// Puts what the header declares before a SizeCheck: its extents at once, and its count when the
/// file has supplied enough to be taken seriously. A short file with a wrong count is then refused
/// as that, on any machine, and costs only what it holds.
class Declaration {
 public:
  Declaration(const MatrixHeader& header, const SizeCheck& check)
      : header_(header), check_(check), size_{header.is_array, header.rows, header.cols} {
    if (check_) check_(size_);
  }

  void note_entry(Index row, Index column) {
    size_.is_unsorted = size_.is_unsorted || std::pair(row, column) <= last_;
    last_ = {row, column};
  }

  /// Makes the second check when `found` entries or values are first enough. True if it has just
  /// passed, so that room for all of them can be taken.
  bool confirm(Offset found) {
    constexpr Offset enough = Offset{1} << 16;
    if (found < enough || size_.entries > 0 || !check_) return false;
    const auto listed = static_cast<double>(header_.listed);
    const auto rows = static_cast<double>(header_.rows);
    const bool general = header_.symmetry == Symmetry::general;
    size_.entries = header_.is_array ? rows * static_cast<double>(header_.cols)
                    : general        ? listed
                                     : std::max(listed, 2 * listed - rows);
    size_.is_unsorted =
        header_.is_array ? header_.rows > 1 && header_.cols > 1 : size_.is_unsorted || !general;
    check_(size_);
    return true;
  }

 private:
  const MatrixHeader& header_;
  const SizeCheck& check_;
  DeclaredSize size_;
  std::pair<Index, Index> last_{-1, -1};
};

template <class Scalar>
void reserve_entries(MatrixFile<Scalar>& matrix, std::size_t count) {
  matrix.row_indices.reserve(count);
  matrix.columns.reserve(count);
  matrix.values.reserve(count);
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

struct UpperEntry {
  Index row;
  Index column;
  Offset line;
};

/// A symmetric file may use either triangle. If it has both (i, j) and (j, i), though, they could
/// be meant to add up or be one entry listed twice.
template <class Scalar>
void check_one_triangle(const LineReader& lines, const MatrixFile<Scalar>& matrix,
                        const std::vector<UpperEntry>& upper) {
  if (upper.empty()) return;
  std::vector<std::pair<Index, Index>> lower;
  for (std::size_t p = 0; p < matrix.values.size(); ++p) {
    if (matrix.row_indices[p] > matrix.columns[p]) {
      lower.emplace_back(matrix.columns[p], matrix.row_indices[p]);
    }
  }
  std::sort(lower.begin(), lower.end());
  for (const auto& [i, j, line] : upper) {
    if (!std::binary_search(lower.begin(), lower.end(), std::pair(i, j))) continue;
    lines.fail_at(line, join("both (", i + 1, ", ", j + 1, ") and (", j + 1, ", ", i + 1,
                             ") are listed, but the banner's symmetry implies one from the other: ",
                             "list one triangle, or make the banner say 'general'"));
  }
}

/// Calls visit(row, column, value) for each entry that the file lists.
template <class Scalar, class Visit>
void visit_entries(LineReader& lines, FieldReader& fields, const MatrixHeader& header,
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

template <class Scalar>
void add_mirrored_entries(MatrixFile<Scalar>& matrix, bool skew) {
  const std::size_t listed = matrix.values.size();
  std::size_t total = listed;
  for (std::size_t p = 0; p < listed; ++p) total += matrix.row_indices[p] != matrix.columns[p];
  reserve_entries(matrix, total);
  for (std::size_t p = 0; p < listed; ++p) {
    if (matrix.row_indices[p] == matrix.columns[p]) continue;
    matrix.row_indices.push_back(matrix.columns[p]);
    matrix.columns.push_back(matrix.row_indices[p]);
    matrix.values.push_back(skew ? -matrix.values[p] : matrix.values[p]);
  }
}

template <class Scalar, class IsKept>
void keep_rows(MatrixFile<Scalar>& matrix, const IsKept& is_kept) {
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

/// Keeps the rows [first, end).
template <class Scalar>
MatrixFile<Scalar> read_entries(LineReader& lines, FieldReader& fields, const MatrixHeader& header,
                                Offset first, Offset end, const SizeCheck& check) {
  Declaration declaration(header, check);
  const bool general = header.symmetry == Symmetry::general;
  const auto is_kept = [&](Index row) { return row >= first && row < end; };
  MatrixFile<Scalar> matrix{false, header.rows, header.cols, {}, {}, {}};
  std::vector<UpperEntry> upper;
  visit_entries<Scalar>(lines, fields, header, [&](Index i, Index j, Scalar value) {
    if (!is_kept(i) && (general || !is_kept(j))) return;
    matrix.row_indices.push_back(i);
    matrix.columns.push_back(j);
    matrix.values.push_back(value);
    if (!general && i < j) upper.push_back({i, j, lines.line_number()});
    declaration.note_entry(i, j);
    if (declaration.confirm(static_cast<Offset>(matrix.values.size()))) {
      reserve_entries(matrix, static_cast<std::size_t>(header.listed));
    }
  });
  if (general) return matrix;

  check_one_triangle(lines, matrix, upper);
  upper = std::vector<UpperEntry>();
  add_mirrored_entries(matrix, header.symmetry == Symmetry::skew);
  keep_rows(matrix, is_kept);
  return matrix;
}

template <class Scalar>
std::vector<Scalar> mirrored(const MatrixHeader& header, const std::vector<Scalar>& triangle) {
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
MatrixFile<Scalar> read_array(LineReader& lines, FieldReader& fields, const MatrixHeader& header,
                              const SizeCheck& check) {
  Declaration declaration(header, check);
  const bool general = header.symmetry == Symmetry::general;
  std::vector<Scalar> values;
  Offset found = 0;
  Offset line_count = 0;
  Offset first_line = 0;
  bool looks_like_rows = header.cols > 1;
  while (fields.next(0)) {
    if (++line_count == 1) first_line = lines.line_number();
    const Offset before = found;
    for (std::size_t k = 0; k < fields.size(); ++k) {
      found += std::min(fields.take_repeat_count(k), header.listed + 1);
      check_count(lines, header, found, false);
      const auto value = fields.real_number<Scalar>(k, "the value");
      if (declaration.confirm(found)) {
        values.reserve(static_cast<std::size_t>(header.listed));
      }
      values.resize(static_cast<std::size_t>(found), value);
    }
    looks_like_rows = looks_like_rows && found - before == (general ? header.cols : line_count);
  }
  check_count(lines, header, found, true);
  if (looks_like_rows && line_count > (general ? 1 : 2)) {
    lines.fail_at(first_line,
                  "the lines look like the matrix's rows, but an array lists its values by "
                  "columns: put one value on each line, going down each column in turn");
  }
  if (!general) values = mirrored(header, values);
  return {true, header.rows, header.cols, {}, {}, std::move(values)};
}

}  // namespace

std::string DeclaredSize::text() const {
  if (is_array || entries == 0) return join(rows, " x ", cols);
  return join(rows, " x ", cols, " with ", std::fixed, std::setprecision(0), entries, " entries");
}

template <class Scalar>
MatrixFile<Scalar> parse_matrix_file(const std::string& path, const SizeCheck& check) {
  LineReader lines(path);
  FieldReader fields(lines);
  const MatrixHeader header = read_matrix_header(lines, fields);
  return header.is_array ? read_array<Scalar>(lines, fields, header, check)
                         : read_entries<Scalar>(lines, fields, header, 0, header.rows, check);
}
template MatrixFile<float> parse_matrix_file(const std::string&, const SizeCheck&);
template MatrixFile<double> parse_matrix_file(const std::string&, const SizeCheck&);

template <class Scalar>
MatrixFile<Scalar> parse_matrix_rows(const std::string& path, Offset first, Offset end) {
  LineReader lines(path);
  FieldReader fields(lines);
  const MatrixHeader header = read_coordinate_header(lines, fields);
  return read_entries<Scalar>(lines, fields, header, first, end, {});
}
template MatrixFile<float> parse_matrix_rows(const std::string&, Offset, Offset);
template MatrixFile<double> parse_matrix_rows(const std::string&, Offset, Offset);

RowCounts count_matrix_rows(const std::string& path, int share, int shares,
                            const SizeCheck& check) {
  LineReader lines(path);
  FieldReader fields(lines);
  const MatrixHeader header = read_coordinate_header(lines, fields);
  Declaration declaration(header, check);
  const Offset first = header.rows * share / shares;
  const Offset end = header.rows * (share + 1) / shares;
  RowCounts result{header.rows, header.cols, std::vector<Offset>(end - first)};
  const auto count = [&](Index row) {
    if (row >= first && row < end) ++result.counts[row - first];
  };
  Offset found = 0;
  visit_entries<double>(lines, fields, header, [&](Index i, Index j, double /*value*/) {
    declaration.confirm(++found);
    count(i);
    if (header.symmetry != Symmetry::general && i != j) count(j);
  });
  return result;
}

}  // namespace spadix::detail
