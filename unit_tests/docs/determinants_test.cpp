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

// Q has the eigenvalues b and 2 a + b. The squares of x along their vectors are 2 and 1 / 2, and
// the most likely eigenvalues are the inverses of those.
TEST_F(DeterminantsManual, FitsAField) {
  const auto L = make<Sparse>(Mat{{1, -1}, {-1, 1}});
  const auto I = make<Sparse>(Mat{{1, 0}, {0, 1}});
  const auto x = view_of<double>({1.5, 0.5});
#include "manual/determinants/fitting-a-gaussian-markov-field.inc"
  EXPECT_NEAR(spadix::evaluate<double>(exec, exp(Expr(log_a))), 0.75, 1e-5);
  EXPECT_NEAR(spadix::evaluate<double>(exec, exp(Expr(log_b))), 0.5, 1e-5);
}

TEST_F(DeterminantsManual, FindsVariances) {
  const Sparse& Q = A;
#include "manual/determinants/fitting-a-gaussian-markov-field-2.inc"
  EXPECT_TRUE(holds(variances, {2.0 / 3, 2.0 / 3}));
}

}  // namespace
}  // namespace manual
