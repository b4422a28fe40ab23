// The loops over the sections of row_bundles.hpp, for contiguous vectors.
#pragma once

#include <spadix/backends/cpu/one_column_sums.hpp>
#include <spadix/backends/cpu/row_bundles.hpp>

namespace spadix::detail {

template <class Width, class Scalar>
class SectionSums {
 public:
  using Sums = ColumnSums<Width, Scalar>;

  [[gnu::always_inline]] SectionSums(const Sums& sums, const BundleSection& section)
      : sums_(sums),
        section_(section),
        values_(sums.values + section.first_position),
        y_(opaque(sums.y + section.first_row)),
        ahead_(reinterpret_cast<std::uintptr_t>(values_) +
               (section.summed + bundle_window) * sizeof(Scalar)) {}

  /// The lanes go across the rows, so x is read in whole vectors and no lanes are added up.
  [[gnu::always_inline]] void shifted() {
    const Offset length = section_.length;
    const auto* columns = section_.body<Index>();
    const Index* last = columns + before_last_vector();
    const Offset tail = length - before_last_vector();
    const Scalar* values = values_;
    const Scalar* x = sums_.x;
    for (Offset row = section_.first_row, end = row + section_.rows; row < end; row += lanes) {
      Part sums[lanes] = {};
      const auto add = [&](const Index* own, Offset count) __attribute__((always_inline)) {
        look_ahead(count);
        Part factors[lanes];
        SPADIX_UNROLL
        for (int n = 0; n < lanes; ++n) factors[n] = load_vector<lanes>(values + n * length);
        transpose(factors);
        SPADIX_UNROLL
        for (int n = 0; n < lanes; ++n) {
          if (n > 0 && n >= count) break;
          sums[n] += Sums::rounded(factors[n] * load_vector<lanes>(x + own[n]));
        }
        values = opaque(values + count);
      };
      for (const Index* own = columns; own < last; own += lanes) add(own, lanes);
      add(last, tail);
      values += (lanes - 1) * length;
      x = opaque(x + lanes);
      Part total = sums[0] + sums[1];
      if constexpr (lanes == 4) total += sums[2] + sums[3];
      const auto load = [&](const Scalar* addend) __attribute__((always_inline)) {
        return load_vector<lanes>(addend + row);
      };
      store_vector<lanes>(sums_.y + row, sums_.updated(total, load));
    }
  }

  /// One gather serves all the rows. If they are too few, the last is taken again.
  [[gnu::always_inline]] void equal() {
    const Offset length = section_.length;
    const auto* columns = section_.body<Index>();
    BundleMember members[lanes];
    SPADIX_UNROLL
    for (int n = 0; n < lanes; ++n) {
      const int row = std::min(n, section_.rows - 1);
      members[n] = {static_cast<std::uint16_t>(row), static_cast<std::uint16_t>(row * length), 0};
    }
    const Offset last = before_last_vector();
    sum_bundle(
        members, last, [&](int) { return last + lanes - length; },
        [&](Offset k, int)
            __attribute__((always_inline)) { return Sums::gather(sums_.x, columns + k); });
  }

  template <class Column>
  [[gnu::always_inline]] void mixed() {
    const Offset length = section_.length;
    const Scalar* from = sums_.x + section_.first_column;
    const auto* members = section_.body<BundleMember>();
    const auto* end = reinterpret_cast<const BundleMember*>(
        reinterpret_cast<const Column*>(members + section_.rows) + section_.rows * length);
    while (members < end) {
      const auto* columns = reinterpret_cast<const Column*>(members + lanes);
      sum_bundle(
          members, length - lanes, [&](int n) { return members[n].padding; },
          [&](Offset k, int n) __attribute__((always_inline)) {
            return Sums::gather(from, columns + (k + n) * lanes);
          });
      members = reinterpret_cast<const BundleMember*>(columns + length * lanes);
    }
  }

  template <class Column>
  [[gnu::always_inline]] void single() {
    const Sums& sums = sums_;
    const Scalar* from = sums.x + section_.first_column;
    const Offset first_row = section_.first_row;
    const auto* rows = section_.body<std::uint16_t>();
    const auto* columns = reinterpret_cast<const Column*>(
        rows + ceil_div(section_.rows, row_number_padding) * row_number_padding);
    for (const auto* end = rows + section_.rows; rows < end; ++rows) {
      const Offset row = first_row + *rows;
      const Offset length = sums.offsets[row + 1] - sums.offsets[row];
      const Scalar* values = sums.values + sums.offsets[row];
      const auto products = [&](Offset k) __attribute__((always_inline)) {
        return load_vector<lanes>(values + k) * Sums::gather(from, columns + k);
      };
      sums.finish_row(row, sums.total(length, products));
      columns += length;
    }
  }

 private:
  using Part = typename Sums::Part;
  static constexpr int lanes = Sums::lanes;

  Offset before_last_vector() const { return (section_.length - 1) & -lanes; }

  /// Keeps the compiler from adding up an address's parts again for each load.
  template <class T>
  [[gnu::always_inline]] static T* opaque(T* address) {
    asm("" : "+r"(address));
    return address;
  }

  /// Loads the next window's values in order, as fast as this one's are used: `count` from each
  /// row. The processor cannot foresee rows that are out of order, or side by side.
  [[gnu::always_inline]] void look_ahead(Offset count) {
    SPADIX_UNROLL
    for (Offset k = 0; k < lanes * Offset{sizeof(Part)}; k += cache_line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the values, as no pointer may
      prefetch(reinterpret_cast<const char*>(ahead_ + k));
    }
    ahead_ += count * sizeof(Part);
  }

  /// Swaps the blocks of `size` lanes that are off the diagonal of the two vectors.
  template <int size>
  [[gnu::always_inline]] static void swap_blocks(Part& a, Part& b) {
    a = Sums::rounded(a);  // or GCC would load the lanes one by one
    b = Sums::rounded(b);
    const Part low =
        make_vector<Scalar, lanes>([&](int k) { return k & size ? b[k ^ size] : a[k]; });
    b = make_vector<Scalar, lanes>([&](int k) { return k & size ? b[k] : a[k ^ size]; });
    a = low;
  }

  [[gnu::always_inline]] static void transpose(Part* rows) {
    if constexpr (lanes == 4) {
      swap_blocks<2>(rows[0], rows[2]);
      swap_blocks<2>(rows[1], rows[3]);
      swap_blocks<1>(rows[2], rows[3]);
    }
    swap_blocks<1>(rows[0], rows[1]);
  }

  /// Row n's last vector starts at its entry `last` and has padding(n) lanes too many. elements(k,
  /// n) gives a vector of x for its entries from k on.
  template <class Padding, class Elements>
  [[gnu::always_inline]] void sum_bundle(const BundleMember* members, Offset last,
                                         const Padding& padding, const Elements& elements) {
    Part sums[lanes] = {};
    const Scalar* values[lanes];
    SPADIX_UNROLL
    for (int n = 0; n < lanes; ++n) values[n] = values_ + members[n].position;
    const auto add = [&](Offset k, const auto& kept) __attribute__((always_inline)) {
      SPADIX_UNROLL
      for (int n = 0; n < lanes; ++n)
        sums[n] += kept(load_vector<lanes>(values[n] + k) * elements(k, n), n);
    };
    for (Offset k = 0; k < last; k += lanes) {
      look_ahead(lanes);
      add(
          k, [](Part part, int) __attribute__((always_inline)) { return Sums::rounded(part); });
    }
    look_ahead(lanes - 1);
    add(
        last, [&](Part part, int n)
                  __attribute__((always_inline)) { return Sums::without_last(part, padding(n)); });
    // Every load comes before any store, because `equal` may have a row twice.
    const Offset first_row = section_.first_row;
    const auto load = [&](const Scalar* addend) __attribute__((always_inline)) {
      return make_vector<Scalar, lanes>([&](int n) { return addend[first_row + members[n].row]; });
    };
    const Part result = sums_.updated(sum_each<Scalar, lanes>(sums), load);
    SPADIX_UNROLL
    for (int n = 0; n < lanes; ++n) y_[members[n].row] = result[n];
  }

  const Sums sums_;  // a copy cannot alias the output
  const BundleSection& section_;
  const Scalar* values_;
  Scalar* y_;
  std::uintptr_t ahead_;
};

/// Each kind has a function of its own, so that its loop keeps everything in registers.
template <class Width, class Scalar>
void sum_bundles(const ColumnSums<Width, Scalar>& sums, const Bundles& bundles) {
  using Kind = BundleSection::Kind;
  using Section = SectionSums<Width, Scalar>;
  for (const char* next = bundles.begin; next < bundles.end;) {
    const auto& section = *reinterpret_cast<const BundleSection*>(next);
    next += section.bytes;
    const auto run = [&](auto loop) { Width::run([&] { loop(Section(sums, section)); }); };
    if (section.kind == Kind::shifted) {
      run([](Section own) __attribute__((always_inline)) { own.shifted(); });
    } else if (section.kind == Kind::equal) {
      run([](Section own) __attribute__((always_inline)) { own.equal(); });
    } else if (section.kind == Kind::mixed && section.is_narrow) {
      run([](Section own) __attribute__((always_inline)) { own.template mixed<std::uint16_t>(); });
    } else if (section.kind == Kind::mixed) {
      run([](Section own) __attribute__((always_inline)) { own.template mixed<std::uint32_t>(); });
    } else if (section.is_narrow) {
      run([](Section own) __attribute__((always_inline)) { own.template single<std::uint16_t>(); });
    } else {
      run([](Section own) __attribute__((always_inline)) { own.template single<std::uint32_t>(); });
    }
  }
}

}  // namespace spadix::detail
