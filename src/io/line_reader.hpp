#pragma once

#include <memory>
#include <spadix/backends/runtime/types.hpp>
#include <spadix/error.hpp>
#include <spadix/io/file_reader.hpp>
#include <string>
#include <string_view>

namespace spadix::detail {

/// The lines of a plain or gzipped text file, as UTF-8 and without their endings: LF, CRLF or CR.
/// A byte-order mark may declare UTF-8 or UTF-16.
class LineReader {
 public:
  static constexpr std::size_t longest_line = std::size_t{64} << 20;

  explicit LineReader(std::string path);

  /// False at the end of the file. The line is valid until the next call.
  bool next(std::string_view& line);

  Offset line_number() const { return line_number_; }

  /// Throws Error for the current line, as "path:line: message".
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    fail_at(line_number_, join(parts...));
  }
  [[noreturn]] void fail_at(Offset line, const std::string& message) const;

 private:
  /// Appends text to the buffer, and returns false if the file has no more.
  bool read_more();

  FileReader file_;
  std::shared_ptr<void> utf16_;  // the converter, if the file needs one
  std::string raw_;              // bytes that it has yet to convert
  std::string text_;
  std::size_t start_ = 0;
  bool after_cr_ = false;
  Offset line_number_ = 0;
};

/// A file's text, made safe to print: control characters are escaped.
std::string printable(std::string_view text);

/// The same in quotes, and cut short if it is long.
std::string quoted_text(std::string_view text);

}  // namespace spadix::detail
