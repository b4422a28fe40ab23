#include <spadix/io/declaration.hpp>
#include <spadix/io/part_reader.hpp>

namespace spadix::detail {
namespace {

/// Checks the entries that follow the first `found`, up to the `last`th or the end.
template <class Scalar>
void check_entries(const LineReader& lines, FieldReader& fields, const MatrixHeader& header,
                   Offset found, Offset last) {
  while (found < last) {
    if (!fields.next(fields_of_entry(header))) return check_count(lines, header, found, true);
    read_entry<Scalar>(lines, fields, header, ++found);
  }
}

constexpr Offset unbounded = std::numeric_limits<Offset>::max();

}  // namespace

template <class Scalar>
PartReader<Scalar>::PartReader(const std::string& path, int part, int parts, const SizeCheck& check)
    : path_(path),
      part_(part),
      parts_(parts),
      lines_(path),
      fields_(lines_),
      header_(read_matrix_header(lines_, fields_, scalar_type_of<Scalar>())),
      size_(lines_.plain_size()) {
  if (header_.is_array)
    lines_.fail("the file is an array, but only a coordinate file is read in parts");
  Declaration declaration(header_, check);
  try {
    declaration.confirm(header_.listed);
  } catch (const Error&) {  // a short file is refused for its count, not for its size
    check_entries<Scalar>(lines_, fields_, header_, 0, Declaration::enough);
    throw;
  }
  const Offset start = size_ ? lines_.position() : 0;
  const Offset total = size_ ? std::max<Offset>(*size_ - start, 0) : header_.listed;
  first_ = start + share_start(total, part, parts);
  end_ = part + 1 < parts ? start + share_start(total, part + 1, parts) : unbounded;
}

template <class Scalar>
std::string PartReader<Scalar>::description() const {
  const char* symmetry = header_.symmetry == Symmetry::general     ? "general"
                         : header_.symmetry == Symmetry::skew      ? "skew-symmetric"
                         : header_.symmetry == Symmetry::hermitian ? "hermitian"
                                                                   : "symmetric";
  return join(header_.rows, " x ", header_.cols, " with ", header_.listed, " entries (", symmetry,
              header_.is_pattern   ? " pattern, "
              : header_.is_complex ? " complex, "
                                   : ", ",
              size_ ? join(*size_, " bytes, ", lines_.position(), " of them before the entries")
                    : "gzipped or UTF-16",
              ")");
}

template <class Scalar>
void PartReader<Scalar>::go_to_part(LineReader& lines, FieldReader& fields) const {
  if (size_) return lines.seek(first_);
  Offset passed = 0;
  while (passed < first_ && fields.next(fields_of_entry(header_))) ++passed;
  fields.resume({});
}

template <class Scalar>
PartSummary PartReader<Scalar>::read() {
  PartSummary summary;
  try {
    if (size_) lines_.stop_at(end_);
    go_to_part(lines_, fields_);
    lines_.set_line_number(0);
    while (size_ || summary.entries < end_ - first_) {
      if (!fields_.next(fields_of_entry(header_))) {
        summary.trailing = fields_.skipped();
        break;
      }
      if (++summary.entries == 1) summary.leading = fields_.skipped();
      const auto entry = read_entry<Scalar>(lines_, fields_, header_, summary.entries);
      found_.entries.push_back(entry);
      if (header_.symmetry != Symmetry::general && entry.row < entry.column)
        found_.upper.push_back({entry.row, entry.column, lines_.line_number()});
    }
    summary.lines = lines_.line_number();
  } catch (const Error&) {
    summary.has_failed = true;
    failure_ = std::current_exception();
  }
  return summary;
}

template <class Scalar>
FilePart<Scalar> PartReader<Scalar>::finish(const std::vector<PartSummary>& all) {
  PartSummary before;
  before.lines = header_.size_line;
  for (int k = 0; k <= part_; ++k) {
    const PartSummary& part = all[k];
    const Offset entries = before.entries + part.entries;
    const SkippedText joined = before.trailing + (part.entries > 0 ? part.leading : part.trailing);
    if (part.has_failed || joined.is_endless() || entries > header_.listed ||
        (k + 1 == parts_ && entries < header_.listed)) {
      if (k == part_) report_fault(before);
      return {};
    }
    if (k == part_) break;
    before = {before.lines + part.lines, entries, {}, part.entries > 0 ? part.trailing : joined};
  }
  for (UpperEntry& entry : found_.upper) entry.line += before.lines;
  return std::move(found_);
}

template <class Scalar>
void PartReader<Scalar>::report_fault(const PartSummary& before) const {
  LineReader lines(path_);
  FieldReader fields(lines);
  read_matrix_header(lines, fields, scalar_type_of<Scalar>());
  go_to_part(lines, fields);
  lines.set_line_number(before.lines);
  fields.resume(before.trailing);
  check_entries<Scalar>(lines, fields, header_, before.entries, unbounded);
  if (failure_) std::rethrow_exception(failure_);
  throw Error(join(path_, ": the file has changed while it was read, or its copies differ"));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define SPADIX_PART_READER(Scalar) template class PartReader<Scalar>;
// NOLINTEND(bugprone-macro-parentheses)
SPADIX_FOR_FILE_SCALARS(SPADIX_PART_READER)

}  // namespace spadix::detail
