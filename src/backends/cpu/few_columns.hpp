#pragma once

#include <algorithm>
#include <cstring>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

/// Sorts a few columns and drops their repeats by comparing all with all. Its loops have fixed
/// lengths, so they take vectors and miss no branch.
class FewColumns {
 public:
  static constexpr int most = 16;

  /// `readable` of the columns may be read, though only `count` are added.
  void add(const Index* columns, Offset count, Offset readable) {
    if (readable >= most) {
      std::memcpy(items_ + size_, columns, most * sizeof(Index));
    } else {
      std::copy_n(columns, count, items_ + size_);
    }
    size_ += count;
  }

  /// Of the distinct ones.
  Offset count() {
    drop_repeats();
    Index distinct = 0;
    SPADIX_ROLLED
    for (int k = 0; k < most; ++k) distinct += items_[k] != none ? 1 : 0;
    return distinct;
  }

  /// It may write to all the `most` places.
  void list(Index* columns) {
    drop_repeats();
    Index places[most] = {};
    for (int other = 0; other < most; ++other) {
      SPADIX_ROLLED
      for (int k = 0; k < most; ++k) places[k] += items_[other] < items_[k] ? 1 : 0;
    }
    for (int k = 0; k < most; ++k) columns[places[k]] = items_[k];
  }

 private:
  static constexpr auto none = static_cast<Index>(max_extent);

  void drop_repeats() {
    const auto size = static_cast<Index>(size_);
    Index repeats[most];
    SPADIX_ROLLED
    for (int k = 0; k < most; ++k) repeats[k] = k < size ? 0 : none;
    for (int other = 0; other < most - 1; ++other) {
      SPADIX_ROLLED
      for (int k = 0; k < most; ++k)
        repeats[k] |= (items_[k] == items_[other]) & (other < k) ? none : 0;
    }
    SPADIX_ROLLED
    for (int k = 0; k < most; ++k) items_[k] |= repeats[k];
  }

  Index items_[2 * most] = {};
  Offset size_ = 0;
};

}  // namespace spadix::detail
