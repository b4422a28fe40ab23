// The sweep of member_sweep.hpp for dense rows that are one tile.
#pragma once

#include <spadix/backends/cpu/chained_rows.hpp>
#include <spadix/backends/cpu/dot_rows.hpp>
#include <spadix/backends/cpu/member_sweep.hpp>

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
        u_(job.u.member(first)),
        sums_(sums) {}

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
            constexpr int group = std::min(lanes, 4);
            for (; p + group <= stop; p += group) add<group>(p);
            SPADIX_ROLLED
            for (; p < stop; ++p) add<1>(p);
          });
    }
  }

 private:
  static constexpr int lanes = Tile::lane_count;

  /// All the indices are read before anything is stored, or each load might wait for an address.
  template <int group>
  [[gnu::always_inline]] void add(Offset p) const {
    Offset i[group];
    typename Tile::Row x[group];
    SPADIX_UNROLL
    for (int k = 0; k < group; ++k) {
      i[k] = rows_[p + k];
      x[k] = x_.first.row(columns_[p + k]);
    }
    typename Tile::Sum terms[group] = {};
    SPADIX_UNROLL
    for (int m = 0; m < count; ++m) {
      typename Tile::Sum right[group];
      SPADIX_UNROLL
      for (int k = 0; k < group; ++k) {
        right[k] = tile_.load({x[k].data + m * x_.member_stride, 1});
        if (m == 0) terms[k] = scaled(values_.row(m).data[p + k], right[k]);
        if (m > 0) tile_.add_scaled(terms[k], values_.row(m).data[p + k], right[k]);
      }
      if (dots_.data == nullptr) continue;
      typename Tile::Part products[group];
      SPADIX_UNROLL
      for (int k = 0; k < group; ++k) products[k] = times(u_.row(i[k]), right[k]);
      if constexpr (group == 1) {
        dots_(m, p) = sum_lanes<Scalar, lanes>(products[0]);
      } else {
        store_vector<group>(dots_.row(m).data + p, sum_few<Scalar, lanes, group>(products));
      }
    }
    SPADIX_UNROLL
    for (int k = 0; k < group; ++k) {
      Scalar* row = sums_.row(i[k]).data;
      terms[k] += tile_.load({row, 1});
      tile_.store(row, terms[k]);
    }
  }

  [[gnu::always_inline]] static typename Tile::Sum scaled(Scalar factor, typename Tile::Sum row) {
    SPADIX_UNROLL
    for (int v = 0; v < Tile::vector_count; ++v) row.part[v] *= factor;
    return row;
  }

  /// Its lanes add up to the dot product.
  [[gnu::always_inline]] auto times(typename Tile::Row left,
                                    const typename Tile::Sum& right) const {
    static_assert(Tile::vector_count <= 2);
    auto product = tile_.part_of(left, 0) * right.part[0];
    if constexpr (Tile::vector_count == 2)
      product += tile_.without_overlap(tile_.part_of(left, 1) * right.part[1]);
    return product;
  }

  Tile tile_;
  const Index* rows_;
  const Index* columns_;
  Strided<const Scalar> values_;
  Strided<Scalar> dots_;
  StridedBatch<const Scalar> x_;
  Strided<const Scalar> u_;
  Strided<Scalar> sums_;
};

}  // namespace spadix::detail
