#include <algorithm>
#include <charconv>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/io/clean_lines.hpp>

namespace spadix::detail {
namespace {

constexpr int pieces_per_thread = 8;
constexpr int most_pieces = 32;  // each takes 0.4 MB of address space, whatever the file

}  // namespace

/// A place in a text that ends with a line feed.
struct TextCursor {
  bool skip_blanks() {
    const char* from = at;
    while (*at == ' ' || *at == '\t') ++at;
    return at != from;
  }

  /// With up to ten digits. It takes a third of the time of std::from_chars.
  bool read_count(Offset& count) {
    const char* start = at;
    std::uint64_t sum = 0;
    for (; *at >= '0' && *at <= '9'; ++at) sum = 10 * sum + static_cast<unsigned>(*at - '0');
    count = static_cast<Offset>(sum);
    return at > start && at - start <= 10;
  }

  bool read_index(Offset extent, Index& index) {
    Offset number = 0;
    if (!read_count(number) || number < 1 || number > extent) return false;
    index = static_cast<Index>(number - 1);
    return true;
  }

  template <class Scalar>
  bool read_value(Scalar& value) {
    const char* start = at;
    if (Offset count = 0; read_count(count) && *at <= ' ') {
      value = static_cast<Scalar>(count);
      return true;
    }
    const auto [next, error] = std::from_chars(start, end, value);
    at = next;
    return error == std::errc();
  }

  template <class Scalar>
  bool read_value(const MatrixHeader& header, Scalar& value) {
    if constexpr (is_complex_scalar<Scalar>) {
      return read_value(value.real()) &&
             (!header.is_complex || (skip_blanks() && read_value(value.imag())));
    } else {
      return read_value(value);
    }
  }

  bool pass_line_end() {
    skip_blanks();
    if (*at == '\r') ++at;
    if (*at != '\n') return false;
    ++at;
    return true;
  }

  const char* at;
  const char* end;
};

template <class Scalar>
CleanLines<Scalar>::CleanLines(LineReader& lines, const MatrixHeader& header, const Context* host)
    : lines_(lines),
      header_(header),
      host_(host != nullptr && host->threads() > 1 ? host : nullptr),
      pieces_(host_ != nullptr ? std::min(host_->threads() * pieces_per_thread, most_pieces) : 1) {}

// A run leaves out its first line, which the FieldReader reaches in passing the lines before.
template <class Scalar>
void CleanLines<Scalar>::parse(Piece& piece) const {
  const MatrixHeader header = header_;
  TextCursor cursor{piece.text.data(), piece.text.data() + piece.text.size()};
  Index i = 0;
  Index j = 0;
  Scalar value = RealOf<Scalar>{1};
  const auto read_line = [&] {
    cursor.skip_blanks();
    if (header.is_array) return cursor.read_value(header, value) && cursor.pass_line_end();
    return cursor.read_index(header.rows, i) && cursor.skip_blanks() &&
           cursor.read_index(header.cols, j) &&
           (header.is_pattern || (cursor.skip_blanks() && cursor.read_value(header, value))) &&
           (i != j || suits_diagonal(header, value)) && cursor.pass_line_end();
  };

  int count = 0;
  while (cursor.at < cursor.end) {
    Run run{0, 0, count, -1};
    while (cursor.at < cursor.end && read_line()) {
      run.end = static_cast<int>(cursor.at - piece.text.data());
      if (++run.count == 0) run.begin = run.end;
      piece.lines->rows[count] = i;
      piece.lines->columns[count] = j;
      piece.lines->values[count] = value;
      count = run.first + run.count;
    }
    if (run.count > 0) piece.runs.push_back(run);
    if (cursor.at < cursor.end) cursor.at = std::find(cursor.at, cursor.end, '\n') + 1;
  }
}

template <class Scalar>
void CleanLines<Scalar>::parse_ahead() {
  const std::size_t wanted = pieces_.size() * piece_bytes;
  std::string_view text = lines_.peek(wanted);
  Offset position = lines_.position();
  parsed_to_ = position + static_cast<Offset>(text.size());
  const bool has_more = text.size() == wanted;
  for (Piece& piece : pieces_) {
    const std::size_t length = text.substr(0, piece_bytes).rfind('\n') + 1;
    piece.text = text.substr(0, length);
    piece.position = position;
    text.remove_prefix(length);
    position += static_cast<Offset>(length);

    // The threads allocate nothing, since they must not throw.
    piece.runs.clear();
    if (length == 0 || piece.lines) continue;
    piece.runs.reserve(piece_bytes / 5 + 1);  // two lines, and a line feed before the next
    piece.lines.reset(new Lines);             // with no zeros, only the pages in use are touched
  }
  if (position > lines_.position()) parsed_to_ = position;
  piece_ = run_ = 0;
  if (host_ == nullptr || pieces_[1].text.empty()) return parse(pieces_[0]);

  const auto read_ahead = lines_.reader_ahead(has_more ? wanted : 0);
  for_parts(*host_, "spadix::read::parse", static_cast<int>(pieces_.size()) + 1,
            [&](int part) { part == 0 ? read_ahead() : parse(pieces_[part - 1]); });
  host_->fence();
}

template <class Scalar>
CleanRun<Scalar> CleanLines<Scalar>::take(Offset most) {
  const Offset position = lines_.position();
  if (position + 1 >= parsed_to_) parse_ahead();
  for (; piece_ < pieces_.size(); ++piece_, run_ = 0) {
    const Piece& piece = pieces_[piece_];
    while (run_ < piece.runs.size() && piece.position + piece.runs[run_].begin < position) ++run_;
    if (run_ == piece.runs.size()) continue;
    const Run& run = piece.runs[run_];
    // After a carriage return, the line feed is yet to pass.
    if (piece.position + run.begin > position + 1 || run.count > most) return {};
    lines_.pass(piece.position + run.end, run.count);
    return {run.count, &piece.lines->rows[run.first], &piece.lines->columns[run.first],
            &piece.lines->values[run.first]};
  }
  return {};
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define SPADIX_CLEAN_LINES(Scalar) template class CleanLines<Scalar>;
// NOLINTEND(bugprone-macro-parentheses)
SPADIX_FOR_FILE_SCALARS(SPADIX_CLEAN_LINES)

}  // namespace spadix::detail
