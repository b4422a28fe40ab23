// The entries and values of a Matrix Market file.
#include <algorithm>
#include <iomanip>
#include <optional>
#include <spadix/backends/runtime/huge_pages.hpp>
#include <spadix/io/clean_lines.hpp>
#include <spadix/io/coordinates.hpp>
#include <spadix/io/declaration.hpp>
#include <spadix/io/matrix_file.hpp>

namespace spadix::detail {
namespace {

template <class T>
void reserve(std::vector<T>& items, Offset count) {
  items.reserve(static_cast<std::size_t>(count));
  ask_for_huge_pages(items.data(), items.capacity() * sizeof(T));
}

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
  if (const UpperEntry* entry = first_in_both_triangles(upper, std::move(lower)))
    refuse_both_triangles(lines, *entry);
}

template <class Scalar>
void add_mirrored_entries(MatrixFile<Scalar>& matrix, const MatrixHeader& header) {
  std::vector<Index>& i = matrix.row_indices;
  std::vector<Index>& j = matrix.columns;
  std::vector<Scalar>& values = matrix.values;
  const std::size_t listed = values.size();
  std::size_t total = listed;
  for (std::size_t p = 0; p < listed; ++p) total += i[p] != j[p];
  i.resize(total);
  j.resize(total);
  values.resize(total);
  for (std::size_t p = 0, image = listed; p < listed; ++p) {
    if (i[p] == j[p]) continue;
    i[image] = j[p];
    j[image] = i[p];
    values[image++] = mirror_image(header, values[p]);
  }
}

template <class Scalar>
MatrixFile<Scalar> read_entries(LineReader& lines, FieldReader& fields, const MatrixHeader& header,
                                const SizeCheck& check, CleanLines<Scalar>& clean) {
  Declaration declaration(header, check);
  const bool general = header.symmetry == Symmetry::general;
  MatrixFile<Scalar> matrix{false, header.rows, header.cols, {}, {}, {}};
  std::vector<UpperEntry> upper;
  Offset found = 0;
  const auto add = [&](const CleanRun<Scalar>& run) {
    const auto [count, i, j, values] = run;
    for (Offset k = 0; k < std::min(count, Declaration::enough - found); ++k)
      declaration.note_entry(i[k], j[k]);
    for (Offset k = 0; !general && k < count; ++k) {
      if (i[k] < j[k]) upper.push_back({i[k], j[k], lines.line_number() - (count - 1 - k)});
    }
    found += count;
    if (declaration.confirm(found)) {
      const Offset most = general ? header.listed : 2 * header.listed;
      reserve(matrix.row_indices, most);
      reserve(matrix.columns, most);
      reserve(matrix.values, most);
    }
    matrix.row_indices.insert(matrix.row_indices.end(), i, i + count);
    matrix.columns.insert(matrix.columns.end(), j, j + count);
    matrix.values.insert(matrix.values.end(), values, values + count);
  };
  while (fields.next(fields_of_entry(header))) {
    const auto entry = read_entry<Scalar>(lines, fields, header, found + 1);
    add({1, &entry.row, &entry.column, &entry.value});
    add(clean.take(header.listed - found));
  }
  check_count(lines, header, found, true);
  if (general) return matrix;

  check_one_triangle(lines, matrix, upper);
  upper = std::vector<UpperEntry>();
  add_mirrored_entries(matrix, header);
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
      values[i * n + j] = mirror_image(header, *next);
      values[j * n + i] = *next;
    }
  }
  return values;
}

/// Calls add(copies, read) for the values on the current line of an array. read() gives the value.
template <class Scalar, class Add>
void read_line_of_values(const LineReader& lines, FieldReader& fields, const MatrixHeader& header,
                         const Add& add) {
  using Real = RealOf<Scalar>;
  Real first_part = 0;
  bool is_open = false;  // whether that waits for its imaginary part
  for (std::size_t k = 0; k < fields.size(); ++k) {
    Offset copies = fields.take_repeat_count(k);
    const auto number = [&] { return fields.real_number<Real>(k, "the value"); };
    if constexpr (is_complex_scalar<Scalar>) {
      if (header.is_complex) {
        const Real part = number();
        if (is_open) add(1, [&] { return Scalar(first_part, part); });
        copies -= is_open ? 1 : 0;
        if (copies > 1) add(copies / 2, [&] { return Scalar(part, part); });
        first_part = part;
        is_open = copies % 2 == 1;
        continue;
      }
    }
    add(copies, number);
  }
  if (is_open) {
    lines.fail("expected a real and an imaginary part for each value, but found ",
               quoted_text(fields.line()));
  }
}

/// Follows the diagonal through the triangle that a Hermitian array lists.
class DiagonalCheck {
 public:
  DiagonalCheck(const LineReader& lines, const MatrixHeader& header)
      : lines_(lines), header_(header), column_length_(header.rows) {}

  /// Those values that are new all lie on the current line or, if `one_a_line`, end on it.
  template <class Scalar>
  void check(const std::vector<Scalar>& values, bool one_a_line) {
    if (header_.symmetry != Symmetry::hermitian) return;
    const auto count = static_cast<Offset>(values.size());
    for (; next_ < count; next_ += column_length_--) {
      if (suits_diagonal(header_, values[next_])) continue;
      refuse_diagonal(lines_, header_, lines_.line_number() - (one_a_line ? count - 1 - next_ : 0));
    }
  }

 private:
  const LineReader& lines_;
  const MatrixHeader& header_;
  Offset column_length_;
  Offset next_ = 0;
};

/// Fortran puts several values on a line. That is read as the format's order, by columns, unless
/// the lines have the lengths of the matrix's rows.
template <class Scalar>
MatrixFile<Scalar> read_array(LineReader& lines, FieldReader& fields, const MatrixHeader& header,
                              const SizeCheck& check, CleanLines<Scalar>& clean) {
  Declaration declaration(header, check);
  const bool general = header.symmetry == Symmetry::general;
  DiagonalCheck diagonal(lines, header);
  std::vector<Scalar> values;
  Offset found = 0;
  Offset line_count = 0;
  Offset first_line = 0;
  bool looks_like_rows = header.cols > 1;
  while (fields.next(0)) {
    if (++line_count == 1) first_line = lines.line_number();
    const Offset before = found;
    read_line_of_values<Scalar>(lines, fields, header, [&](Offset copies, const auto& read) {
      found += std::min(copies, header.listed + 1);
      check_count(lines, header, found, false);
      const Scalar value = read();
      if (declaration.confirm(found)) reserve(values, header.listed);
      values.resize(static_cast<std::size_t>(found), value);
    });
    diagonal.check(values, false);
    looks_like_rows = looks_like_rows && found - before == (general ? header.cols : line_count);

    const CleanRun<Scalar> run = clean.take(header.listed - found);
    found += run.count;
    line_count += run.count;
    looks_like_rows = looks_like_rows && run.count == 0;
    if (declaration.confirm(found)) reserve(values, header.listed);
    values.insert(values.end(), run.values, run.values + run.count);
    diagonal.check(values, true);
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
MatrixFile<Scalar> parse_matrix_file(const std::string& path, const SizeCheck& check,
                                     const Context* host) {
  LineReader lines(path);
  FieldReader fields(lines);
  const MatrixHeader header = read_matrix_header(lines, fields, scalar_type_of<Scalar>());
  CleanLines<Scalar> clean(lines, header, host);
  return (header.is_array ? read_array<Scalar> : read_entries<Scalar>)(lines, fields, header, check,
                                                                       clean);
}
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define SPADIX_PARSE_FILE(Scalar)                                                     \
  template MatrixFile<Scalar> parse_matrix_file(const std::string&, const SizeCheck&, \
                                                const Context*);
// NOLINTEND(bugprone-macro-parentheses)
SPADIX_FOR_FILE_SCALARS(SPADIX_PARSE_FILE)

}  // namespace spadix::detail
