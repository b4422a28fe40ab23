#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

struct gzFile_s;

namespace spadix::detail {

/// The bytes of a file or a pipe, decompressed if they are gzipped. Failures throw Error.
class FileReader {
 public:
  explicit FileReader(std::string path);

  /// Appends the next `count` bytes to `target`, or as many as the file has left.
  void append_to(std::string& target, std::size_t count);

  /// A task that reads and decompresses up to `count` bytes for `append_to` to hand out. It throws
  /// nothing, so any thread may run it, once.
  std::function<void()> reader_ahead(std::size_t count);

  /// The size of a regular file that is not gzipped. Only such a file can `seek`.
  std::optional<std::int64_t> plain_size() const;
  void seek(std::int64_t position);

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string ahead_;
  std::size_t handed_out_ = 0;  // of `ahead_`
};

}  // namespace spadix::detail
