#pragma once

#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

/// Not inlined: it would be most of each tile's code.
template <class Scalar>
[[gnu::noinline]] void blend_each(StridedRow<Scalar> row, Scalar alpha, const Scalar* sums,
                                  Scalar beta, Offset count) {
  for (Offset j = 0; j < count; ++j) blend(row[j], alpha, sums[j], beta);
}

/// The first `width` columns of a row, held in `vectors` CPU registers. The last vector ends at the
/// tile's edge and may overlap the one before, so no width needs a scalar remainder. Only a tile of
/// one column can read a row that is not contiguous.
template <class ItsWidth, class Scalar, int lanes, int vectors>
struct RegisterTile {
  using Width = ItsWidth;
  using Part = Vector<Scalar, lanes>;
  using Row = StridedRow<const Scalar>;

  struct Sum {
    Part part[vectors];

    [[gnu::always_inline]] void operator+=(const Sum& other) {
      SPADIX_UNROLL
      for (int v = 0; v < vectors; ++v) part[v] += other.part[v];
    }
  };

  static constexpr int lane_count = lanes;
  static constexpr int vector_count = vectors;
  static constexpr bool fills_vectors = sizeof(Part) == Width::bytes;

  Offset width;
  /// Whether `blend` bypasses the caches. Its rows are then whole cache lines.
  bool streams = false;
  /// Whether the rows that it prefetches are likely to be in no cache.
  bool reads_far = false;

  [[gnu::always_inline]] Offset start(int v) const {
    return vectors > 1 && v == vectors - 1 ? width - lanes : Offset{v} * lanes;
  }
  [[gnu::always_inline]] Part part_of(Row row, int v) const {
    return load_vector<lanes>(row.data + start(v));
  }
  [[gnu::always_inline]] Part part_of(const Sum& sum, int v) const { return sum.part[v]; }

  [[gnu::always_inline]] Sum load(Row row) const {
    Sum loaded;
    SPADIX_UNROLL
    for (int v = 0; v < vectors; ++v) loaded.part[v] = part_of(row, v);
    return loaded;
  }

  [[gnu::always_inline]] void add_scaled(Sum& sum, Scalar factor, const Sum& source) const {
    SPADIX_UNROLL
    for (int v = 0; v < vectors; ++v) sum.part[v] += factor * source.part[v];
  }
  [[gnu::always_inline]] void add_scaled(Sum& sum, Scalar factor, Row row) const {
    if constexpr (vectors > 2) row.data = opaque(row.data);
    SPADIX_UNROLL
    for (int v = 0; v < vectors; ++v) sum.part[v] += factor * part_of(row, v);
  }

  /// Makes `sum` zero, whatever it held, unless it is `wanted`. There is no branch.
  [[gnu::always_inline]] void keep_if(bool wanted, Sum& sum) const {
    if constexpr (lanes == 1) {
      if (!wanted) sum = {};
    } else {
      using Words = Vector<std::int32_t, sizeof(Part) / 4>;
      SPADIX_UNROLL
      for (int v = 0; v < vectors; ++v) {
        sum.part[v] = reinterpret_cast<Part>(reinterpret_cast<Words>(sum.part[v]) & -int{wanted});
      }
    }
  }

  /// A product of the last vectors, without the lanes that the vector before has too.
  [[gnu::always_inline]] Part without_overlap(Part last) const {
    if constexpr (vectors > 1) {
      last = keep_lanes<false, Scalar, lanes>(last, lanes * vectors - static_cast<int>(width));
    }
    return last;
  }

  /// The lanes of out[k] add up to the dot product of left(k) and right(k), for each k < count.
  /// Meanwhile it prefetches right(k + ahead), a line at a time: all at once would stall the loads.
  template <int count, Offset ahead = 0, class Left, class Right>
  [[gnu::always_inline]] void multiply(const Left& left, const Right& right, Part* out) const {
    Row next[count];
    const auto look_ahead = [&](int first, int last) __attribute__((always_inline)) {
      constexpr int step = std::max<int>(1, cache_line / sizeof(Part));
      SPADIX_UNROLL
      for (int v = 0; ahead > 0 && v < last - first; v += step) {
        SPADIX_UNROLL
        for (int k = 0; k < count; ++k) detail::prefetch(next[k].data + (first + v) * lanes);
      }
    };
    Row a[count];
    Row b[count];
    Part sum[count];
    SPADIX_UNROLL
    for (int k = 0; k < count; ++k) {
      a[k] = left(k);
      b[k] = right(k);
      next[k] = right(k + ahead);
      sum[k] = part_of(a[k], 0) * part_of(b[k], 0);
    }
    const auto add = [&](int v) {
      SPADIX_UNROLL
      for (int k = 0; k < count; ++k) {
        sum[k] +=
            load_vector<lanes>(a[k].data + v * lanes) * load_vector<lanes>(b[k].data + v * lanes);
      }
    };
    // Unrolled, GCC would load all the rows first, onto the stack.
    SPADIX_ROLLED
    for (int v = 1; v < vectors - 2; v += 2) {
      look_ahead(v - 1, v + 1);
      add(v);
      add(v + 1);
    }
    look_ahead((vectors - 2) / 2 * 2, vectors);
    if constexpr (vectors > 1 && vectors % 2 == 1) add(vectors - 2);
    SPADIX_UNROLL
    for (int k = 0; k < count; ++k) {
      if constexpr (vectors > 1) {
        sum[k] += without_overlap(part_of(a[k], vectors - 1) * part_of(b[k], vectors - 1));
      }
      out[k] = sum[k];
    }
  }

  /// The same for one pair of rows.
  [[gnu::always_inline]] Part products(Row left, Row right) const {
    Part product;
    multiply<1>([&](int) { return left; }, [&](Offset) { return right; }, &product);
    return product;
  }

  /// `add_scaled` and `products` together, which load `row` once.
  [[gnu::always_inline]] Part add_and_multiply(Sum& sum, Scalar factor, Row row, Row left) const {
    Part chains[2] = {};
    SPADIX_UNROLL
    for (int v = 0; v < vectors; ++v) {
      Part part = part_of(row, v);
      Width::pin(part);
      sum.part[v] += factor * part;
      const Part product = part * part_of(left, v);
      chains[v % 2] += v == vectors - 1 ? without_overlap(product) : product;
    }
    chains[0] += chains[1];
    return chains[0];
  }

  /// Of every second line. A prefetch costs as much as a load, and from a cache the others
  /// follow soon enough.
  [[gnu::always_inline]] void prefetch(Row row) const {
    constexpr int step = 2 * cache_line / sizeof(Scalar);
    if constexpr (lanes * vectors > step) row.data = opaque(row.data);
    SPADIX_UNROLL
    for (int j = 0; j < lanes * vectors; j += step) detail::prefetch(row.data + j);
    if (lanes * vectors > 2 * step && reads_far) {
      SPADIX_UNROLL
      for (int j = step / 2; j < lanes * vectors; j += step) detail::prefetch(row.data + j);
    }
  }
  [[gnu::always_inline]] void prefetch(const Sum& sum) const {
    prefetch(Row{reinterpret_cast<const Scalar*>(&sum), 1});
  }

  [[gnu::always_inline]] void blend(StridedRow<Scalar> row, Scalar alpha, const Sum& sum,
                                    Scalar beta) const {
    if constexpr (lanes == 1) {
      detail::blend(row[0], alpha, sum.part[0][0], beta);
    } else if (__builtin_expect(row.stride != 1, 0)) {
      Scalar spilled[lanes * vectors];
      store(spilled, sum);
      blend_each(row, alpha, spilled, beta, width);
    } else if (fills_vectors && streams) {
      if constexpr (fills_vectors) {
        SPADIX_UNROLL
        for (int v = 0; v < vectors; ++v)
          Width::stream(reinterpret_cast<Part*>(row.data) + v, alpha * sum.part[v]);
      }
    } else {
      // Every load comes before any store, because vectors may overlap.
      Sum result;
      SPADIX_UNROLL
      for (int v = 0; v < vectors; ++v) result.part[v] = alpha * sum.part[v];
      if (beta != 0) add_scaled(result, beta, Row{row.data, 1});
      store(row.data, result);
    }
  }

  [[gnu::always_inline]] void store(Scalar* target, const Sum& sum) const {
    SPADIX_UNROLL
    for (int v = 0; v < vectors; ++v) store_vector<lanes>(target + start(v), sum.part[v]);
  }
};

}  // namespace spadix::detail
