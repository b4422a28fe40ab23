// docs/roots.md
#include <spadix/grad/find_root.hpp>

#include "scene.hpp"

namespace manual {
namespace {

using RootsManual = Manual;

TEST_F(RootsManual, SolvesBratusProblem) {
#include "manual/roots/a-whole-example.inc"
  // From the closed form of the continuous problem, at the same points.
  EXPECT_NEAR(value, 0.0942, 1e-4);
  EXPECT_NEAR(slope, 0.1062, 1e-4);
  EXPECT_ERROR(mean_of_root(3.52), "find_root");
}

TEST_F(RootsManual, StepsThroughTime) {
  const auto L = make<Sparse>(Mat{{1, -1}, {-1, 1}});
  const auto u0 = view_of<double>({1, 1});
  const double dt = 0.001;
#include "manual/roots/in-a-time-loop.inc"
  // A constant state follows u^2 = 1 / (1 + 2 k t).
  EXPECT_NEAR(energy, 2 / 1.4, 3e-3);
  EXPECT_NEAR(dk, -0.4 / (1.4 * 1.4), 3e-3);
  EXPECT_TRUE(holds(du0, {2 / (1.4 * 1.4), 2 / (1.4 * 1.4)}, 5e-3));
}

TEST_F(RootsManual, TakesOptions) {
  const auto L = make<Sparse>(Mat{{2, -1}, {-1, 2}});
  const auto b = view_of<double>({1, 11});
  const auto start = view_of<double>({0, 0});
#include "manual/roots/options.inc"
  EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, u), {1, 2}, 1e-8));
  EXPECT_GT(options.report->iterations, 2);
}

}  // namespace
}  // namespace manual
