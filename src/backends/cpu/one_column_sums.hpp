// The loops of a product with one column. All of them give a row the same bits: lane k adds the
// rounded products k, k + lanes and so on, and neighbouring lanes are then added in pairs.
#pragma once

#include <spadix/backends/cpu/one_column_update.hpp>
#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/primitives/chains.hpp>

namespace spadix::detail {

/// Wider vectors would be mostly padding on short rows, and take as long to gather.
constexpr int column_lanes(int vector_bytes, Offset scalar_bytes) {
  return static_cast<int>(std::min<Offset>(4, vector_bytes / scalar_bytes));
}

template <class Width, class Scalar>
struct ColumnSums : ColumnUpdate<Scalar> {
  static constexpr int lanes = column_lanes(Width::bytes, sizeof(Scalar));
  using Part = Vector<Scalar, lanes>;

  const Offset* offsets;
  Offset chain;
  bool has_addends = this->u != nullptr || this->v != nullptr;

  /// Keeps a product from being fused with an addition, which compilers do in some loops only.
  template <class T>
  [[gnu::always_inline]] static T rounded(T product) {
    if constexpr (Width::bytes > 16) {
      Width::pin(product);
    } else {
#if defined(__x86_64__)
      asm("" : "+x"(product));
#elif defined(__aarch64__)
      asm("" : "+w"(product));
#else
      asm("" : "+m"(product));
#endif
    }
    return product;
  }

  /// With zeros in the last `count` lanes, whatever they held. One load beats computing a mask.
  [[gnu::always_inline]] static Part without_last(Part part, Offset count) {
    constexpr int words = sizeof(Part) / 4;
    alignas(cache_line) static constexpr std::int32_t masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return reinterpret_cast<Part>(
        reinterpret_cast<Vector<std::int32_t, words>>(part) &
        load_vector<words>(masks + (8 - words) + count * (words / lanes)));
  }

  /// Loads are what limits a product, so one load takes two columns.
  template <class Column>
  [[gnu::always_inline]] static Part gather(const Scalar* from, const Column* columns) {
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    using Word = std::conditional_t<sizeof(Column) == 2, std::uint32_t, std::uint64_t>;
    Word words[lanes / 2];
    SPADIX_UNROLL
    for (int w = 0; w < lanes / 2; ++w) memcpy(words + w, columns + Offset{2} * w, sizeof(Word));
    return make_vector<Scalar, lanes>([&](int k) {
      const Word word = words[k / 2] >> (k % 2 * sizeof(Column) * 8);
      return from[static_cast<std::make_unsigned_t<Column>>(word)];
    });
#else
    return make_vector<Scalar, lanes>([&](int k) { return from[columns[k]]; });
#endif
  }

  /// The sum of `count` products, of which products(k) gives a vector from the k-th on. The last
  /// vector reads on and drops those lanes, which spares a loop that no branch predictor knows.
  template <class Products>
  [[gnu::always_inline]] Scalar total(Offset count, const Products& products) const {
    const auto run = [&](Offset k, Offset end) __attribute__((always_inline)) {
      Part sum{};
      for (; k + lanes < end; k += lanes) sum += rounded(products(k));
      sum += without_last(products(k), k + lanes - end);
      sum = rounded(sum + make_vector<Scalar, lanes>([&](int n) { return sum[n ^ 1]; }));
      return lanes == 4 ? sum[0] + sum[lanes / 2] : sum[0];
    };
    const Offset most = lanes * chain;
    if (!drifts<Scalar> || __builtin_expect(count <= most, 1)) return run(0, count);
    double carry = 0;
    for (Offset k = 0; k < count; k += most) carry += run(k, std::min(k + most, count));
    return static_cast<Scalar>(carry);
  }

  /// `load` reads u or v at the rows that `sums` are for.
  template <class T, class Load>
  [[gnu::always_inline]] T updated(T sums, const Load& load) const {
    T result = rounded(this->alpha * sums);
    if (__builtin_expect(!has_addends, 1)) return result;
    if (this->u != nullptr) result += rounded(this->beta * load(this->u));
    if (this->v != nullptr) result += rounded(this->gamma * load(this->v));
    return result;
  }

  [[gnu::always_inline]] void finish_row(Offset at, Scalar sum) const {
    this->y[at] = updated(sum, [&](const Scalar* addend) { return addend[at]; });
  }

  /// The rows [first, end) as they are stored. products(p) gives a vector from position p on.
  template <class Products>
  [[gnu::always_inline]] void sum_rows(Offset first, Offset end, const Products& products) const {
    for (Offset row = first; row < end; ++row) {
      const Offset p = offsets[row];
      const auto own = [&](Offset k) __attribute__((always_inline)) { return products(p + k); };
      finish_row(row * this->y_stride, total(offsets[row + 1] - p, own));
    }
  }
};

}  // namespace spadix::detail
