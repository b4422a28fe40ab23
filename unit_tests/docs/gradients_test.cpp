// docs/gradients.md
#include <cmath>
#include <iostream>
#include <numeric>

#include "scene.hpp"
#include "support/tools.hpp"

namespace manual {
namespace {

TEST_F(Manual, DifferentiatesALikelihood) {
  const auto T = make<Sparse>(Mat{{2, 0}, {0, 3}});
  const auto phi = make<Matrix>(Mat{{1}, {2}});
  const auto theta = make<Matrix>(Mat{{4, 0.25}});
#include "manual/gradients/gradients.inc"
  EXPECT_NEAR(loss, -2 * std::log(4) - 3 * std::log(0.5), 1e-8);
  EXPECT_TRUE(holds(dphi, {-2, -1.5}, 1e-8));
  EXPECT_TRUE(holds(dtheta, {-0.5, -12}, 1e-8));
}

TEST_F(Manual, DifferentiatesInEachMode) {
  const auto A = make<Sparse>(Mat{{1, 2}, {0, 3}});
  const auto X = make<Matrix>(Mat{{4}, {5}});
  const auto dY = make<Matrix>(Mat{{1}, {-2}});
  const auto vA = A.with_values(view_of<double>({1, 0, 2}));
  const auto vX = make<Matrix>(Mat{{3}, {-1}});
#include "manual/gradients/the-transforms.inc"
  EXPECT_TRUE(holds(Y, {14, 15}));
  EXPECT_TRUE(holds(dA, {4, 5, -10}));
  EXPECT_TRUE(holds(dX, {1, -4}));
  EXPECT_TRUE(holds(value, {14, 15}));
  EXPECT_TRUE(holds(tangent, {5, 7}));  // vA X + A vX
  EXPECT_TRUE(holds(hA, {3, -1, -1}));  // vX, by column
  EXPECT_TRUE(holds(hX, {1, 2}));       // the column sums of vA
}

TEST_F(Manual, TakesListsAndGivesExtraOutputs) {
  const auto table = make<test::Dense<float>>(Mat{{9, 9}, {2, 0}, {9, 9}});
  const auto W0 = make<test::Dense<float>>(Mat{{1, 2, -1}, {3, 2, 1}});
  const auto W1 = make<test::Dense<float>>(Mat{{2, 0}, {0, 1}, {5, 7}});
  const auto batch = view_of<int>({1});
  const auto labels = view_of<int>({0});
#include "manual/gradients/lists-extra-outputs-and-sparse-gradients.inc"
  // The hidden layer is {2, 4, 0}, and the logits' cotangent {-0.5, 0.5}.
  EXPECT_NEAR(loss, std::log(2), 1e-6);
  EXPECT_TRUE(holds(logits, {4, 4}));
  EXPECT_TRUE(holds(dlayers[0], {-2, 1, 0, 0, 0, 0}, 1e-6));
  EXPECT_TRUE(holds(dlayers[1], {-1, 1, -2, 2, 0, 0}, 1e-6));
  EXPECT_TRUE(holds(dtable.row_indices(), {1}));
  EXPECT_TRUE(holds(dtable, {0, -2}, 1e-6));
}

TEST_F(Manual, NestsGradients) {
  const auto model = [](const Expr& w, const Expr& x) { return sum(w * square(x)); };
  const auto X = view_of<double>({1, 2});
  const auto W = view_of<double>({3, -1});
#include "manual/gradients/nesting.inc"
  EXPECT_TRUE(holds(dW, {24, -32}));  // 8 w x^2
}

TEST_F(Manual, FitsALowRankModel) {
  const auto T = make<Sparse>(Mat{{3, 0}, {0, 0}});
  const auto U = make<Matrix>(Mat{{3}, {4}});
  const auto V = make<Matrix>(Mat{{1, 0}});
  const auto X = make<Matrix>(Mat{{2}, {0}});
#include "manual/gradients/products-that-are-never-formed.inc"
  EXPECT_EQ(loss, 4 + 10);
  EXPECT_TRUE(holds(dU, {1.2, 2 + 1.6}));
  EXPECT_TRUE(holds(dV, {8 + 10, 0}));
}

TEST_F(Manual, AttendsUnderAMask) {
  const auto M = make<Sparse>(Mat{{1, 0, 1}, {0, 0, 0}});
  const auto Q = make<Matrix>(Mat{{1}, {1}});
  const auto K = make<Matrix>(Mat{{0}, {9}, {std::log(3)}});
  const auto V = make<Matrix>(Mat{{4}, {100}, {8}});
#include "manual/gradients/a-softmax-under-a-mask.inc"
  EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, attended), {7, 0}));
}

TEST_F(Manual, LooksAtEachStepOfALoopInLinearTime) {
  const double dt = 0.5;
  const auto K = make<Sparse>(Mat{{2}});
  const auto start = make<Matrix>(Mat{{1}});
  const auto kernels_for = [&](int steps) {
    const test::Recorder recorder;
#include "manual/gradients/long-loops.inc"
    EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, u), {std::pow(2, steps)}));
    return recorder.kernels.size();
  };
  const std::size_t few = kernels_for(10);
  EXPECT_LE(kernels_for(40), 4 * few);
}

TEST_F(Manual, AddsSparseTermsInPairs) {
  const auto bytes_for = [&](int count) {
    std::vector<Expr> terms;
    std::vector<int> columns(100);
    std::iota(columns.begin(), columns.end(), 0);
    terms.reserve(count);
    for (int k = 0; k < count; ++k) {
      terms.emplace_back(test::Coo<double>(exec, count, 100, view_of<int>(std::vector<int>(100, k)),
                                           view_of<int>(columns), view_of<double>(columns)));
    }
    const test::Recorder recorder;
#include "manual/gradients/long-loops-2.inc"
    EXPECT_EQ(spadix::evaluate<double>(exec, sum(total)), 4950 * count);
    return static_cast<double>(recorder.peak_bytes);
  };
  EXPECT_LT(bytes_for(200), 6 * bytes_for(50));
}

TEST_F(Manual, ExplainsAndChecks) {
  const auto T = make<Sparse>(Mat{{2, 0, 0}, {0, 0, 3}});
  const auto U = make<Matrix>(Mat{{1, 0.5}, {-1, 0.25}});
  const auto V = make<Matrix>(Mat{{0.5, 1, -1}, {1, 2, 0.5}});
#include "manual/gradients/checking.inc"
  EXPECT_THAT(kernels, testing::HasSubstr("sddmm"));
  EXPECT_THAT(kernels, testing::Not(testing::HasSubstr("gemm")));
  EXPECT_TRUE(check.passed);
}

}  // namespace
}  // namespace manual
