// One small matrix A, on one thread, in double. Its rows and columns are scaled by powers of two,
// and elimination with complete pivoting then finds M A N = D, a diagonal matrix. The derivatives
// of det D are products of its elements, so they hold for a singular matrix too.
#pragma once

#include <cstring>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/ops/products/determinants.hpp>

namespace spadix::detail {

template <class Number, class T>
class Elimination {
 public:
  static constexpr Offset work_for(Offset n, Offset directions) {
    return (4 + directions) * n * n + n;
  }

  /// `work` has room for `work_for` numbers.
  KOKKOS_FUNCTION Elimination(int n, StridedRow<Number> work) : n_(n), work_(work) {}

  /// As `square_function`, with in[0] .. in[directions]. False if there is no inverse.
  KOKKOS_FUNCTION bool run(SquareFunction function, const Strided<const T>* in, int directions,
                           const Strided<T>& out) {
    if (function == SquareFunction::inverse) return invert(in[0], out);
    if (function == SquareFunction::log_determinant) return take_logarithm(in[0], out);
    const bool is_determinant = function == SquareFunction::determinant;
    if (!load(in[0], true)) {
      const int order = is_determinant ? 1 : n_;
      for (int i = 0; i < order; ++i) {
        for (int j = 0; j < order * parts; ++j) out(i, j) = static_cast<T>(NAN);
      }
      return true;
    }
    eliminate(!is_determinant);
    if (is_determinant) {
      write(out, 0, 0, 1, shifted(determinant_, shift_ + pivot_shift_));
    } else {
      differentiate(in + 1, directions, out);
    }
    return true;
  }

 private:
  static constexpr int parts = is_complex_scalar<Number> ? 2 : 1;
  static constexpr int no_exponent = -(1 << 20);  // that of 0
  static constexpr int not_finite = 1024;
  enum Matrix { reduced, left, right, temporary, first_direction };

  KOKKOS_FUNCTION Number& at(int matrix, int i, int j) const {
    return work_[n_ + (matrix * n_ + i) * n_ + j];
  }
  KOKKOS_FUNCTION Number& pivot(int k) const { return work_[k]; }

  KOKKOS_FUNCTION Number read(const Strided<const T>& a, int i, int j) const {
    if constexpr (parts == 2) {
      return Number(a(i, j), a(i, n_ + j));
    } else {
      return a(i, j);
    }
  }
  KOKKOS_FUNCTION static void write(const Strided<T>& a, int i, int j, [[maybe_unused]] int cols,
                                    const Number& x) {
    if constexpr (parts == 2) {
      a(i, j) = static_cast<T>(x.real());
      a(i, cols + j) = static_cast<T>(x.imag());
    } else {
      a(i, j) = static_cast<T>(x);
    }
  }

  KOKKOS_FUNCTION static double size(const Number& x) {
    if constexpr (parts == 2) {
      const double re = math::fabs(x.real());
      const double im = math::fabs(x.imag());
      return re > im || math::isnan(re) ? re : im;
    } else {
      return math::fabs(x);
    }
  }
  KOKKOS_FUNCTION static int exponent(const Number& x) {
    const double magnitude = size(x);
    std::uint64_t bits = 0;
    memcpy(&bits, &magnitude, sizeof bits);
    return magnitude == 0 ? no_exponent : static_cast<int>(bits >> 52U & 0x7ffU) - 1023;
  }
  /// x 2^shift
  KOKKOS_FUNCTION static Number shifted(Number x, int shift) {
    for (; shift > 1000; shift -= 1000) x *= 0x1p1000;
    for (; shift < -1000; shift += 1000) x *= 0x1p-1000;
    const std::uint64_t bits = static_cast<std::uint64_t>(shift + 1023) << 52U;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return x * power;
  }
  KOKKOS_FUNCTION static void exchange(Number& a, Number& b) {
    const Number first = a;
    a = b;
    b = first;
  }

  /// Finds the scales of the rows and then the columns, or the other way round. Returns by how many
  /// binary digits in all the elements then fall short of 1, or -1 unless `a` is finite.
  KOKKOS_FUNCTION int find_scales(const Strided<const T>& a, bool rows_first) {
    for (int k = 0; k < n_; ++k) row_shift_[k] = col_shift_[k] = 0;
    shift_ = 0;
    for (int pass = 0; pass < 2; ++pass) {
      const bool by_rows = rows_first == (pass == 0);
      for (int line = 0; line < n_; ++line) {
        int most = no_exponent;
        for (int k = 0; k < n_; ++k) {
          const int own = exponent(by_rows ? read(a, line, k) : read(a, k, line));
          if (own == not_finite) return -1;
          const int scaled = own - (by_rows ? col_shift_[k] : row_shift_[k]);
          most = scaled > most ? scaled : most;
        }
        if (most < no_exponent / 2) continue;
        (by_rows ? row_shift_ : col_shift_)[line] = most;
        shift_ += most;
      }
    }
    int shortfall = 0;
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) {
        const int own = exponent(read(a, i, j));
        if (own != no_exponent) shortfall += row_shift_[i] + col_shift_[j] - own;
      }
    }
    return shortfall;
  }

  /// A huge column with zeros in it hides the rest of the other rows, unless it is scaled first. So
  /// this takes the order that leaves the elements more alike or, on request, the other.
  KOKKOS_FUNCTION bool load(const Strided<const T>& a, bool prefers_alike) {
    const int by_rows = find_scales(a, true);
    if (by_rows < 0) return false;
    if (by_rows > 4 * n_ * n_) {
      if ((by_rows <= find_scales(a, false)) == prefers_alike) find_scales(a, true);
    } else if (!prefers_alike) {
      find_scales(a, false);
    }
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j)
        at(reduced, i, j) = shifted(read(a, i, j), -row_shift_[i] - col_shift_[j]);
    }
    return true;
  }

  /// Moves the largest of the remaining elements to (k, k).
  KOKKOS_FUNCTION void choose_pivot(int k, bool with_factors) {
    int row = k;
    int col = k;
    double largest = 0;
    for (int i = k; i < n_; ++i) {
      for (int j = k; j < n_; ++j) {
        const double own = size(at(reduced, i, j));
        if (own <= largest) continue;
        largest = own;
        row = i;
        col = j;
      }
    }
    if ((row != k) != (col != k)) sign_ = -sign_;
    for (int j = k; j < n_; ++j) exchange(at(reduced, k, j), at(reduced, row, j));
    for (int i = k; i < n_; ++i) exchange(at(reduced, i, k), at(reduced, i, col));
    for (int j = 0; j < n_ && with_factors; ++j) {
      exchange(at(left, k, j), at(left, row, j));
      exchange(at(right, j, k), at(right, j, col));
    }
  }

  /// The remaining block is kept as the Schur complement times the last pivot's mantissa. Its
  /// elements are then minors, so small integers stay exact and their determinant can be exactly 0.
  KOKKOS_FUNCTION void eliminate(bool with_factors) {
    for (int i = 0; i < n_; ++i) {
      pivot(i) = 0;
      for (int j = 0; j < n_ && with_factors; ++j)
        at(left, i, j) = at(right, i, j) = i == j ? 1 : 0;
    }
    sign_ = 1;
    pivot_shift_ = 0;
    determinant_ = 0;
    Number last = 1;
    for (int k = 0; k < n_; ++k) {
      choose_pivot(k, with_factors);
      const Number own = at(reduced, k, k);
      const int shift = exponent(own);
      if (shift == no_exponent) return;
      const Number mantissa = shifted(own, -shift);
      for (int i = k + 1; i < n_; ++i) {
        const Number below = shifted(at(reduced, i, k), -shift);
        for (int j = k + 1; j < n_; ++j)
          at(reduced, i, j) = (at(reduced, i, j) * mantissa - below * at(reduced, k, j)) / last;
        if (!with_factors) continue;
        const Number down = at(reduced, i, k) / own;
        const Number across = at(reduced, k, i) / own;
        for (int j = 0; j < n_; ++j) {
          at(left, i, j) -= down * at(left, k, j);
          at(right, j, i) -= across * at(right, j, k);
        }
      }
      pivot(k) = own / last;
      pivot_shift_ += shift;
      last = mantissa;
    }
    determinant_ = last * sign_;
  }

  KOKKOS_FUNCTION bool has_full_rank() const {
    const double least = size(pivot(0)) * n_ * (sizeof(T) == 4 ? 0x1p-23 : 0x1p-52);
    for (int k = 0; k < n_; ++k) {
      if (size(pivot(k)) <= least) return false;
    }
    return true;
  }

  KOKKOS_FUNCTION bool eliminate_regular(const Strided<const T>& a, bool with_factors) {
    for (int attempt = 0; attempt < 2 && load(a, attempt == 0); ++attempt) {
      eliminate(with_factors);
      if (has_full_rank()) return true;
    }
    return false;
  }

  KOKKOS_FUNCTION bool take_logarithm(const Strided<const T>& a, const Strided<T>& out) {
    if (!eliminate_regular(a, false)) return false;
    constexpr double log_of_two = 0.6931471805599453;
    out(0, 0) =
        static_cast<T>(math::log(size(determinant_)) + log_of_two * (shift_ + pivot_shift_));
    return true;
  }

  KOKKOS_FUNCTION bool invert(const Strided<const T>& a, const Strided<T>& out) {
    if (!eliminate_regular(a, true)) return false;
    for (int k = 0; k < n_; ++k) {
      const Number factor = Number(1) / pivot(k);
      for (int j = 0; j < n_; ++j) at(left, k, j) *= factor;
    }
    multiply(reduced, right, false, left, false);
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j)
        write(out, i, j, n_, shifted(at(reduced, i, j), -col_shift_[i] - row_shift_[j]));
    }
    return true;
  }

  KOKKOS_FUNCTION void multiply(int c, int a, bool turns_a, int b, bool turns_b) const {
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) {
        Number sum = 0;
        for (int k = 0; k < n_; ++k)
          sum += (turns_a ? at(a, k, i) : at(a, i, k)) * (turns_b ? at(b, j, k) : at(b, k, j));
        at(c, i, j) = sum;
      }
    }
  }

  /// Sets `matrix` to M E N, but for the power of two whose exponent it returns.
  KOKKOS_FUNCTION int load_direction(const Strided<const T>& e, int matrix) const {
    int most = no_exponent;
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) {
        const int scaled = exponent(read(e, i, j)) - row_shift_[i] - col_shift_[j];
        most = scaled > most ? scaled : most;
      }
    }
    if (most < no_exponent / 2) most = 0;
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j)
        at(matrix, i, j) = shifted(read(e, i, j), -row_shift_[i] - col_shift_[j] - most);
    }
    multiply(temporary, left, false, matrix, false);
    multiply(matrix, temporary, false, right, false);
    return most;
  }

  /// Adds the terms in which rows[0] of D is left out, and rows[r] comes from direction r - 1. They
  /// are those of a determinant of these rows and columns, times the other pivots.
  KOKKOS_FUNCTION void add_terms(const int* rows, int count) const {
    std::uint64_t taken = 0;
    int permutations = 1;
    for (int r = 0; r < count; ++r) {
      if ((taken >> rows[r] & 1U) != 0) return;
      taken |= std::uint64_t{1} << rows[r];
      permutations *= r + 1;
    }
    Number others = sign_;
    for (int k = 0; k < n_; ++k) {
      if ((taken >> k & 1U) == 0) others *= pivot(k);
    }
    for (int number = 0; number < permutations; ++number) {
      int cols[most_directions + 1] = {};
      for (int r = 0; r < count; ++r) cols[r] = rows[r];
      Number term = others;
      for (int r = count - 1, rest = number; r > 0; rest /= r + 1, --r) {
        const int place = rest % (r + 1);
        const Number element = at(first_direction + r - 1, rows[r], cols[place]);
        term *= place == r ? element : -element;
        cols[place] = cols[r];
      }
      at(reduced, rows[0], cols[0]) += term;
    }
  }

  KOKKOS_FUNCTION void differentiate(const Strided<const T>* directions, int count,
                                     const Strided<T>& out) const {
    int shift = shift_;
    for (int r = 0; r < count; ++r) shift += load_direction(directions[r], first_direction + r);
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) at(reduced, i, j) = 0;
    }
    int rows[most_directions + 1] = {};
    for (int digit = 0; digit <= count;) {
      add_terms(rows, count + 1);
      for (digit = 0; digit <= count && ++rows[digit] == n_; ++digit) rows[digit] = 0;
    }
    multiply(temporary, left, true, reduced, false);
    multiply(reduced, temporary, false, right, true);
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j)
        write(out, i, j, n_, shifted(at(reduced, i, j), shift - row_shift_[i] - col_shift_[j]));
    }
  }

  int n_;
  StridedRow<Number> work_;
  int row_shift_[2 * largest_order];
  int col_shift_[2 * largest_order];
  int shift_ = 0;        // the sum of those
  int pivot_shift_ = 0;  // the exponent of the scaled matrix's determinant
  Number determinant_ = 0;
  double sign_ = 1;
};

/// The same for a real matrix that has a closed form, with its work on the stack.
template <class T>
KOKKOS_FUNCTION bool eliminate_small(SquareFunction function, int n, const Strided<const T>& a,
                                     const Strided<T>& out) {
  double work[(4 * largest_closed_order + 1) * largest_closed_order];
  return Elimination<double, T>(n, {work, 1}).run(function, &a, 0, out);
}

}  // namespace spadix::detail
