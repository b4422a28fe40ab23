// docs/optimizers.md
#include <cmath>

#include "scene.hpp"

namespace manual {
namespace {

TEST_F(Manual, StepsOnAHybridGradient) {
  const auto table = make<test::Dense<float>>(Mat{{1, 2}, {3, -4}});
  const auto weights = make<test::Dense<float>>(Mat{{-1}, {2}});
  const auto batch = view_of<int>({1, 1});
#include "manual/optimizers/optimizers.inc"
  // The first step is learning_rate / sqrt(1 - alpha), against the gradient's sign.
  EXPECT_EQ(loss, -22);
  EXPECT_TRUE(holds(table, {1, 2, 3.5, -4.5}, 1e-5));
  EXPECT_TRUE(holds(weights, {-1.5, 2.5}, 1e-5));
}

TEST_F(Manual, MinimizesWithLbfgs) {
  const auto A = make<Sparse>(Mat{{2, 1}, {0, 4}});
  const auto b = view_of<double>({4, 8});
  const auto x = view_of<double>({0, 0});
#include "manual/optimizers/l-bfgs.inc"
  EXPECT_EQ(progress.status, spadix::Lbfgs::Status::converged);
  EXPECT_TRUE(holds(x, {1, 2}, 1e-6));
}

TEST_F(Manual, MinimizesWithinBounds) {
  const auto A = make<Sparse>(Mat{{2, 1, 0}, {0, 4, 0}, {0, 0, 1}});
  const auto b = view_of<double>({4, 8, -1});
  const auto x = view_of<double>({0, 0, 5});
  const auto most = view_of<double>({9, 1, 9});
#include "manual/optimizers/bounds.inc"
  EXPECT_TRUE(holds(x, {1.5, 1, 0}, 1e-6));
}

TEST_F(Manual, ResumesTraining) {
  const test::Folder scratch;
  const std::string folder = scratch.path();
  const auto weights = make<Matrix>(Mat{{1}});
  spadix::Adam adam(exec, {0.1}, weights);
  adam.step(make<Matrix>(Mat{{1}}));
#include "manual/optimizers/saving-and-resuming.inc"
  resumed.step(make<Matrix>(Mat{{0}}));
  EXPECT_TRUE(holds(restored, {0.9 - 0.1 * (0.9 / 1.9) / std::sqrt(0.999 / 1.999)}, 1e-7));
}

}  // namespace
}  // namespace manual
