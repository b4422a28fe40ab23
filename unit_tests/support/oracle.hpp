// A dense matrix with plain sequential loops in double. It shares no code with the library, and has
// the same function names, so that one generic lambda can be run on both.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <vector>

namespace test {

struct Sample;

struct Mat {
  Mat(double value = 0) : is_literal(true), elements{value} {}
  Mat(int row_count, int col_count, int its_rank = 2)
      : rank(its_rank),
        rows(row_count),
        cols(col_count),
        elements(static_cast<std::size_t>(row_count) * col_count) {}
  Mat(std::initializer_list<std::initializer_list<double>> by_rows);

  /// An axis of extent 1 repeats.
  std::size_t place(int i, int j) const {
    return static_cast<std::size_t>(rows == 1 ? 0 : i) * cols + (cols == 1 ? 0 : j);
  }
  double& operator()(int i, int j) { return elements[place(i, j)]; }
  double at(int i, int j) const { return elements[place(i, j)]; }
  bool has(int i, int j) const { return !is_sparse || present[place(i, j)]; }
  int extent(int axis) const { return rank == 2 && axis == 0 ? rows : cols; }

  int rank = 0;  // a vector is one row
  int rows = 1;
  int cols = 1;
  bool is_literal = false;
  bool is_sparse = false;
  bool is_sparse_product = false;
  std::vector<double> elements;
  std::vector<bool> present;            // if sparse
  std::shared_ptr<const Sample> given;  // for an argument: its entries in the caller's order
  std::shared_ptr<const Mat> squared;   // for abs and norm, whose squares have no kink
};

using Element = std::function<double(int, int)>;
using Presence = std::function<bool(int, int)>;

/// A matrix of the shape of `like`, sparse if there is a `present`.
Mat generate(const Mat& like, const Element& element, const Presence& present = nullptr);

/// Finite differences must stay on one side of each kink. So the oracle takes every decision from
/// frozen(a): while a Freezer lives, each run after the first gets the first run's values back.
class Freezer {
 public:
  Freezer();
  ~Freezer();
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;

  void start_run() { next_ = 0; }

 private:
  friend Mat frozen(const Mat& a);
  std::vector<Mat> values_;
  std::size_t next_ = 0;
};
Mat frozen(const Mat& a);

Mat operator+(const Mat& a, const Mat& b);
Mat operator-(const Mat& a, const Mat& b);
Mat operator*(const Mat& a, const Mat& b);
Mat operator/(const Mat& a, const Mat& b);
Mat operator-(const Mat& a);
Mat operator>(const Mat& a, const Mat& b);
Mat operator>=(const Mat& a, const Mat& b);
Mat operator<(const Mat& a, const Mat& b);
Mat operator<=(const Mat& a, const Mat& b);
Mat square(const Mat& a);
Mat exp(const Mat& a);
Mat log(const Mat& a);
Mat log1p(const Mat& a);
Mat sqrt(const Mat& a);
Mat rsqrt(const Mat& a);
Mat pow(const Mat& a, const Mat& b);
Mat xlogy(const Mat& a, const Mat& b);
Mat abs(const Mat& a);
Mat sin(const Mat& a);
Mat cos(const Mat& a);
Mat tanh(const Mat& a);
Mat sigmoid(const Mat& a);
Mat softplus(const Mat& a);
Mat expm1(const Mat& a);
Mat erf(const Mat& a);
Mat gelu(const Mat& a);
Mat log_sigmoid(const Mat& a);
Mat elu(const Mat& a, double alpha);
Mat clamp(const Mat& a, const Mat& low, const Mat& high);
Mat relu(const Mat& a);
Mat leaky_relu(const Mat& a, double slope);
Mat maximum(const Mat& a, const Mat& b);
Mat minimum(const Mat& a, const Mat& b);
Mat where(const Mat& condition, const Mat& a, const Mat& b);
Mat stop_gradient(const Mat& a);

Mat transpose(const Mat& a);
Mat as_column(const Mat& a);
Mat matmul(const Mat& a, const Mat& b);
Mat addmm(const Mat& c, const Mat& a, const Mat& b);
Mat sum(const Mat& a);
Mat sum(const Mat& a, int axis);
Mat mean(const Mat& a);
Mat mean(const Mat& a, int axis);
Mat norm(const Mat& a);
Mat norm(const Mat& a, int axis);
Mat dot(const Mat& a, const Mat& b);
Mat mse(const Mat& a, const Mat& b);

inline double number(const Mat& a) { return a.elements.at(0); }

/// Whether each element is within `tolerance` times the largest expected one, or 1. NaN never is.
testing::AssertionResult near(const std::vector<double>& actual,
                              const std::vector<double>& expected, double tolerance = 0);
testing::AssertionResult same(const Mat& actual, const Mat& expected, double tolerance = 0);

template <class Scalar>
inline constexpr double tolerance_of = sizeof(Scalar) == 4 ? 2e-5 : 1e-13;

}  // namespace test
