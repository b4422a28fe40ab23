#pragma once

#include <algorithm>
#include <spadix/backends/cpu/long_columns.hpp>
#include <spadix/backends/runtime/strided.hpp>
#include <utility>

namespace spadix::detail {

/// Rows of `numbers` sums that one thread's entries add into, in any order. A row whose chain is
/// full is carried on in double.
template <class Scalar>
class ChainedRows {
 public:
  /// `carries` has room for the long rows.
  ChainedRows(const LongColumns& long_rows, Strided<Scalar> sums, Offset numbers, double* carries)
      : long_rows_(long_rows),
        next_(long_rows.breaks.data()),
        sums_(sums),
        numbers_(numbers),
        carries_(carries) {
    std::fill_n(carries, long_rows.count() * numbers, 0);
  }

  /// Makes the rows before `end` ready to add into. The later that is done, the more of them stay
  /// in the cache.
  [[gnu::always_inline]] void reach(Offset end) {
    if (end <= ready_) return;
    if (sums_.row_stride == numbers_) {
      std::fill_n(&sums_(ready_, 0), (end - ready_) * numbers_, 0);
    } else {
      for (Offset i = ready_; i < end; ++i) std::fill_n(&sums_(i, 0), numbers_, 0);
    }
    ready_ = end;
  }

  /// Calls add(first, stop) on pieces of the entries [p, end), which come next.
  template <class Add>
  [[gnu::always_inline]] void add(Offset p, Offset end, const Add& add) {
    for (;; ++next_) {
      const Offset stop = std::min(end, next_->position);
      add(std::exchange(p, stop), stop);
      if (stop == end) return;
      Scalar* sum = &sums_(long_rows_.columns[next_->slot], 0);
      double* carry = carries_ + next_->slot * numbers_;
      for (Offset j = 0; j < numbers_; ++j) carry[j] += sum[j];
      std::fill_n(sum, numbers_, 0);
    }
  }

  void finish(Offset rows) {
    reach(rows);
    for (Offset slot = 0; slot < long_rows_.count(); ++slot) {
      Scalar* sum = &sums_(long_rows_.columns[slot], 0);
      for (Offset j = 0; j < numbers_; ++j)
        sum[j] = static_cast<Scalar>(carries_[slot * numbers_ + j] + sum[j]);
    }
  }

 private:
  const LongColumns& long_rows_;
  const LongColumns::Break* next_;
  Strided<Scalar> sums_;
  Offset numbers_;
  double* carries_;
  Offset ready_ = 0;
};

}  // namespace spadix::detail
