// docs/implicit.md
#include "scene.hpp"

namespace manual {
namespace {

TEST_F(Manual, DifferentiatesARoot) {
#include "manual/implicit/implicit-functions.inc"
  EXPECT_NEAR(x, 2, 1e-10);
  EXPECT_NEAR(slope, 1.0 / 13, 1e-10);
}

}  // namespace
}  // namespace manual
