// The fields and numbers of a line, as C, Fortran, spreadsheets and people write them. Nothing here
// depends on the locale.
#pragma once

#include <spadix/io/line_reader.hpp>
#include <vector>

namespace spadix::detail {

/// Comments and blank lines in a row.
struct SkippedText {
  static constexpr std::size_t most_lines = std::size_t{1} << 22;

  SkippedText operator+(const SkippedText& more) const {
    return {lines + more.lines, bytes + more.bytes};
  }
  bool is_endless() const { return lines > most_lines || bytes > LineReader::longest_line; }

  std::size_t lines = 0;
  std::size_t bytes = 0;
};

class FieldReader {
 public:
  static constexpr std::size_t most_fields = std::size_t{1} << 22;  // on one line

  explicit FieldReader(LineReader& lines) : lines_(lines) {}

  /// Moves to the next line that has fields, and returns false if there is none. Blanks and
  /// semicolons separate fields, and `%` starts a comment. Commas separate them too, unless the
  /// line has `expected` fields without that; they are then decimal commas. An `expected` of 0
  /// stands for any number, and leaves repeat counts to `take_repeat_count`.
  bool next(std::size_t expected);

  /// From here on, lines end in complex numbers, which Fortran and C++ write as (1.5,2).
  void expect_pairs() { has_pairs_ = true; }

  /// Splits the given text in the same way, with no regard to comments and repeat counts.
  void split(std::string_view line, std::size_t expected);

  /// Throws Error once the lines without data in a row are so many that they may never end.
  void count_skipped(std::string_view line);
  /// What lies before the current line, or before the end. It is all that passes from line to line.
  SkippedText skipped() const { return skipped_; }
  /// For a reader that starts within a file: the next line comes after so much.
  void resume(const SkippedText& before) { carried_ = before; }

  /// Fortran may write three equal numbers as 3*0.5. This leaves 0.5 as field k, and returns 3.
  Offset take_repeat_count(std::size_t k);

  std::size_t size() const { return fields_.size(); }
  std::string_view operator[](std::size_t k) const { return fields_[k]; }
  std::string_view line() const { return line_; }

  /// These throw Error, with the line and `what`, for a field that is not such a number.
  Offset whole_number(std::size_t k, const char* what) const;
  template <class Scalar>
  Scalar real_number(std::size_t k, const char* what) const;

 private:
  void split_at(bool commas);
  bool split_pairs(std::size_t expected);
  void check_parentheses() const;
  void expand_repeats(std::size_t expected);
  std::string in_c_syntax(std::string_view field, const char* what) const;

  LineReader& lines_;
  std::string_view line_;
  std::string plain_;
  std::vector<std::string_view> fields_;
  SkippedText skipped_;
  SkippedText carried_;
  bool has_pairs_ = false;
};

}  // namespace spadix::detail
