// The fields and numbers of a line, as C, Fortran, spreadsheets and people write them. Nothing here
// depends on the locale.
#pragma once

#include <spadix/io/line_reader.hpp>
#include <vector>

namespace spadix::detail {

class FieldReader {
 public:
  explicit FieldReader(LineReader& lines) : lines_(lines) {}

  /// Moves to the next line that has fields, and returns false if there is none. Blanks and
  /// semicolons separate fields, and `%` starts a comment. Commas separate them too, unless the
  /// line has `expected` fields without that; they are then decimal commas.
  bool next(std::size_t expected);

  /// The same for the given text.
  void split(std::string_view line, std::size_t expected);

  std::size_t size() const { return fields_.size(); }
  std::string_view operator[](std::size_t k) const { return fields_[k]; }
  std::string_view line() const { return line_; }

  /// These throw Error, with the line and `what`, for a field that is not such a number.
  Offset whole_number(std::size_t k, const char* what) const;
  template <class Scalar>
  Scalar real_number(std::size_t k, const char* what) const;

 private:
  void split_at(bool commas);
  void expand_repeats();
  std::string in_c_syntax(std::string_view field, const char* what) const;

  LineReader& lines_;
  std::string_view line_;
  std::string plain_;
  std::vector<std::string_view> fields_;
};

}  // namespace spadix::detail
