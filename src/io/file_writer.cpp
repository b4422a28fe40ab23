#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <random>
#include <spadix/error.hpp>
#include <spadix/io/file_writer.hpp>
#include <utility>

namespace spadix::detail {

FileWriter::FileWriter(std::string path) : path_(std::move(path)) {
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(path_, error);  // write through a symbolic link
  errno = error.value();
  check(!error);

  struct stat existing {};
  const bool exists = stat(target_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    throw Error(join(path_, ": cannot write the file: it exists and is not a regular file"));
  }
  check(!exists || access(target_.c_str(), W_OK) == 0);

  const char* mode = std::filesystem::path(path_).extension() == ".gz" ? "w" : "wT";
  std::random_device random;
  auto temporary = target_.parent_path() / join(".spadix-", random(), "-", random(), ".tmp");
  descriptor_ = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  check(descriptor_ >= 0);
  temporary_ = std::move(temporary);
  check(!exists || fchmod(descriptor_, existing.st_mode & 0777) == 0);
  // zlib closes the descriptor that it is given, and this one is still needed for fsync.
  const int copy = dup(descriptor_);
  file_ = gzdopen(copy, mode);
  if (file_ == nullptr && copy >= 0) close(copy);
  check(file_ != nullptr);
}

void FileWriter::write(std::string_view text) {
  check(gzfwrite(text.data(), 1, text.size(), file_) == text.size());
}

void FileWriter::commit() {
  check(gzclose(std::exchange(file_, nullptr)) == Z_OK);
  check(fsync(descriptor_) == 0);
  check(close(std::exchange(descriptor_, -1)) == 0);
  check(rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
}

void FileWriter::discard() {
  if (file_ != nullptr) gzclose(std::exchange(file_, nullptr));
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (!temporary_.empty()) unlink(std::exchange(temporary_, {}).c_str());
}

void FileWriter::check(bool ok) {
  if (ok) return;
  const std::string cause = std::generic_category().message(errno);
  discard();
  throw Error(join(path_, ": cannot write the file: ", cause));
}

}  // namespace spadix::detail
