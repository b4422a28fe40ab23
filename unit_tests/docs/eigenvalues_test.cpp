// docs/eigenvalues.md
#include <spadix/grad/eigsh.hpp>

#include "scene.hpp"

namespace manual {
namespace {

TEST_F(Manual, DifferentiatesASumOfEigenvalues) {
  const auto A = make<Sparse>(Mat{{3, 1, 1}, {1, 3, 1}, {1, 1, 3}});
#include "manual/eigenvalues/eigenvalues.inc"
  EXPECT_NEAR(total, 4, 1e-14);
  EXPECT_TRUE(holds(dA, (Mat{{2, -1, -1}, {-1, 2, -1}, {-1, -1, 2}} / 3).elements));
#include "manual/eigenvalues/derivatives.inc"
  EXPECT_TRUE(check.passed) << check.report;
}

}  // namespace
}  // namespace manual
