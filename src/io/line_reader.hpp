#pragma once

#include <limits>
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
  void set_line_number(Offset number) { line_number_ = number; }

  /// The byte of the text after the first that ended the current line.
  Offset position() const { return dropped_ + static_cast<Offset>(start_); }
  /// Up to `count` bytes from there on. They are valid until the next line is asked for.
  std::string_view peek(std::size_t count);
  /// Moves past so many lines of those bytes. The last ends with a line feed, just before `byte`.
  void pass(Offset byte, Offset lines);
  std::function<void()> reader_ahead(std::size_t count) { return file_.reader_ahead(count); }

  /// The file's size, if its bytes are the text. The next two serve only such a file.
  std::optional<Offset> plain_size() const { return utf16_ ? std::nullopt : file_.plain_size(); }
  /// Goes to the first line that starts at `byte`, which is not 0, or after it.
  void seek(Offset byte);
  /// Lines that start at `byte` or after it are beyond the end.
  void stop_at(Offset byte) { end_ = byte; }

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
  Offset dropped_ = 0;  // bytes before `text_`
  Offset end_ = std::numeric_limits<Offset>::max();
  bool after_cr_ = false;
  Offset line_number_ = 0;
};

/// A file's text, made safe to print: control characters are escaped.
std::string printable(std::string_view text);

/// The same in quotes, and cut short if it is long.
std::string quoted_text(std::string_view text);

}  // namespace spadix::detail
