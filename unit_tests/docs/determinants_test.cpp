// docs/determinants.md
#include <cmath>
#include <spadix/grad/logdet.hpp>
#include <spadix/ops/solvers/direct.hpp>

#include "scene.hpp"

namespace manual {
namespace {

struct DeterminantsManual : Manual {
  void SetUp() override {
    if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  }

  Sparse A = make<Sparse>(Mat{{2, -1}, {-1, 2}});
};

TEST_F(DeterminantsManual, GivesTheValueAndTheGradient) {
#include "manual/determinants/log-determinants.inc"
  EXPECT_NEAR(value, std::log(3.0), 1e-14);
  EXPECT_TRUE(holds(dA, {2.0 / 3, 1.0 / 3, 1.0 / 3, 2.0 / 3}));
}

TEST_F(DeterminantsManual, FindsVariances) {
  const Sparse& Q = A;
#include "manual/determinants/log-determinants-2.inc"
  EXPECT_TRUE(holds(variances, {2.0 / 3, 2.0 / 3}));
}

}  // namespace
}  // namespace manual
