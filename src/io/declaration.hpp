#pragma once

#include <algorithm>
#include <spadix/io/header.hpp>
#include <spadix/io/matrix_file.hpp>

namespace spadix::detail {

/// Puts what the header declares before a SizeCheck: its extents at once, and its count when the
/// file has supplied enough to be taken seriously. A short file with a wrong count is then refused
/// as that, on any machine, and costs only what it holds.
class Declaration {
 public:
  static constexpr Offset enough = Offset{1} << 16;

  Declaration(const MatrixHeader& header, const SizeCheck& check)
      : header_(header), check_(check), size_{header.is_array, header.rows, header.cols} {
    if (check_) check_(size_);
  }

  void note_entry(Index row, Index column) {
    size_.is_unsorted = size_.is_unsorted || std::pair(row, column) <= last_;
    last_ = {row, column};
  }

  /// Makes the second check when `found` entries or values are first enough. True if it has just
  /// passed, so that room for all of them can be taken.
  bool confirm(Offset found) {
    if (found < enough || size_.entries > 0 || !check_) return false;
    const auto listed = static_cast<double>(header_.listed);
    const auto rows = static_cast<double>(header_.rows);
    const bool general = header_.symmetry == Symmetry::general;
    size_.entries = header_.is_array ? rows * static_cast<double>(header_.cols)
                    : general        ? listed
                                     : std::max(listed, 2 * listed - rows);
    size_.is_unsorted =
        header_.is_array ? header_.rows > 1 && header_.cols > 1 : size_.is_unsorted || !general;
    check_(size_);
    return true;
  }

 private:
  const MatrixHeader& header_;
  const SizeCheck& check_;
  DeclaredSize size_;
  std::pair<Index, Index> last_{-1, -1};
};

}  // namespace spadix::detail
