#include <zlib.h>

#include <cerrno>
#include <filesystem>
#include <new>
#include <spadix/error.hpp>
#include <spadix/io/file_reader.hpp>
#include <system_error>

namespace spadix::detail {

FileReader::FileReader(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
  if (!file_) {
    throw Error(join(path_, ": cannot open the file: ", std::generic_category().message(errno)));
  }
}

void FileReader::append_to(std::string& target, std::size_t count) {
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

std::optional<std::int64_t> FileReader::plain_size() const {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path_, error));
  return error || gzdirect(file_.get()) == 0 ? std::nullopt : std::optional(size);
}

void FileReader::seek(std::int64_t position) {
  if (gzseek(file_.get(), position, SEEK_SET) != position) {
    throw Error(join(path_, ": cannot seek in the file: ", std::generic_category().message(errno)));
  }
}

}  // namespace spadix::detail
