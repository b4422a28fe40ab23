// docs/implicit.md
#include <spadix/ops/solvers/direct.hpp>

#include "scene.hpp"

namespace manual::implicit {
namespace {

#include "manual/implicit/before-each-program.inc"

using ImplicitManual = Manual;

TEST_F(ImplicitManual, DifferentiatesARoot) {
#include "manual/implicit/implicit-functions.inc"
  EXPECT_NEAR(x, 2, 1e-10);
  EXPECT_NEAR(slope, 1.0 / 13, 1e-10);
}

TEST_F(ImplicitManual, TakesANewtonStep) {
#include "manual/implicit/a-newton-step.inc"
  EXPECT_EQ(J.nnz(), 295);
  EXPECT_TRUE(holds(H, values_of(J)));
  EXPECT_NEAR(peak, 1 / std::cos(0.5) - 1, 1e-5);  // of -u'' = 1 + u
}

// The peak is 2 log cosh t, where lambda = 8 (t / cosh t)^2.
TEST_F(ImplicitManual, SolvesBratusProblem) {
#include "manual/implicit/a-nonlinear-heat-source.inc"
  const double t = 0.379291150;
  EXPECT_NEAR(peak, 2 * std::log(std::cosh(t)), 1e-5);
  EXPECT_NEAR(slope, std::tanh(t) / (1 / t - std::tanh(t)), 1e-5);
  EXPECT_NEAR(slope, 0.1592, 1e-4);
}

TEST_F(ImplicitManual, RaisesATowersLowestFrequency) {
#include "manual/implicit/raising-the-lowest-frequency.inc"
  // The best mode is a straight line, for which each direction needs 1 + 4 + ... + 100 = 385 w.
  EXPECT_TRUE(holds(squares, {1, 1}, 1e-6));
}

TEST_F(ImplicitManual, FitsAField) {
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
#include "manual/implicit/fitting-a-gaussian-markov-field.inc"
  EXPECT_NEAR(a, 4, 0.2);
  EXPECT_NEAR(b, 1, 0.15);
}

// On an endless chain, the error's mean is (1 + 2 w^2) / (1 + 4 w^2)^1.5.
TEST_F(ImplicitManual, SmoothsNoise) {
#include "manual/implicit/smoothing-by-least-squares.inc"
  EXPECT_NEAR(error, 0.128, 0.03);
  EXPECT_NEAR(slope, -0.067, 0.015);
}

TEST_F(ImplicitManual, KeepsARopeAboveTheFloor) {
#include "manual/implicit/a-rope-above-a-floor.inc"
  std::vector<double> parabolas;
  parabolas.reserve(99);
  for (int k = 1; k < 100; ++k)
    parabolas.push_back(std::pow(std::max(std::abs(k - 50) - 25, 0) / 25.0, 2) - 1);
  EXPECT_TRUE(holds(heights, parabolas, 1e-5));
}

}  // namespace
}  // namespace manual::implicit
