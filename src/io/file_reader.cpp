#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <new>
#include <spadix/error.hpp>
#include <spadix/io/file_reader.hpp>
#include <system_error>
#include <utility>

namespace spadix::detail {

FileReader::FileReader(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
  if (!file_) {
    throw Error(join(path_, ": cannot open the file: ", std::generic_category().message(errno)));
  }
}

void FileReader::append_to(std::string& target, std::size_t count) {
  const std::size_t ready = std::min(count, ahead_.size() - handed_out_);
  target.append(ahead_, handed_out_, ready);
  handed_out_ += ready;
  count -= ready;
  if (count == 0) return;

  const std::size_t before = target.size();
  target.resize(before + count);
  target.resize(before + gzfread(&target[before], 1, count, file_.get()));
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_OK) return;
  if (code == Z_MEM_ERROR) throw std::bad_alloc();
  if (code == Z_ERRNO) {
    throw Error(join(path_, ": cannot read the file: ", std::generic_category().message(errno)));
  }
  throw Error(join(path_, ": the gzip data is ", code == Z_BUF_ERROR ? "truncated" : "damaged"));
}

// A failure stays with the file, and `append_to` reports it when it gets there.
std::function<void()> FileReader::reader_ahead(std::size_t count) {
  ahead_.erase(0, std::exchange(handed_out_, 0));
  ahead_.reserve(count);
  return [this, count] {
    const std::size_t before = ahead_.size();
    if (before >= count) return;
    ahead_.resize(count);
    ahead_.resize(before + gzfread(&ahead_[before], 1, count - before, file_.get()));
  };
}

std::optional<std::int64_t> FileReader::plain_size() const {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path_, error));
  return error || gzdirect(file_.get()) == 0 ? std::nullopt : std::optional(size);
}

void FileReader::seek(std::int64_t position) {
  handed_out_ = ahead_.size();
  if (gzseek(file_.get(), position, SEEK_SET) != position) {
    throw Error(join(path_, ": cannot seek in the file: ", std::generic_category().message(errno)));
  }
}

}  // namespace spadix::detail
