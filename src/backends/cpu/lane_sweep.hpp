// The sweep of member_sweep.hpp for one column.
#pragma once

#include <optional>
#include <spadix/backends/cpu/chained_rows.hpp>
#include <spadix/backends/cpu/member_sweep.hpp>
#include <spadix/backends/cpu/member_vectors.hpp>
#include <spadix/backends/primitives/chains.hpp>

namespace spadix::detail {

/// One column of a vector's worth of members.
template <class Width, class Scalar>
class LaneSweep {
 public:
  using Lanes = MemberVectors<Width, Scalar>;
  using Part = typename Lanes::Part;
  static constexpr int lanes = Lanes::lanes;
  /// The entries whose values are in the lanes at a time. A row has two chains.
  static constexpr Offset chunk = 2 * longest_chain;
  /// Their rows are read before any is stored to, or each load might wait for the last address.
  static constexpr int scattered_at_once = 8;

  LaneSweep(const MemberSweep<Scalar>& job, Offset group, const SweepMemory<Scalar>& memory)
      : job_(job),
        own_{group * lanes, static_cast<int>(std::min<Offset>(lanes, job.members - group * lanes))},
        memory_(memory) {}

  /// The entries [begin, end), which are those of the rows [first, last) if y is wanted.
  void run(Offset begin, Offset end, Offset first, Offset last) {
    const bool has_sums = job_.y.first.data != nullptr;
    own_.load(by_member(job_.x), 0, job_.cols, memory_.x);
    if (job_.dots.data != nullptr) own_.load(by_member(job_.u), first, last, at(memory_.u, first));
    std::optional<ChainedRows<Scalar>> scattered;
    if (has_sums && job_.offsets == nullptr) {
      scattered.emplace(*job_.long_rows, Strided<Scalar>{memory_.sums, lanes, 1}, lanes,
                        memory_.carries);
      scattered->reach(job_.rows);
    }
    row_ = first;
    alignas(cache_line) Scalar numbers[chunk * lanes];
    for (Offset p = begin;; p += chunk) {
      const Offset stop = std::min(p + chunk, end);
      if (has_sums) {
        own_.load(job_.values, p, stop, numbers);
        const Scalar* values = numbers - p * lanes;
        Width::run([&] {
          if (!scattered) return sum_rows(values, p, stop, last);
          scattered->add(p, stop, [&](Offset from, Offset to) { scatter(values, from, to); });
        });
      }
      if (job_.dots.data != nullptr) {
        Width::run([&] { multiply(p, stop, numbers); });
        own_.store(numbers, job_.alpha, job_.beta, job_.dots, p, stop);
      }
      if (stop == end) break;
    }
    if (scattered) scattered->finish(job_.rows);
    if (!has_sums) return;
    if (!job_.adds_members) {
      return own_.store(at(memory_.sums, first), job_.alpha, job_.beta, by_member(job_.y), first,
                        last);
    }
    for (Offset i = first; i < last; ++i) {
      double total = memory_.totals[i];
      for (int m = 0; m < own_.count; ++m) total += at(memory_.sums, i)[m];
      memory_.totals[i] = total;
    }
  }

 private:
  template <class T>
  static Strided<T> by_member(const StridedBatch<T>& column) {
    return {column.first.data, column.member_stride, column.first.row_stride};
  }
  template <class T>
  [[gnu::always_inline]] static T* at(T* numbers, Offset k) {
    return numbers + k * lanes;
  }
  [[gnu::always_inline]] static Part part(const Scalar* numbers, Offset k) {
    return load_vector<lanes>(at(numbers, k));
  }

  /// A row that goes on past `end` is carried into the next chunk.
  [[gnu::always_inline]] void sum_rows(const Scalar* values, Offset p, Offset end, Offset last) {
    const Offset* offsets = job_.offsets;
    const Index* columns = job_.column_of;
    const Scalar* x = memory_.x;
    Scalar* sums = memory_.sums;
    Offset row = row_;
    for (; row < last; ++row) {
      const bool is_whole = offsets[row] == p && offsets[row + 1] <= end;
      const Offset stop = std::min(offsets[row + 1], end);
      Part sum{};
      Part other{};
      for (; p + 2 <= stop; p += 2) {
        sum += part(values, p) * part(x, columns[p]);
        other += part(values, p + 1) * part(x, columns[p + 1]);
      }
      if (p < stop) sum += part(values, p) * part(x, columns[p]);
      p = stop;
      store_vector<lanes>(at(sums, row), sum + other);
      if (__builtin_expect(is_whole, 1)) continue;
      for (int m = 0; m < lanes; ++m) carry_[m] += at(sums, row)[m];
      if (offsets[row + 1] > end) break;
      for (int m = 0; m < lanes; ++m)
        at(sums, row)[m] = static_cast<Scalar>(std::exchange(carry_[m], 0));
    }
    row_ = row;
  }

  [[gnu::always_inline]] void scatter(const Scalar* values, Offset p, Offset end) const {
    const Index* rows = job_.row_of;
    const Index* columns = job_.column_of;
    const Scalar* x = memory_.x;
    Scalar* sums = memory_.sums;
    const auto add = [&](Offset q, Offset i) __attribute__((always_inline)) {
      store_vector<lanes>(at(sums, i), part(sums, i) + part(values, q) * part(x, columns[q]));
    };
    for (; p + scattered_at_once <= end; p += scattered_at_once) {
      Offset targets[scattered_at_once];
      SPADIX_UNROLL
      for (int k = 0; k < scattered_at_once; ++k) targets[k] = rows[p + k];
      SPADIX_UNROLL
      for (int k = 0; k < scattered_at_once; ++k) add(p + k, targets[k]);
    }
    SPADIX_ROLLED
    for (; p < end; ++p) add(p, rows[p]);
  }

  [[gnu::always_inline]] void multiply(Offset begin, Offset end, Scalar* dots) const {
    const Index* rows = job_.row_of;
    const Index* columns = job_.column_of;
    const Scalar* x = memory_.x;
    const Scalar* u = memory_.u;
    for (Offset p = begin; p < end; ++p)
      store_vector<lanes>(at(dots, p - begin), part(u, rows[p]) * part(x, columns[p]));
  }

  const MemberSweep<Scalar>& job_;
  Lanes own_;
  SweepMemory<Scalar> memory_;
  Offset row_ = 0;
  double carry_[lanes] = {};
};

}  // namespace spadix::detail
