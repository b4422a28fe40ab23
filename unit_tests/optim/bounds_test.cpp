#include <cmath>
#include <spadix/optim/lbfgs.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

using Point = std::vector<double>;
/// Returns the loss, and adds the gradient to its second argument.
using HostLoss = std::function<double(const Point&, Point&)>;
using Status = spadix::Lbfgs::Status;

struct Descent {
  Status status = Status::moving;
  Point x;
  Point losses;  // of each evaluation

  /// The evaluations until all but 1e-10 of the way down to `least` was gone.
  std::size_t count_to(double least) const {
    std::size_t k = 0;
    while (k < losses.size() && losses[k] - least > 1e-10 * (losses[0] - least)) ++k;
    return k + 1;
  }
};

template <class Scalar>
Descent descend(spadix::Lbfgs& lbfgs, const Vector<Scalar>& x, const HostLoss& f,
                const Point& lower, const Point& upper) {
  Descent descent;
  int outside = 0;
  for (int step = 0; step < 500 && descent.status == Status::moving; ++step) {
    const auto objective = [&] {
      const Point at = values_of(x);
      for (std::size_t k = 0; k < at.size(); ++k)
        outside += at[k] >= lower[k] && at[k] <= upper[k] ? 0 : 1;
      Point gradient(at.size());
      descent.losses.push_back(f(at, gradient));
      return std::tuple(descent.losses.back(), view_of<Scalar>(gradient));
    };
    descent.status = lbfgs.step(objective).status;
  }
  EXPECT_EQ(outside, 0);
  descent.x = values_of(x);
  return descent;
}

Descent descend(const HostLoss& f, const Point& start, const Point& lower, const Point& upper) {
  const auto x = view_of<double>(start);
  spadix::Lbfgs lbfgs(exec(), {10, 1e-6}, x);
  lbfgs.set_bounds(0, view_of<double>(lower), view_of<double>(upper));
  return descend(lbfgs, x, f, lower, upper);
}

double chained_rosenbrock(const Point& x, Point& g) {
  double loss = 0;
  for (std::size_t k = 0; k + 1 < x.size(); ++k) {
    const double gap = x[k + 1] - x[k] * x[k];
    loss += 100 * gap * gap + (1 - x[k]) * (1 - x[k]);
    g[k] -= 400 * gap * x[k] + 2 * (1 - x[k]);
    g[k + 1] += 200 * gap;
  }
  return loss;
}

HostLoss distance_to(const Point& target, double weight = 1) {
  return [=](const Point& x, Point& g) {
    double loss = 0;
    for (std::size_t k = 0; k < x.size(); ++k) {
      loss += weight * double(k + 1) * (x[k] - target[k]) * (x[k] - target[k]);
      g[k] = 2 * weight * double(k + 1) * (x[k] - target[k]);
    }
    return loss;
  };
}

// The least losses and the counts are those of SciPy's L-BFGS-B with ftol = gtol = 0.
void expect_like_scipy(const Descent& descent, double least, std::size_t count) {
  EXPECT_EQ(descent.status, Status::converged);
  EXPECT_NEAR(descent.losses.back(), least, 1e-9 * std::abs(least));
  EXPECT_LE(descent.count_to(least), count * 3 / 2);
}

TEST(LbfgsBounds, StopsRosenbrocksValleyAtAWall) {
  const Descent two = descend(chained_rosenbrock, {-1.2, 1}, {-2, -infinity}, {0.5, infinity});
  expect_like_scipy(two, 0.25, 29);
  EXPECT_EQ(two.x[0], 0.5);
  Point lower(25, -100);
  for (std::size_t k = 0; k < lower.size(); k += 2) lower[k] = 1.1;
  expect_like_scipy(descend(chained_rosenbrock, Point(25, 3), lower, Point(25, 100)),
                    22.435059925542333, 32);
}

TEST(LbfgsBounds, LaysAMembraneOnAnObstacle) {
  constexpr std::size_t side = 32;
  constexpr double h = 1.0 / (side + 1);
  Point obstacle(side * side);
  for (std::size_t i = 0; i < side; ++i) {
    for (std::size_t j = 0; j < side; ++j)
      obstacle[i * side + j] =
          0.1 * std::sin(9 * h * double(i + 1)) * std::sin(9 * h * double(j + 1)) - 0.2;
  }
  const auto energy = [&](const Point& x, Point& g) {
    double loss = 0;
    for (std::size_t k = 0; k < x.size(); ++k) {
      const double bend = 4 * x[k] - (k % side > 0 ? x[k - 1] : 0) -
                          (k % side + 1 < side ? x[k + 1] : 0) - (k >= side ? x[k - side] : 0) -
                          (k + side < x.size() ? x[k + side] : 0);
      loss += x[k] * (bend / 2 + 10 * h * h);
      g[k] = bend + 10 * h * h;
    }
    return loss;
  };
  const Descent descent =
      descend(energy, Point(side * side), obstacle, Point(side * side, infinity));
  expect_like_scipy(descent, -0.9715159511224585, 46);
  int touching = 0;
  for (std::size_t k = 0; k < obstacle.size(); ++k) touching += descent.x[k] == obstacle[k] ? 1 : 0;
  EXPECT_EQ(touching, 295);
}

TEST(LbfgsBounds, FitsWithNonnegativeCoefficients) {
  const auto misfit = [](const Point& x, Point& g) {
    double loss = 0;
    Point row(x.size());
    for (int i = 1; i <= 60; ++i) {
      double error = -std::cos(i);
      for (std::size_t j = 0; j < x.size(); ++j) {
        row[j] = std::sin(i * i * double(j + 1));
        error += row[j] * x[j];
      }
      loss += error * error / 2;
      for (std::size_t j = 0; j < x.size(); ++j) g[j] += row[j] * error;
    }
    return loss;
  };
  expect_like_scipy(descend(misfit, Point(40), Point(40), Point(40, infinity)), 9.871290769751216,
                    16);
}

TEST(LbfgsBounds, ProjectsTheStartAndFixesValues) {
  for (const double weight : {1e-20, 1.0, 1e20}) {
    const Descent descent = descend(distance_to({5, -5, 0.5, 7, 3}, weight), {-9, 9, 9, 0, 0},
                                    {0, 0, 0, 2, -infinity}, {1, 1, 1, 2, infinity});
    EXPECT_EQ(descent.status, Status::converged);
    EXPECT_TRUE(near(descent.x, {1, 0, 0.5, 2, 3}, 1e-5));
  }
  const Descent corner = descend(distance_to({5, -5}), {2, -1}, {0, 0}, {1, 1});
  EXPECT_EQ(corner.status, Status::converged);
  EXPECT_EQ(corner.losses.size(), 1);
  EXPECT_EQ(descend(distance_to({}), {}, {}, {}).status, Status::converged);
}

TEST(LbfgsBounds, RestsOnABoundWhereTheSlopeIsInfinite) {
  const auto f = [](const Point& x, Point& g) {
    g = {0.5 / std::sqrt(x[0]), 2 * (x[1] - 3)};
    return std::sqrt(x[0]) + (x[1] - 3) * (x[1] - 3);
  };
  const Descent descent = descend(f, {1, 1}, {0, 0}, {9, 9});
  EXPECT_EQ(descent.status, Status::converged);
  EXPECT_TRUE(near(descent.x, {0, 3}, 1e-6));
}

TEST(LbfgsBounds, RoundsNumbersInwardsForFloats) {
  const auto x = view_of<float>({0, 9, 1});
  spadix::Lbfgs lbfgs(exec(), {}, x);
  lbfgs.set_bounds(0, 0.7, 1.1);  // the nearest floats of both lie outside
  const HostLoss f = distance_to({5, -5, 0.8});
  EXPECT_TRUE(near(descend(lbfgs, x, f, Point(3, 0.7), Point(3, 1.1)).x, {1.1, 0.7, 0.8}, 1e-6));
  lbfgs.set_bounds(0, 0.7, 0.7);
  EXPECT_EQ(descend(lbfgs, x, f, Point(3, 0.7F), Point(3, 0.7F)).status, Status::converged);
  lbfgs.set_bounds(0, -1e300, 1e300);
  EXPECT_TRUE(near(descend(lbfgs, x, f, Point(3, -1e300), Point(3, 1e300)).x, {5, -5, 0.8}, 1e-5));
}

TEST(LbfgsBounds, CopiesViewsAndTakesNewBoundsBetweenSteps) {
  const auto x = view_of<double>({0, 0});
  const auto most = view_of<double>({1, 9});
  const HostLoss f = distance_to({4, 2});
  spadix::Lbfgs lbfgs(exec(), {}, x);
  lbfgs.set_bounds(0, 0, most);
  set_values(most, {3, 1});
  EXPECT_TRUE(near(descend(lbfgs, x, f, {0, 0}, {1, 9}).x, {1, 2}, 1e-6));
  lbfgs.set_bounds(0, 0, most);
  EXPECT_TRUE(near(descend(lbfgs, x, f, {0, 0}, {3, 1}).x, {3, 1}));
  lbfgs.reset();
  set_values(x, {7, -7});
  EXPECT_TRUE(near(descend(lbfgs, x, f, {0, 0}, {3, 1}).x, {3, 1}));
}

TEST(LbfgsBounds, BoundsParametersOfEveryFormat) {
  const Mat ones{{1, 1}, {1, 1}};
  const auto A = make<Csr<double>>(Mat{{1, 0}, {1, 1}});
  const auto H = make<Hybrid<double>>(ones);
  const auto X = make<Left<double>>(ones);
  const Kokkos::View<double***, Memory> batch("batch", 2, 1, 2);
  const Kokkos::View<double***, Memory> least("least", 2, 1, 2);
  Kokkos::deep_copy(least, 6.0);
  spadix::Lbfgs lbfgs(exec(), {}, A, H, X, batch);
  lbfgs.set_bounds(0, view_of<double>({2, 3, 4}), infinity);
  const Dense<double> most("most", H.values().extent(0), 2);
  lbfgs.set_bounds(1, -1, most);
  lbfgs.set_bounds(2, make<Strided<double>>(Mat{{2, 3}, {4, 0}}), 9);
  lbfgs.set_bounds(3, least, 9);
  EXPECT_ERROR(lbfgs.step([]() -> std::tuple<double> { throw spadix::Error("projected"); }),
               "projected");
  EXPECT_TRUE(near(values_of(A), {2, 3, 4}));
  EXPECT_TRUE(same(elements_of(H), Mat(2, 2)));
  EXPECT_TRUE(same(elements_of(X), {{2, 3}, {4, 1}}));
  EXPECT_EQ(span_of(batch), Point(4, 6));
  EXPECT_ERROR(lbfgs.set_bounds(0, X, 9),
               "is 2 x 2 but must be a vector of 3, like the values of parameter 0");
}

TEST(LbfgsBounds, RefusesBadBoundsAndKeepsTheOld) {
  const auto x = view_of<double>({0, 0});
  spadix::Lbfgs lbfgs(exec(), {}, x);
  lbfgs.set_bounds(0, 0, 1);
  EXPECT_ERROR(lbfgs.set_bounds(0, view_of<double>({0, 3}), 2),
               "value 1 of parameter 0 has the lower bound 3 and the upper bound 2");
  EXPECT_ERROR(lbfgs.set_bounds(0, 0, not_a_number), "the upper bound nan");
  EXPECT_ERROR(lbfgs.set_bounds(0, infinity, infinity), "the lower bound inf");
  EXPECT_ERROR(lbfgs.set_bounds(1, 0, 1), "there is no parameter 1");
  EXPECT_ERROR(lbfgs.set_bounds(-1, 0, 1), "there is no parameter -1");
  EXPECT_ERROR(lbfgs.set_bounds(0, 0, view_of<double>({1})),
               "the upper bound is a vector of 1 but must be a vector of 2");
  EXPECT_ERROR(lbfgs.set_bounds(0, view_of<float>({0, 0}), 1), "the lower bound holds float");
  const HostLoss f = distance_to({4, -2});
  EXPECT_TRUE(near(descend(lbfgs, x, f, {0, 0}, {1, 1}).x, {1, 0}));
  lbfgs.reset();
  set_values(x, {not_a_number, 0});
  EXPECT_ERROR(descend(lbfgs, x, f, {0, 0}, {1, 1}), "a parameter holds NaN");
}

}  // namespace
}  // namespace test
