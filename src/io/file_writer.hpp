#pragma once

#include <filesystem>
#include <string>
#include <string_view>

struct gzFile_s;

namespace spadix::detail {

/// Writes a file whole or not at all: the text goes to a temporary file beside it, which `commit`
/// renames into place. A name that ends in ".gz" is compressed. Failures throw Error.
class FileWriter {
 public:
  explicit FileWriter(std::string path);
  ~FileWriter() { discard(); }
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;

  void write(std::string_view text);
  void commit();

 private:
  void discard();
  /// Throws for the error in errno unless `ok`.
  void check(bool ok);

  std::string path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  gzFile_s* file_ = nullptr;
};

}  // namespace spadix::detail
