// docs/ops.md
#include <cmath>

#include "scene.hpp"

namespace manual {
namespace {

TEST_F(Manual, ScalesRows) {
  const auto A = make<Sparse>(Mat{{1, 0, 3}, {0, 0, 0}, {0, 5, 0}});
#include "manual/ops/ops.inc"
  EXPECT_TRUE(holds(P, {0.25, 0.75, 1}));
}

TEST_F(Manual, FixesUnknowns) {
  const auto K = make<Sparse>(Mat{{1, -1, 0}, {-1, 4, -3}, {0, -3, 3}});
  const auto load = view_of<double>({0, 4, 0});
  const auto edge = view_of<int>({0, 2});
  const auto temperatures = view_of<double>({8, 4});
#include "manual/ops/boundary-conditions.inc"
  EXPECT_NEAR(value, 6, 1e-9);
  EXPECT_TRUE(holds(slopes, {1.25 / 3, 1.75 / 3}, 1e-9));
}

TEST_F(Manual, SolvesABlockSystem) {
  const auto K = make<Sparse>(Mat{{2, 0}, {0, 4}});
  const auto B = make<Sparse>(Mat{{1, 1}});
  const auto f = view_of<double>({5, 11});
  const auto g = view_of<double>({3});
#include "manual/ops/block-matrices.inc"
  EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, u), {1, 2}, 1e-9));
  EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, p), {3}, 1e-9));

  const Expr X = solve(M, spadix::block_matrix({{K}, {B}}));
  EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, transpose(slice_columns(transpose(X), 0, 2))),
                    {1, 0, 0, 1}, 1e-9));
}

TEST_F(Manual, MultipliesEagerly) {
  const auto A = make<Sparse>(Mat{{1, 2}, {0, 3}});
  const auto X = make<Matrix>(Mat{{1, 2}, {3, 4}});
  const auto dY = make<Matrix>(Mat{{1, 0}, {2, -1}});
  const Matrix Y("Y", 2, 2);
  const Matrix dX("dX", 2, 2);
#include "manual/ops/eager-kernels.inc"
  EXPECT_TRUE(holds(Y, {7, 10, 9, 12}));
  EXPECT_TRUE(holds(dA, {1, 3, 2}));
  EXPECT_TRUE(holds(dX, {1, 0, 8, -3}));
}

TEST_F(Manual, RunsAnotherOpEagerly) {
  const auto A = make<Sparse>(Mat{{1, 0, 1 + std::log(3.0)}, {0, 7, 0}});
  const auto Y = A.with_values(view_of<double>({0, 0, 0}));
  const auto dY = A.with_values(view_of<double>({16, 0, 5}));
  const auto dA = A.with_values(view_of<double>({0, 0, 0}));
#include "manual/ops/other-ops.inc"
  EXPECT_TRUE(holds(Y, {0.25, 0.75, 1}));
  EXPECT_TRUE(holds(dA, {3, -3, 0}));
}

}  // namespace
}  // namespace manual
