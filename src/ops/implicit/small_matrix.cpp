#include <algorithm>
#include <cmath>
#include <numeric>
#include <spadix/ops/implicit/small_matrix.hpp>

namespace spadix::detail {
namespace {

constexpr double small_epsilon = epsilon_of(ScalarType::float64);

double dot_of_rows(const double* x, const double* y, Offset n) {
  double sums[4] = {};
  Offset k = 0;
  for (; k + 4 <= n; k += 4) {
    for (int c = 0; c < 4; ++c) sums[c] += x[k + c] * y[k + c];
  }
  for (; k < n; ++k) sums[0] += x[k] * y[k];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void add_to_row(double* y, double factor, const double* x, Offset n) {
  if (factor == 0) return;
  for (Offset k = 0; k < n; ++k) y[k] += factor * x[k];
}

/// Rows p and q become c p + s q and c q - s p.
void rotate_rows(SmallMatrix& a, Offset p, Offset q, double c, double s) {
  double* x = a.row(p);
  double* y = a.row(q);
  for (Offset k = 0, n = a.cols; k < n; ++k) {
    const double own = x[k];
    x[k] = c * own + s * y[k];
    y[k] = c * y[k] - s * own;
  }
}

/// Jacobi's method. It returns the eigenvectors as rows, and leaves the values on a's diagonal.
SmallMatrix diagonalize_by_rotations(SmallMatrix& a) {
  constexpr int most_sweeps = 60;
  const Offset n = a.rows;
  SmallMatrix z = SmallMatrix::identity(n);
  bool has_turned = true;
  for (int sweep = 0; has_turned && sweep < most_sweeps; ++sweep) {
    has_turned = false;
    for (Offset p = 0; p < n; ++p) {
      for (Offset q = p + 1; q < n; ++q) {
        const double first = a(p, p), second = a(q, q), link = a(p, q);
        // Beside the lesser of the two, so that the small elements of its vector are right too.
        if (std::abs(link) <= small_epsilon / 4 * std::min(std::abs(first), std::abs(second)))
          continue;
        has_turned = true;
        const double gap = (first - second) / 2;
        const double tangent = link / (gap + std::copysign(std::hypot(gap, link), gap));
        const double c = 1 / std::sqrt(1 + tangent * tangent);
        rotate_rows(a, p, q, c, tangent * c);
        rotate_rows(z, p, q, c, tangent * c);
        a(p, p) = first + tangent * link;
        a(q, q) = second - tangent * link;
        a(p, q) = a(q, p) = 0;
        for (Offset k = 0; k < n; ++k) {
          a(k, p) = a(p, k);
          a(k, q) = a(q, k);
        }
      }
    }
  }
  return z;
}

/// Householder's reduction to z a z^T, which has a's new diagonal and `beside`. Returns z.
SmallMatrix tridiagonalize(SmallMatrix& a, Reals& beside) {
  const Offset n = a.rows;
  Reals w(n);
  // The reflection I - v v^T of step k is kept to the right of the diagonal in row k.
  for (Offset k = 0; k + 1 < n; ++k) {
    const Offset count = n - k - 1;
    double* v = a.row(k) + k + 1;
    const double length = std::sqrt(dot_of_rows(v, v, count));
    const bool is_zero = length < 1e-140;  // or its square has lost digits
    beside[k] = is_zero ? 0 : -std::copysign(length, v[0]);
    const double factor = is_zero ? 0 : 1 / std::sqrt(length * (length + std::abs(v[0])));
    v[0] -= beside[k];
    for (Offset i = 0; i < count; ++i) v[i] *= factor;
    for (Offset i = 0; i < count; ++i) w[i] = dot_of_rows(a.row(k + 1 + i) + k + 1, v, count);
    add_to_row(w.data(), -dot_of_rows(w.data(), v, count) / 2, v, count);
    for (Offset i = 0; i < count; ++i) {
      double* own = a.row(k + 1 + i) + k + 1;
      for (Offset j = 0; j < count; ++j) own[j] -= v[i] * w[j] + w[i] * v[j];
    }
  }
  SmallMatrix z = SmallMatrix::identity(n);
  for (Offset k = n - 2; k >= 0; --k) {
    const double* v = a.row(k) + k + 1;
    for (Offset i = k + 1; i < n; ++i) {
      double* own = z.row(i) + k + 1;
      add_to_row(own, -dot_of_rows(own, v, n - k - 1), v, n - k - 1);
    }
  }
  return z;
}

/// The same result as from rotations, by implicit QR steps with Wilkinson's shift.
SmallMatrix diagonalize_by_reduction(SmallMatrix& a) {
  const Offset n = a.rows;
  double negligible = 0;
  for (const double x : a.elements) negligible = std::max(negligible, std::abs(x));
  negligible *= small_epsilon / 16;
  Reals e(n);
  SmallMatrix z = tridiagonalize(a, e);
  const auto d = [&](Offset k) -> double& { return a(k, k); };
  const auto splits = [&](Offset k) {
    return std::abs(e[k]) <= negligible + small_epsilon / 4 * (std::abs(d(k)) + std::abs(d(k + 1)));
  };
  for (Offset last = n - 1, steps = 0; last > 0 && steps < 100 * n; ++steps) {
    Offset first = last;
    while (first > 0 && !splits(first - 1)) --first;
    if (first > 0) e[first - 1] = 0;
    if (first == last) {
      --last;
      continue;
    }
    const double gap = (d(last - 1) - d(last)) / 2;
    const double link = e[last - 1];
    double x =
        d(first) - d(last) + link * (link / (gap + std::copysign(std::hypot(gap, link), gap)));
    double bulge = e[first];
    for (Offset k = first; k < last; ++k) {
      const double r = std::hypot(x, bulge);
      const double c = r > 0 ? x / r : 1;
      const double s = r > 0 ? bulge / r : 0;
      if (k > first) e[k - 1] = r;
      const double turn = s * (d(k + 1) - d(k)) + 2 * c * e[k];
      d(k) += s * turn;
      d(k + 1) -= s * turn;
      x = e[k] = c * turn - e[k];
      bulge = k + 1 < last ? s * e[k + 1] : 0;
      if (k + 1 < last) e[k + 1] *= c;
      rotate_rows(z, k, k + 1, c, s);
    }
  }
  return z;
}

}  // namespace

SmallMatrix SmallMatrix::identity(Offset n) {
  SmallMatrix result(n, n);
  for (Offset i = 0; i < n; ++i) result(i, i) = 1;
  return result;
}

SmallMatrix SmallMatrix::transposed() const {
  SmallMatrix result(cols, rows);
  for (Offset i = 0; i < rows; ++i) {
    for (Offset j = 0; j < cols; ++j) result(j, i) = row(i)[j];
  }
  return result;
}

SmallMatrix SmallMatrix::part(Offset top, Offset left, Offset height, Offset width) const {
  SmallMatrix result(height, width);
  for (Offset i = 0; i < height; ++i) std::copy_n(row(top + i) + left, width, result.row(i));
  return result;
}

SmallMatrix SmallMatrix::beside(const SmallMatrix& right) const {
  SmallMatrix result(rows, cols + right.cols);
  for (Offset i = 0; i < rows; ++i)
    std::copy_n(right.row(i), right.cols, std::copy_n(row(i), cols, result.row(i)));
  return result;
}

SmallMatrix SmallMatrix::symmetric() const {
  SmallMatrix result = transposed();
  for (std::size_t k = 0; k < elements.size(); ++k)
    result.elements[k] = (result.elements[k] + elements[k]) / 2;
  return result;
}

bool SmallMatrix::is_finite() const {
  return std::all_of(elements.begin(), elements.end(), [](double x) { return std::isfinite(x); });
}

SmallMatrix product_of(const SmallMatrix& a, const SmallMatrix& b) {
  SmallMatrix c(a.rows, b.cols);
  for (Offset i = 0; i < a.rows; ++i) {
    for (Offset k = 0; k < a.cols; ++k) add_to_row(c.row(i), a(i, k), b.row(k), b.cols);
  }
  return c;
}

SmallMatrix congruent(const SmallMatrix& a, const SmallMatrix& c) {
  const SmallMatrix left = c.transposed();
  return product_of(left, product_of(left, a).transposed()).symmetric();
}

SmallMatrix orthonormal_columns(const SmallMatrix& a) {
  SmallMatrix basis = a.transposed();
  const Offset n = a.rows;
  Offset count = 0;
  for (Offset j = 0; j < a.cols; ++j) {
    double* x = basis.row(j);
    const double before = dot_of_rows(x, x, n);
    for (int pass = 0; pass < 2; ++pass) {
      for (Offset i = 0; i < count; ++i)
        add_to_row(x, -dot_of_rows(x, basis.row(i), n), basis.row(i), n);
    }
    const double after = dot_of_rows(x, x, n);
    if (!(after > 1e-24 * before + 1e-280)) continue;
    const double factor = 1 / std::sqrt(after);
    for (Offset k = 0; k < n; ++k) basis(count, k) = factor * x[k];
    ++count;
  }
  return basis.part(0, 0, count, n).transposed();
}

GramBasis gram_basis(const SmallMatrix& gram, bool keeps_doubtful) {
  constexpr double least_square = 1e-13;  // of what remains of a vector, beside its terms
  const Offset n = gram.rows;
  SmallMatrix basis(n, n);
  SmallMatrix images(n, n);  // the basis times `gram`, and zero for a doubtful vector
  GramBasis result;
  Offset count = 0;
  for (Offset j = 0; j < n; ++j) {
    if (!(gram(j, j) > 1e-280)) continue;
    Reals c(j + 1);
    c[j] = 1 / std::sqrt(gram(j, j));
    for (int pass = 0; pass < 2; ++pass) {
      for (Offset i = 0; i < count; ++i)
        add_to_row(c.data(), -dot_of_rows(images.row(i), c.data(), j + 1), basis.row(i), j);
    }
    Reals image(n);
    double terms = 0;
    for (Offset i = 0; i <= j; ++i) {
      add_to_row(image.data(), c[i], gram.row(i), n);
      terms += c[i] * c[i] * gram(i, i);
    }
    const double square = dot_of_rows(c.data(), image.data(), j + 1);
    const double trusted = std::max(square, least_square * terms);
    result.growth = std::max(result.growth, std::sqrt(terms / trusted));
    if (square < trusted && !keeps_doubtful) continue;
    add_to_row(basis.row(count), 1 / std::sqrt(trusted), c.data(), j + 1);
    if (square == trusted) add_to_row(images.row(count), 1 / std::sqrt(square), image.data(), n);
    ++count;
  }
  result.c = basis.part(0, 0, count, n).transposed();
  return result;
}

SmallEigen SmallEigen::chosen(const std::vector<Offset>& numbers) const {
  SmallEigen result{Reals(numbers.size()), {vectors.rows, static_cast<Offset>(numbers.size())}};
  for (Offset j = 0; j < result.vectors.cols; ++j) {
    result.values[j] = values[numbers[j]];
    for (Offset i = 0; i < vectors.rows; ++i) result.vectors(i, j) = vectors(i, numbers[j]);
  }
  return result;
}

SmallEigen symmetric_eigen(SmallMatrix a, bool is_graded) {
  const SmallMatrix rows = is_graded ? diagonalize_by_rotations(a) : diagonalize_by_reduction(a);
  SmallEigen all{Reals(a.rows), rows.transposed()};
  for (Offset i = 0; i < a.rows; ++i) all.values[i] = a(i, i);
  return all.chosen(order_by(all.values));
}

std::vector<Offset> order_by(const Reals& keys) {
  std::vector<Offset> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Offset i, Offset j) { return keys[i] < keys[j]; });
  return order;
}

}  // namespace spadix::detail
