#pragma once

#include <string>
#include <vector>

namespace factorize {

/// The lines of a plain or gzipped file, trimmed and with control characters escaped. They end in
/// LF, CRLF or CR, and a byte-order mark may declare UTF-8 or UTF-16. Throws if the file is
/// damaged.
std::vector<std::string> read_vocabulary(const std::string& path);

}  // namespace factorize
