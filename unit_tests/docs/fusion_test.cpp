#include "scene.hpp"

namespace manual {
namespace {

TEST_F(Manual, FusesALayerNorm) {
  const auto X = make<Matrix>(Mat{{1, 3}, {8, 4}});
  const auto G = make<Matrix>(Mat{{1, 2}, {3, 5}});
  const auto g = view_of<double>({2, 3});
#include "manual/fusion/fusion.inc"
  EXPECT_NEAR(loss, -5, 1e-4);
  EXPECT_TRUE(holds(dx, {0, 0, 0, 0}, 1e-4));
  EXPECT_TRUE(holds(dgain, {2, -3}, 1e-4));
  EXPECT_THAT(kernels, testing::HasSubstr("\n1 kernels"));
}

TEST_F(Manual, FusesAttentionIntoAWalk) {
  const Expr M = make<Sparse>(Mat(48, 48) + 1);
  const auto q = make<Matrix>(Mat(48, 4) + 1);
  const auto k = make<Matrix>(Mat(48, 4) + 2);
  const auto v = make<Matrix>(Mat(48, 4) + 3);
#include "manual/fusion/walks-over-a-pattern.inc"
  if (spadix::detail::make_context(exec).schedule() == spadix::detail::Schedule::tiles) {
    EXPECT_THAT(kernels, testing::HasSubstr("walk:sddmm+softmax+spmm+sddmm+softmax_adjoint+spmm"));
  }
}

}  // namespace
}  // namespace manual
