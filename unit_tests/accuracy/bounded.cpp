#include "bounded.hpp"

#include <cmath>

namespace test::bounded {
namespace {

Ball exact(Long x) { return {x, 0, std::abs(x)}; }
Long most(const Ball& a) { return std::abs(a.centre) + a.radius; }

Ball rounded(Ball a, Long units = 1) {
  if (most(a) == 0) return a;
  a.radius += units * (precision().epsilon * most(a) + precision().least);
  if (!(most(a) <= precision().largest)) a.radius = INFINITY;
  return a;
}

Ball plus(const Ball& a, const Ball& b) {
  return rounded({a.centre + b.centre, a.radius + b.radius, a.terms + b.terms});
}
Ball negated(const Ball& a) { return {-a.centre, a.radius, a.terms}; }
Ball times(const Ball& a, const Ball& b) {
  return rounded(
      {a.centre * b.centre, std::abs(a.centre) * b.radius + a.radius * most(b), a.terms * b.terms});
}
Ball over(const Ball& a, const Ball& b) {
  const Long least = std::abs(b.centre) - b.radius;
  if (!(least > 0)) return {0, INFINITY, 0};
  const Long quotient = a.centre / b.centre;
  return rounded({quotient, (a.radius + std::abs(quotient) * b.radius) / least, a.terms / least});
}

/// In any order.
Ball total(const std::vector<Ball>& all) {
  Ball sum;
  Long magnitudes = 0;
  for (const Ball& x : all) {
    sum = {sum.centre + x.centre, sum.radius + x.radius, sum.terms + x.terms};
    magnitudes += most(x);
  }
  sum.radius += static_cast<Long>(all.size()) * precision().epsilon * magnitudes;
  if (!(magnitudes <= precision().largest)) sum.radius = INFINITY;
  return sum;
}

/// f is monotone on each side of 0.
Ball mapped(const Ball& a, const std::function<Long(Long)>& f) {
  if (!std::isfinite(a.radius)) return {0, INFINITY, 0};
  const Long centre = f(a.centre);
  Long radius = std::max(std::abs(f(a.centre - a.radius) - centre),
                         std::abs(f(a.centre + a.radius) - centre));
  if (std::abs(a.centre) <= a.radius) radius = std::max(radius, std::abs(f(0) - centre));
  return rounded({centre, radius, std::abs(centre)}, 4);
}

Matrix map(const Matrix& a, const std::function<Long(Long)>& f,
           const std::function<Long(Long)>& slope) {
  return {a.rows, a.cols, [&](int i, int j) {
            const Dual& x = a.at(i, j);
            return Dual{mapped(x.value, f), times(mapped(x.value, slope), x.tangent)};
          }};
}

Matrix zip(const Matrix& a, const Matrix& b, Dual (*f)(const Dual&, const Dual&)) {
  return {std::max(a.rows, b.rows), std::max(a.cols, b.cols),
          [&](int i, int j) { return f(a.at(i, j), b.at(i, j)); }};
}

/// The sum of x y over the pairs. A tangent's two halves are summed apart, as a library would.
Dual dot(int count, const std::function<std::pair<Dual, Dual>(int)>& pair) {
  std::vector<Ball> values;
  std::vector<Ball> tangents;
  for (int k = 0; k < count; ++k) {
    const auto [x, y] = pair(k);
    values.push_back(times(x.value, y.value));
    tangents.push_back(times(x.tangent, y.value));
    tangents.push_back(times(x.value, y.tangent));
  }
  return {total(values), total(tangents)};
}

Dual length(const std::vector<Dual>& all) {
  Ball value;
  for (const Dual& x : all) {
    value.centre = std::hypot(value.centre, x.value.centre);
    value.radius += x.value.radius;
  }
  value.terms = value.centre;
  value = rounded(value, static_cast<Long>(all.size()));
  std::vector<Ball> tangents;
  tangents.reserve(all.size());
  for (const Dual& x : all)
    tangents.push_back(most(value) == 0 ? Ball{} : times(over(x.value, value), x.tangent));
  return {value, total(tangents)};
}

Long logistic(Long x) { return 1 / (1 + std::exp(-x)); }
Long bell(Long x) { return logistic(x) * logistic(-x); }

}  // namespace

Precision& precision() {
  static Precision current{};
  return current;
}

Matrix::Matrix(double number) : rows(1), cols(1), elements{{exact(number), {}}} {}

Matrix::Matrix(const Mat& values, const Mat& tangents)
    : Matrix(values.rows, values.cols, [&](int i, int j) {
        return Dual{exact(values.at(i, j)), exact(tangents.at(i, j))};
      }) {}

Matrix::Matrix(int its_rows, int its_cols, const std::function<Dual(int, int)>& element)
    : rows(its_rows), cols(its_cols) {
  for (int k = 0; k < rows * cols; ++k) elements.push_back(element(k / cols, k % cols));
}

Matrix operator+(const Matrix& a, const Matrix& b) {
  return zip(a, b, [](const Dual& x, const Dual& y) {
    return Dual{plus(x.value, y.value), plus(x.tangent, y.tangent)};
  });
}
Matrix operator-(const Matrix& a, const Matrix& b) {
  return zip(a, b, [](const Dual& x, const Dual& y) {
    return Dual{plus(x.value, negated(y.value)), plus(x.tangent, negated(y.tangent))};
  });
}
Matrix operator*(const Matrix& a, const Matrix& b) {
  return zip(a, b, [](const Dual& x, const Dual& y) {
    return dot(1, [&](int) { return std::pair(x, y); });
  });
}
Matrix operator/(const Matrix& a, const Matrix& b) {
  return zip(a, b, [](const Dual& x, const Dual& y) {
    const Ball quotient = over(x.value, y.value);
    return Dual{quotient, total({over(x.tangent, y.value),
                                 negated(times(over(y.tangent, y.value), quotient))})};
  });
}

Matrix abs(const Matrix& a) {
  return map(
      a, [](Long x) { return std::abs(x); }, [](Long x) { return (x > 0) - (x < 0); });
}
Matrix relu(const Matrix& a) {
  return map(
      a, [](Long x) { return std::max(x, 0.0L); }, [](Long x) { return x > 0; });
}
Matrix sigmoid(const Matrix& a) { return map(a, logistic, bell); }
Matrix tanh(const Matrix& a) {
  return map(
      a, [](Long x) { return std::tanh(x); }, [](Long x) { return 4 * bell(2 * x); });
}
Matrix softplus(const Matrix& a) {
  return map(
      a, [](Long x) { return std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x))); }, logistic);
}

Matrix matmul(const Matrix& a, const Matrix& b) {
  return {a.rows, b.cols, [&](int i, int j) {
            return dot(a.cols, [&](int k) { return std::pair(a.at(i, k), b.at(k, j)); });
          }};
}
Matrix transpose(const Matrix& a) {
  return {a.cols, a.rows, [&](int i, int j) { return a.at(j, i); }};
}

Matrix sum(const Matrix& a) {
  return {1, 1, [&](int, int) {
            return dot(a.rows * a.cols, [&](int k) {
              return std::pair(a.elements[k], Dual{exact(1), {}});
            });
          }};
}
Matrix norm(const Matrix& a) {
  return {1, 1, [&](int, int) { return length(a.elements); }};
}
Matrix sum(const Matrix& a, int axis) {
  if (axis == 1) return sum(transpose(a), 0);
  return {1, a.cols, [&](int, int j) { return sum(slice_columns(a, j, j + 1)).elements[0]; }};
}
Matrix norm(const Matrix& a, int axis) {
  if (axis == 1) return norm(transpose(a), 0);
  return {1, a.cols, [&](int, int j) { return length(slice_columns(a, j, j + 1).elements); }};
}

Matrix take_rows(const Matrix& a, const Ints& indices) {
  return {indices.cols, a.cols, [&](int i, int j) { return a.at(indices.items[i], j); }};
}
Matrix slice_columns(const Matrix& a, int begin, int end) {
  return {a.rows, end - begin, [&](int i, int j) { return a.at(i, begin + j); }};
}
Matrix concat_columns(const Matrix& a, const Matrix& b) {
  return {a.rows, a.cols + b.cols,
          [&](int i, int j) { return j < a.cols ? a.at(i, j) : b.at(i, j - a.cols); }};
}

}  // namespace test::bounded
