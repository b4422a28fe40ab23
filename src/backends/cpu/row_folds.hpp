// On a CPU: the sum or the largest of each row's values, repeated for each of its entries. Plain
// loops over the entries can then use it. A row's last vector runs on into the rows that follow, so
// a short row takes no loop, and no branch depends on its length.
#pragma once

#include <limits>
#include <spadix/backends/cpu/block_loops.hpp>
#include <spadix/backends/primitives/chains.hpp>

namespace spadix::detail {

/// With `is_peak`, a NaN may be lost.
template <class Scalar, int lanes, bool is_peak>
class RowFold {
 public:
  using Part = Vector<Scalar, lanes>;

  /// The result for values[begin, end), in every lane. Nothing from `limit` on is read.
  [[gnu::always_inline]] static Part of(const Scalar* values, Offset begin, Offset end,
                                        Offset limit) {
    if (__builtin_expect(end - begin <= lanes, 1))
      return across<lanes / 2>(last_part(values, begin, end, limit));
    double total = 0;
    Part all = last_part(values, end - (end - begin) % lanes, end, limit);
    for (Offset p = begin; p + lanes <= end;) {
      const Offset stop = std::min(end, p + longest_chain * lanes);
      SPADIX_ROLLED
      for (; p + lanes <= stop; p += lanes) all = join(all, load_vector<lanes>(values + p));
      if constexpr (!is_peak) total += sum_lanes<Scalar, lanes>(std::exchange(all, Part{}));
    }
    return is_peak ? across<lanes / 2>(all) : Part{} + static_cast<Scalar>(total);
  }

 private:
  [[gnu::always_inline]] static Part join(Part a, Part b) {
    if constexpr (is_peak) {
      // By the difference's sign: as in `keep_lanes`, a comparison would fix the instructions.
      using Word = std::conditional_t<sizeof(Scalar) == 4, std::int32_t, std::int64_t>;
      using Words = Vector<Word, lanes>;
      const Words is_less = reinterpret_cast<Words>(a - b) >> (8 * sizeof(Word) - 1);
      return reinterpret_cast<Part>((reinterpret_cast<Words>(b) & is_less) |
                                    (reinterpret_cast<Words>(a) & ~is_less));
    } else {
      return a + b;
    }
  }

  template <int distance>
  [[gnu::always_inline]] static Part across(Part all) {
    if constexpr (distance == 0) {
      return all;
    } else {
      return across<distance / 2>(
          join(all, make_vector<Scalar, lanes>([&](int k) { return all[k ^ distance]; })));
    }
  }

  /// At most a vector's worth, and lanes that change nothing.
  [[gnu::always_inline]] static Part last_part(const Scalar* values, Offset begin, Offset end,
                                               Offset limit) {
    const auto count = static_cast<int>(end - begin);
    Part part;
    if (__builtin_expect(begin + lanes <= limit, 1)) {
      part = keep_lanes<true, Scalar, lanes>(load_vector<lanes>(values + begin), count);
    } else {
      Scalar padded[lanes] = {};
      std::copy_n(values + begin, count, padded);
      part = load_vector<lanes>(padded);
    }
    if constexpr (!is_peak) return part;
    const Part lowest = Part{} - std::numeric_limits<Scalar>::infinity();
    return part + keep_lanes<false, Scalar, lanes>(lowest, count);
  }
};

/// Some whole rows, of at most `capacity` entries unless it is one row.
template <class Scalar, int lanes>
class FoldedRows {
 public:
  static constexpr Offset capacity = 1024;

  /// Takes rows from `first` on, and before `most`.
  [[gnu::always_inline]] FoldedRows(const Offset* offsets, Offset first, Offset most)
      : offsets_(offsets), first_(first), end_(most), limit_(offsets[most]) {
    if (offsets[most] - offsets[first] <= capacity) return;
    const Offset* past =
        std::upper_bound(offsets + first, offsets + most, offsets[first] + capacity);
    end_ = std::max<Offset>(first + 1, past - offsets - 1);
  }

  Offset end() const { return end_; }

  /// Returns each entry's number, for `map`. The next call overwrites them.
  template <bool is_peak>
  [[gnu::always_inline]] const Scalar* fold(const Scalar* values) {
    const Offset* const offsets = offsets_;
    const Offset start = offsets[first_];
    const Offset limit = limit_;
    for (Offset i = first_, end = end_; i < end; ++i) {
      const Offset stop = offsets[i + 1];
      const auto all = RowFold<Scalar, lanes, is_peak>::of(values, offsets[i], stop, limit);
      const Offset own = offsets[i] - start;
      const Offset past = std::min(stop - start, capacity);
      store_vector<lanes>(numbers_ + own, all);
      SPADIX_ROLLED
      for (Offset k = own + lanes; k < past; k += lanes) store_vector<lanes>(numbers_ + k, all);
    }
    return numbers_;
  }

  /// out = f(a, b, the row's number or 0), where `out` may be exactly `a` or `b`.
  template <class Function>
  [[gnu::always_inline]] void map(Scalar* out, const Scalar* a, const Scalar* b,
                                  const Scalar* numbers, Function f) const {
    for (Offset p = offsets_[first_], end = offsets_[end_]; p < end; p += capacity) {
      const Offset count = std::min(capacity, end - p);
      SPADIX_INDEPENDENT
      for (Offset k = 0; k < count; ++k)
        out[p + k] = f(a[p + k], b[p + k], numbers != nullptr ? numbers[k] : Scalar(0));
    }
  }

 private:
  const Offset* offsets_;
  Offset first_;
  Offset end_;
  Offset limit_;
  Scalar numbers_[capacity + lanes];
};

}  // namespace spadix::detail
