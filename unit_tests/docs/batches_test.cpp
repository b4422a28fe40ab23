// docs/batches.md
#include <cmath>

#include "scene.hpp"
#include "support/tensors.hpp"

namespace manual {
namespace {

TEST_F(Manual, FitsAnEnsemble) {
  const auto A = make<Sparse>(Mat{{1, 1}, {0, 1}});
  const auto V = make<Matrix>(Mat{{1, 2, 3}, {4, 5, 6}});
  const auto X = make<Matrix>(Mat{{1}, {10}});
  const auto Y = make<Matrix>(Mat{{20}, {30}});
#include "manual/batches/an-ensemble-on-one-pattern.inc"
  EXPECT_EQ(value, 1 + 34 * 34 + 30 * 30);
  EXPECT_TRUE(holds(dV, {2, 20, 0, 68, 680, 600}));
  EXPECT_TRUE(holds(dX, {2 + 4 * 68, 4 + 5 * 68 + 6 * 60}));
  EXPECT_TRUE(test::near(test::list_of(Ys), {21, 30, 54, 60}));
  EXPECT_TRUE(holds(average, {2.5, 3.5, 4.5}));
}

TEST_F(Manual, AttendsWithHeads) {
  const int n = 2;
  const int heads = 2;
  const int d = 1;
  const auto M = make<Sparse>(Mat{{1, 1}, {0, 1}});
  const auto Q = make<Matrix>(Mat{{std::log(3), 0}, {5, 5}});
  const auto K = make<Matrix>(Mat{{1, 7}, {0, 9}});
  const auto V = make<Matrix>(Mat{{4, 10}, {8, 20}});
#include "manual/batches/attention-with-heads.inc"
  EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, joined), {5, 15, 8, 20}));
}

}  // namespace
}  // namespace manual
