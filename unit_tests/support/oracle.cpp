#include "oracle.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace test {
namespace {

Freezer* freezer = nullptr;

Mat broadcast_shape(const Mat& a, const Mat& b) {
  return {a.rows == 1 ? b.rows : a.rows, a.cols == 1 ? b.cols : a.cols, std::max(a.rank, b.rank)};
}

/// f(a, b, and the same two frozen). Sparse if f is 0 wherever all the entries are absent.
Mat zip(const Mat& a, const Mat& b,
        const std::function<double(double, double, double, double)>& f) {
  const Mat a0 = frozen(a);
  const Mat b0 = frozen(b);
  const double x = a.is_literal ? number(a) : 0;
  const double y = b.is_literal ? number(b) : 0;
  if (a.is_literal && b.is_literal) return f(x, y, x, y);
  const bool is_sparse =
      (a.is_sparse || a.is_literal) && (b.is_sparse || b.is_literal) && f(x, y, x, y) == 0;
  const Presence either = [&](int i, int j) {
    return (a.is_sparse && a.has(i, j)) || (b.is_sparse && b.has(i, j));
  };
  return generate(
      broadcast_shape(a, b),
      [&](int i, int j) { return f(a.at(i, j), b.at(i, j), a0.at(i, j), b0.at(i, j)); },
      is_sparse ? either : nullptr);
}

Mat smooth(const Mat& a, const Mat& b, double (*f)(double, double)) {
  return zip(a, b, [f](double x, double y, double, double) { return f(x, y); });
}

Mat map(const Mat& a, double (*f)(double)) {
  return zip(a, a, [f](double x, double, double, double) { return f(x); });
}

Mat with_square(Mat modulus, const Mat& squared) {
  modulus.squared = std::make_shared<Mat>(squared);
  return modulus;
}

bool is_first_axis(const Mat& a, int axis) { return a.rank == 2 && (axis == 0 || axis == -2); }

}  // namespace

Mat::Mat(std::initializer_list<std::initializer_list<double>> by_rows)
    : rank(2),
      rows(static_cast<int>(by_rows.size())),
      cols(static_cast<int>(by_rows.begin()->size())) {
  for (const auto& row : by_rows) elements.insert(elements.end(), row);
}

Mat generate(const Mat& like, const Element& element, const Presence& present) {
  Mat out(like.rows, like.cols, like.rank);
  out.is_sparse = present != nullptr;
  for (int i = 0; i < out.rows; ++i) {
    for (int j = 0; j < out.cols; ++j) {
      if (present) out.present.push_back(present(i, j));
      if (out.has(i, j)) out(i, j) = element(i, j);
    }
  }
  return out;
}

Freezer::Freezer() { freezer = this; }
Freezer::~Freezer() { freezer = nullptr; }

Mat frozen(const Mat& a) {
  if (freezer == nullptr) return a;
  if (freezer->next_ == freezer->values_.size()) freezer->values_.push_back(a);
  return freezer->values_[freezer->next_++];
}

Mat operator+(const Mat& a, const Mat& b) {
  return smooth(a, b, [](double x, double y) { return x + y; });
}
Mat operator-(const Mat& a, const Mat& b) {
  return smooth(a, b, [](double x, double y) { return x - y; });
}
Mat operator-(const Mat& a) { return 0 - a; }

Mat operator*(const Mat& a, const Mat& b) {
  // A product of sparse matrices leaves a sparse mask its whole pattern.
  const auto is_masked = [](const Mat& x, const Mat& mask) {
    return x.is_sparse_product && mask.is_sparse && !mask.is_sparse_product &&
           x.rows == mask.rows && x.cols == mask.cols;
  };
  const Presence both = [&](int i, int j) {
    return (a.has(i, j) || is_masked(a, b)) && (b.has(i, j) || is_masked(b, a));
  };
  return generate(
      broadcast_shape(a, b), [&](int i, int j) { return a.at(i, j) * b.at(i, j); },
      a.is_sparse || b.is_sparse ? both : nullptr);
}

Mat operator/(const Mat& a, const Mat& b) {
  const Presence first = [&](int i, int j) { return a.has(i, j); };
  return generate(
      broadcast_shape(a, b), [&](int i, int j) { return a.at(i, j) / b.at(i, j); },
      a.is_sparse ? first : nullptr);
}

Mat operator>(const Mat& a, const Mat& b) {
  return zip(a, b, [](double, double, double x, double y) { return x > y; });
}
Mat operator>=(const Mat& a, const Mat& b) {
  return zip(a, b, [](double, double, double x, double y) { return x >= y; });
}
Mat operator<(const Mat& a, const Mat& b) { return b > a; }
Mat operator<=(const Mat& a, const Mat& b) { return b >= a; }

Mat square(const Mat& a) { return a.squared ? *a.squared : a * a; }
Mat exp(const Mat& a) { return map(a, std::exp); }
Mat log(const Mat& a) { return map(a, std::log); }
Mat log1p(const Mat& a) {
  return map(a, [](double x) { return std::log(1 + x); });
}
Mat sqrt(const Mat& a) { return map(a, std::sqrt); }
Mat rsqrt(const Mat& a) { return pow(a, -0.5); }
Mat pow(const Mat& a, const Mat& b) { return smooth(a, b, std::pow); }
Mat sin(const Mat& a) { return map(a, std::sin); }
Mat cos(const Mat& a) { return map(a, std::cos); }
Mat tanh(const Mat& a) { return map(a, std::tanh); }
Mat sigmoid(const Mat& a) { return (1 + tanh(a / 2)) / 2; }
Mat softplus(const Mat& a) { return log(1 + exp(a)); }
Mat expm1(const Mat& a) { return map(a, std::expm1); }
Mat erf(const Mat& a) { return map(a, std::erf); }
Mat gelu(const Mat& a) { return a * (1 + erf(a / std::sqrt(2))) / 2; }
Mat log_sigmoid(const Mat& a) { return log(sigmoid(a)); }
Mat xlogy(const Mat& a, const Mat& b) { return a * log(b); }
Mat abs(const Mat& a) { return with_square(maximum(a, -a), a * a); }
Mat relu(const Mat& a) { return leaky_relu(a, 0); }

Mat leaky_relu(const Mat& a, double slope) {
  return zip(a, a, [&](double x, double, double x0, double) { return x0 > 0 ? x : slope * x; });
}

Mat elu(const Mat& a, double alpha) {
  return zip(a, a, [&](double x, double, double x0, double) {
    return x0 > 0 ? x : alpha * (std::exp(x) - 1);
  });
}

Mat clamp(const Mat& a, const Mat& low, const Mat& high) {
  const Mat raised =
      zip(a, low, [](double x, double y, double x0, double y0) { return x0 >= y0 ? x : y; });
  return zip(raised, high,
             [](double x, double y, double x0, double y0) { return x0 <= y0 ? x : y; });
}

Mat maximum(const Mat& a, const Mat& b) {
  return zip(a, b, [](double x, double y, double x0, double y0) {
    return x0 > y0 ? x : x0 < y0 ? y : (x + y) / 2;
  });
}

Mat minimum(const Mat& a, const Mat& b) { return -maximum(-a, -b); }

Mat where(const Mat& condition, const Mat& a, const Mat& b) {
  const Mat c = frozen(condition);
  const auto is_zero = [](const Mat& x) { return x.is_literal && number(x) == 0; };
  const bool is_sparse = (is_zero(a) && !is_zero(b) ? true : a.is_sparse || c.is_sparse) &&
                         (is_zero(b) || b.is_sparse);
  const Presence either = [&](int i, int j) {
    return (!is_zero(a) && a.has(i, j) && c.has(i, j)) || (!is_zero(b) && b.has(i, j));
  };
  return generate(
      broadcast_shape(c, broadcast_shape(a, b)),
      [&](int i, int j) { return c.at(i, j) != 0 ? a.at(i, j) : b.at(i, j); },
      is_sparse ? either : nullptr);
}

Mat stop_gradient(const Mat& a) {
  Mat out = frozen(a);
  out.is_sparse_product = false;
  out.squared = nullptr;
  return out;
}

Mat transpose(const Mat& a) {
  if (a.rank < 2) return a;
  const Presence mirrored = [&](int i, int j) { return a.has(j, i); };
  return generate(
      {a.cols, a.rows}, [&](int i, int j) { return a.at(j, i); }, a.is_sparse ? mirrored : nullptr);
}

Mat as_column(const Mat& a) {
  Mat row = a;
  row.rank = 2;
  return transpose(row);
}

Mat matmul(const Mat& a, const Mat& b) {
  const int cols = b.rank == 1 ? 1 : b.cols;
  Mat out(a.rows, cols, a.rank + b.rank - 2);
  out.is_sparse = out.is_sparse_product = a.is_sparse && b.is_sparse;
  out.present.resize(out.elements.size());
  for (int i = 0; i < a.rows; ++i) {
    for (int k = 0; k < a.cols; ++k) {
      for (int j = 0; j < cols; ++j) {
        out(i, j) += a.at(i, k) * (b.rank == 1 ? b.at(0, k) : b.at(k, j));
        if (out.is_sparse && a.has(i, k) && b.has(k, j)) out.present[out.place(i, j)] = true;
      }
    }
  }
  if (b.rank == 1) std::swap(out.rows, out.cols);
  return out;
}

Mat addmm(const Mat& c, const Mat& a, const Mat& b) { return c + matmul(a, b); }

Mat sum(const Mat& a) {
  Mat out(1, 1, 0);
  out(0, 0) = std::accumulate(a.elements.begin(), a.elements.end(), 0.0);
  return out;
}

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

Mat norm(const Mat& a) {
  const Mat squares = sum(square(a));
  return with_square(where(squares, sqrt(squares), 0), squares);
}
Mat norm(const Mat& a, int axis) {
  const Mat squares = sum(square(a), axis);
  return with_square(where(squares, sqrt(squares), 0), squares);
}
Mat dot(const Mat& a, const Mat& b) { return sum(a * b); }
Mat mse(const Mat& a, const Mat& b) { return mean(square(a - b)); }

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
