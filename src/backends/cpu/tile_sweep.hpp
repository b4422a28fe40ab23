// The sweep of member_sweep.hpp for dense rows that are one tile.
#pragma once

#include <spadix/backends/cpu/chained_rows.hpp>
#include <spadix/backends/cpu/member_sweep.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/cpu/simd.hpp>

namespace spadix::detail {

/// For `count` members that add into the same sums, and share their u.
template <class Tile, class Scalar, int count>
class TileSweep {
 public:
  TileSweep(const MemberSweep<Scalar>& job, Offset first, Strided<Scalar> sums, Tile tile)
      : tile_(tile),
        rows_(job.row_of),
        columns_(job.column_of),
        values_{job.values.row(first).data, job.values.row_stride, 1},
        dots_{job.dots.data != nullptr ? job.dots.row(first).data : nullptr, job.dots.row_stride,
              1},
        x_{job.x.member(first), job.x.member_stride},
        u_(job.dots.data != nullptr ? job.u.member(first).data : sums.data),
        sums_(sums),
        reads_far_(job.is_scattered &&
                   job.rows * job.width * Offset{sizeof(Scalar)} > 2 * core_cache_bytes) {}

  [[gnu::always_inline]] void run(Offset entries, Offset rows, ChainedRows<Scalar>& chained) const {
    constexpr Offset chunk = 256;
    Index last = 0;
    for (Offset begin = 0; begin < entries; begin += chunk) {
      const Offset end = std::min(begin + chunk, entries);
      if (last + 1 < rows) {
        for (Offset p = begin; p < end; ++p) last = std::max(last, rows_[p]);
      }
      chained.reach(last + 1);
      chained.add(
          begin, end, [&](Offset p, Offset stop) __attribute__((always_inline)) {
            for (; p + lanes <= stop; p += lanes) {
              if (p + stream_distance < entries) look_ahead(p);
              add_vector(p);
            }
            SPADIX_ROLLED
            for (; p < stop; ++p) {
              Part dots[count] = {};
              add<1>(p, dots, 1);
              for (int m = 0; m < count && dots_.data != nullptr; ++m)
                dots_.row(m).data[p] = sum_lanes<Scalar, lanes>(dots[m]);
            }
          });
    }
  }

 private:
  using Part = typename Tile::Part;
  using Sum = typename Tile::Sum;
  static constexpr int lanes = Tile::lane_count;
  /// The lanes within which shuffles are cheapest.
  static constexpr int near = 16 / sizeof(Scalar);
  /// How many entries ahead the arrays that are read in order are prefetched.
  static constexpr Offset stream_distance = 256;

  [[gnu::always_inline]] void look_ahead(Offset p) const {
    prefetch(rows_ + p + stream_distance);
    prefetch(columns_ + p + stream_distance);
    const Scalar* x = x_.first.row(columns_[p + stream_distance / 2]).data;
    SPADIX_UNROLL
    for (int m = 0; m < count; ++m) {
      prefetch(values_.row(m).data + p + stream_distance);
      if (dots_.data != nullptr) prefetch(dots_.row(m).data + p + stream_distance);
      prefetch(x + m * x_.member_stride);
    }
    if (!reads_far_) return;
    SPADIX_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const Offset start = rows_[p + 2 * prefetch_distance + k] * sums_.row_stride;
      prefetch(u_ + start);
      prefetch(sums_.data + start);
    }
  }

  /// A vector's worth of dot products share their last additions.
  [[gnu::always_inline]] void add_vector(Offset p) const {
    constexpr int steps = lanes / near;
    Part dots[count * steps] = {};
    SPADIX_ROLLED
    for (int step = 0; step < steps; ++step) add<near>(p + Offset{step} * near, dots + step, steps);
    if (dots_.data == nullptr) return;
    SPADIX_UNROLL
    for (int m = 0; m < count; ++m)
      store_vector<lanes>(dots_.row(m).data + p, joined<steps>(dots + Offset{m} * steps));
  }

  /// The rest of `sum_each`.
  template <int parts>
  [[gnu::always_inline]] static Part joined(const Part* begun) {
    if constexpr (parts == 1) {
      return begun[0];
    } else {
      return add_pairs<near, lanes>(joined<parts / 2>(begun), joined<parts / 2>(begun + parts / 2),
                                    std::make_integer_sequence<int, lanes>());
    }
  }

  /// Leaves each member's dot products, as far as `sum_each` takes this many, `step` apart. All the
  /// indices are read before anything is stored, or each load might wait for an address.
  template <int group>
  [[gnu::always_inline]] void add(Offset p, Part* dots, Offset step) const {
    Offset starts[group];
    const Scalar* x[group];
    SPADIX_UNROLL
    for (int k = 0; k < group; ++k) {
      starts[k] = rows_[p + k] * sums_.row_stride;
      x[k] = x_.first.row(columns_[p + k]).data;
    }
    Part products[count][group];
    SPADIX_UNROLL
    for (int k = 0; k < group; ++k) {
      Sum sum = tile_.load({sums_.data + starts[k], 1});
      const Sum left = tile_.load({u_ + starts[k], 1});
      SPADIX_UNROLL
      for (int m = 0; m < count; ++m) {
        const Sum right = tile_.load({x[k] + m * x_.member_stride, 1});
        tile_.add_scaled(sum, values_.row(m).data[p + k], right);
        products[m][k] = times(left, right);
      }
      tile_.store(sums_.data + starts[k], sum);
    }
    if (dots_.data == nullptr) return;
    SPADIX_UNROLL
    for (int m = 0; m < count; ++m) dots[m * step] = sum_each<Scalar, lanes, group>(products[m]);
  }

  /// Its lanes add up to the dot product.
  [[gnu::always_inline]] Part times(const Sum& left, const Sum& right) const {
    static_assert(Tile::vector_count <= 2);
    Part product = left.part[0] * right.part[0];
    if constexpr (Tile::vector_count == 2)
      product += tile_.without_overlap(left.part[1] * right.part[1]);
    return product;
  }

  Tile tile_;
  const Index* rows_;
  const Index* columns_;
  Strided<const Scalar> values_;
  Strided<Scalar> dots_;
  StridedBatch<const Scalar> x_;
  const Scalar* u_;  // with the strides of the sums, which stand in if no dots are wanted
  Strided<Scalar> sums_;
  bool reads_far_;
};

}  // namespace spadix::detail
