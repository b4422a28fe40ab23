// Partial derivatives of any order, in any mix of modes, of a scalar function of three numbers at
// 0.
#pragma once

#include <optional>
#include <spadix/grad/transforms.hpp>

#include "check.hpp"
#include "containers.hpp"

namespace test::partials {

using Curve = std::function<Expr(const Expr& t)>;

inline Expr element(const Expr& x, int i) { return sum(slice_columns(x, i, i + 1)); }

inline Expr point(const std::vector<double>& t, bool in_float) {
  return in_float ? Expr(view_of<float>(t)) : Expr(view_of<double>(t));
}

/// `modes` has an 'r' or an 'f' for each derivative, and `along` the digit of its variable.
inline double derivative(Curve f, const std::string& modes, const std::string& along,
                         bool in_float = false) {
  for (std::size_t k = 0; k < modes.size(); ++k) {
    std::vector<double> unit(3);
    unit.at(along.at(k) - '0') = 1;
    f = [f, is_forward = modes[k] == 'f', d = point(unit, in_float)](const Expr& t) -> Expr {
      if (is_forward) return std::get<1>(spadix::jvp(exec(), f)(std::tuple(t), std::tuple(d)));
      return dot(std::get<0>(spadix::grad(exec(), f)(t)), d);
    };
  }
  const Expr y = f(point({0, 0, 0}, in_float));
  return in_float ? spadix::evaluate<float>(exec(), y) : spadix::evaluate<double>(exec(), y);
}

/// The same from values alone, by central differences.
inline double difference(const Curve& f, const std::string& along, double step) {
  double total = 0;
  for (unsigned corner = 0; corner < 1U << along.size(); ++corner) {
    std::vector<double> t(3);
    double weight = 1;
    for (std::size_t k = 0; k < along.size(); ++k) {
      const double sign = (corner >> k & 1U) != 0 ? 1 : -1;
      t[along[k] - '0'] += sign * step;
      weight *= sign / (2 * step);
    }
    total += weight * spadix::evaluate<double>(exec(), f(point(t, false)));
  }
  return total;
}

/// With the error of second order removed.
inline double extrapolated(const Curve& f, const std::string& along, double step = 4e-3) {
  return (4 * difference(f, along, step / 2) - difference(f, along, step)) / 3;
}

/// Expects each of the modes, which are of one order, to agree with differences.
inline void expect_right(const Curve& f, const std::vector<std::string>& modes,
                         const std::string& along, double tolerance = 1e-5, double step = 4e-3) {
  const double expected = extrapolated(f, along, step);
  for (const std::string& own : modes) {
    SCOPED_TRACE(testing::Message() << own << " along " << along);
    EXPECT_NO_THROW(
        EXPECT_NEAR(derivative(f, own, along), expected, tolerance * (1 + std::abs(expected))));
  }
}

inline void expect_right_to_second_order(const Curve& f, double tolerance = 1e-5,
                                         double step = 4e-3) {
  expect_right(f, {"r", "f"}, "0", tolerance, step);
  expect_right(f, {"rr", "rf", "fr", "ff"}, "01", tolerance, step);
}

}  // namespace test::partials
