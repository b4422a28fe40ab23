#include "vocabulary.hpp"

#include <iconv.h>
#include <zlib.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>

#include "common/program.hpp"

namespace factorize {
namespace {

using example::join;

std::string read_bytes(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw std::runtime_error(join(path, ": cannot open the file: ", std::strerror(errno)));
  std::string bytes;
  std::string piece(std::size_t{1} << 16, '\0');
  std::size_t unbroken = 0;
  while (true) {
    const std::size_t count = gzfread(piece.data(), 1, piece.size(), file.get());
    int code = Z_OK;
    const char* path_and_cause = gzerror(file.get(), &code);  // the next read may clear it
    if (code != Z_OK) throw std::runtime_error(join("cannot read ", path_and_cause));
    if (count == 0) return bytes;
    bytes.append(piece, 0, count);
    unbroken = piece.find_first_of("\r\n") < count ? 0 : unbroken + count;
    if (unbroken >> 20 >= 64) throw std::runtime_error(path + ": a line reaches 64 MiB");
  }
}

std::string as_utf8(const std::string& path, std::string bytes) {
  if (bytes.rfind("\xEF\xBB\xBF", 0) == 0) return bytes.substr(3);
  if (bytes.rfind("\xFF\xFE", 0) != 0 && bytes.rfind("\xFE\xFF", 0) != 0) return bytes;
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw std::runtime_error(path + ": cannot convert UTF-16 here");
  }
  iconv(converter, &in, &in_left, &out, &out_left);  // it stops before what it cannot convert
  iconv_close(converter);
  if (in_left == 0) return text.substr(0, text.size() - out_left);
  throw std::runtime_error(
      join(path, ":", std::count(text.data(), out, '\n') + 1, ": the text is not valid UTF-16"));
}

std::string word_in(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t\x1A") + 1);
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  std::string word;
  for (const char c : line) {
    const int byte = static_cast<unsigned char>(c);
    word += std::iscntrl(byte) != 0 ? join("\\x", std::hex, byte / 16, byte % 16) : std::string{c};
  }
  return word;
}

}  // namespace

std::vector<std::string> read_vocabulary(const std::string& path) {
  const std::string text = as_utf8(path, read_bytes(path));
  std::vector<std::string> words;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", begin), text.size());
    words.push_back(word_in(std::string_view(text).substr(begin, end - begin)));
    begin = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return words;
}

}  // namespace factorize
