// Other ways to save a text.
#pragma once

#include <zlib.h>

#include "support/environment.hpp"

namespace test {

inline std::string replaced(const std::string& text, char from, const std::string& to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string(1, c);
  return result;
}

inline std::string utf16(const std::string& text, bool big_endian) {
  std::string result = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : text) result += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return result;
}

inline std::string gzipped(const std::string& text) {
  const Folder folder;
  gzFile file = gzopen((folder / "z").c_str(), "w");
  gzfwrite(text.data(), 1, text.size(), file);
  gzclose(file);
  return read_bytes(folder / "z");
}

}  // namespace test
