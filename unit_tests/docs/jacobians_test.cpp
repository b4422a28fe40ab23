// docs/jacobians.md
#include <cmath>
#include <spadix/grad/jacobian.hpp>

#include "scene.hpp"

namespace manual {
namespace {

struct JacobiansPage : Manual {
  const Sparse L = make<Sparse>(Mat{{4, -2, 0}, {-2, 4, -2}, {0, -2, 4}});
  const test::Vector<double> u = view_of<double>({0, 0, 0});
};

TEST_F(JacobiansPage, TakesANewtonStep) {
#include "manual/jacobians/jacobians-and-hessians.inc"
  EXPECT_TRUE(holds(J, {3, -2, -2, 3, -2, -2, 3}));
  EXPECT_TRUE(holds(H, values_of(J)));
  EXPECT_TRUE(holds(next, {5, 7, 5}, 1e-8));
}

TEST_F(JacobiansPage, DifferentiatesANewtonStep) {
#include "manual/jacobians/derivatives-of-a-jacobian.inc"
  // With d = 4 - lambda, the step is lambda (d + 2, d + 4, d + 2) / (d^2 - 8): its slope is
  // (34, 48, 34).
  EXPECT_NEAR(length, std::sqrt(99), 1e-7);
  EXPECT_NEAR(slope, (2 * 5 * 34 + 7 * 48) / std::sqrt(99), 1e-5);
}

}  // namespace
}  // namespace manual
