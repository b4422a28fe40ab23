// A dense matrix with plain sequential loops in double. It shares no code with the library, and has
// the same function names, so that one generic lambda can be run on both.
#pragma once

#include <gtest/gtest.h>

#include <vector>

namespace test {

struct Mat {
  Mat(double value = 0) : elements{value} {}
  Mat(int row_count, int col_count, int its_rank = 2)
      : rank(its_rank),
        rows(row_count),
        cols(col_count),
        elements(static_cast<std::size_t>(row_count) * col_count) {}
  Mat(std::initializer_list<std::initializer_list<double>> by_rows);

  double& operator()(int i, int j) { return elements[static_cast<std::size_t>(i) * cols + j]; }
  /// An axis of extent 1 repeats.
  double at(int i, int j) const {
    return elements[static_cast<std::size_t>(rows == 1 ? 0 : i) * cols + (cols == 1 ? 0 : j)];
  }

  int rank = 0;  // a vector is one row
  int rows = 1;
  int cols = 1;
  std::vector<double> elements;
};

Mat operator+(const Mat& a, const Mat& b);
Mat operator-(const Mat& a, const Mat& b);
Mat operator*(const Mat& a, const Mat& b);
Mat operator/(const Mat& a, const Mat& b);
Mat operator-(const Mat& a);
Mat square(const Mat& a);
Mat exp(const Mat& a);
Mat log(const Mat& a);
Mat transpose(const Mat& a);
Mat matmul(const Mat& a, const Mat& b);
Mat addmm(const Mat& c, const Mat& a, const Mat& b);
Mat sum(const Mat& a);
Mat sum(const Mat& a, int axis);
Mat mean(const Mat& a);
Mat mean(const Mat& a, int axis);

double norm(const Mat& a);

/// Whether each element is within `tolerance` times the largest expected one, or 1. NaN never is.
testing::AssertionResult near(const std::vector<double>& actual,
                              const std::vector<double>& expected, double tolerance = 0);
testing::AssertionResult same(const Mat& actual, const Mat& expected, double tolerance = 0);

template <class Scalar>
inline constexpr double tolerance_of = sizeof(Scalar) == 4 ? 2e-5 : 1e-13;

}  // namespace test
