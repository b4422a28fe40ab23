#include "oracle.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace test {
namespace {

Mat zip(const Mat& a, const Mat& b, const std::function<double(double, double)>& f) {
  Mat out(a.rows == 1 ? b.rows : a.rows, a.cols == 1 ? b.cols : a.cols, std::max(a.rank, b.rank));
  for (int i = 0; i < out.rows; ++i) {
    for (int j = 0; j < out.cols; ++j) out(i, j) = f(a.at(i, j), b.at(i, j));
  }
  return out;
}

Mat map(Mat a, double (*f)(double)) {
  for (double& x : a.elements) x = f(x);
  return a;
}

bool is_first_axis(const Mat& a, int axis) { return a.rank == 2 && (axis == 0 || axis == -2); }

}  // namespace

Mat::Mat(std::initializer_list<std::initializer_list<double>> by_rows)
    : rank(2),
      rows(static_cast<int>(by_rows.size())),
      cols(static_cast<int>(by_rows.begin()->size())) {
  for (const auto& row : by_rows) elements.insert(elements.end(), row);
}

Mat operator+(const Mat& a, const Mat& b) { return zip(a, b, std::plus<>()); }
Mat operator-(const Mat& a, const Mat& b) { return zip(a, b, std::minus<>()); }
Mat operator*(const Mat& a, const Mat& b) { return zip(a, b, std::multiplies<>()); }
Mat operator/(const Mat& a, const Mat& b) { return zip(a, b, std::divides<>()); }
Mat operator-(const Mat& a) { return 0 - a; }
Mat square(const Mat& a) { return a * a; }
Mat exp(const Mat& a) { return map(a, std::exp); }
Mat log(const Mat& a) { return map(a, std::log); }

Mat transpose(const Mat& a) {
  if (a.rank < 2) return a;
  Mat out(a.cols, a.rows);
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.cols; ++j) out(j, i) = a.at(i, j);
  }
  return out;
}

Mat matmul(const Mat& a, const Mat& b) {
  const int cols = b.rank == 1 ? 1 : b.cols;
  Mat out(a.rows, cols, a.rank + b.rank - 2);
  for (int i = 0; i < a.rows; ++i) {
    for (int k = 0; k < a.cols; ++k) {
      for (int j = 0; j < cols; ++j) {
        out(i, j) += a.at(i, k) * (b.rank == 1 ? b.at(0, k) : b.at(k, j));
      }
    }
  }
  if (b.rank == 1) std::swap(out.rows, out.cols);
  return out;
}

Mat addmm(const Mat& c, const Mat& a, const Mat& b) { return c + matmul(a, b); }

Mat sum(const Mat& a) { return std::accumulate(a.elements.begin(), a.elements.end(), 0.0); }

Mat sum(const Mat& a, int axis) {
  const bool down = is_first_axis(a, axis);
  Mat out(1, down ? a.cols : a.rows, a.rank - 1);
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.cols; ++j) out(0, down ? j : i) += a.at(i, j);
  }
  return out;
}

Mat mean(const Mat& a) { return sum(a) / std::max(1, a.rows * a.cols); }

Mat mean(const Mat& a, int axis) {
  return sum(a, axis) / std::max(1, is_first_axis(a, axis) ? a.rows : a.cols);
}

double norm(const Mat& a) { return std::sqrt(sum(square(a)).elements[0]); }

testing::AssertionResult near(const std::vector<double>& actual,
                              const std::vector<double>& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  double scale = 1;
  for (const double x : expected) scale = std::max(scale, std::abs(x));
  for (std::size_t k = 0; k < actual.size(); ++k) {
    if (!std::isfinite(expected[k]) || !(std::abs(actual[k] - expected[k]) <= tolerance * scale)) {
      return testing::AssertionFailure()
             << "element " << k << " is " << actual[k] << ", not " << expected[k];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult same(const Mat& actual, const Mat& expected, double tolerance) {
  if (actual.rows != expected.rows || actual.cols != expected.cols) {
    return testing::AssertionFailure() << "the shape is " << actual.rows << " x " << actual.cols
                                       << ", not " << expected.rows << " x " << expected.cols;
  }
  return near(actual.elements, expected.elements, tolerance);
}

}  // namespace test
