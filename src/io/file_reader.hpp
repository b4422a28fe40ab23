#pragma once

#include <memory>
#include <string>

struct gzFile_s;

namespace spadix::detail {

/// The bytes of a file or a pipe, decompressed if they are gzipped. Failures throw Error.
class FileReader {
 public:
  explicit FileReader(std::string path);

  /// Appends the next `count` bytes to `target`, or as many as the file has left.
  void append_to(std::string& target, std::size_t count);

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace spadix::detail
