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

TEST_F(Manual, RaisesATowersLowestFrequency) {
  const auto drift = make<Sparse>(test::generate(Mat(20, 20), [](int i, int j) {
    return i == j ? 1 : i == j + 1 && i != 10 ? -1 : 0;
  }));
  const auto M = make<Sparse>(test::generate(Mat(20, 20), std::equal_to<int>()));
  std::vector<double> start(20);
  std::fill_n(start.begin(), 10, 1.0);
  const auto shares = view_of<double>(start);
#include "manual/eigenvalues/raising-the-lowest-frequency.inc"
  // The best mode is a straight line, for which each direction needs 1 + 4 + ... + 100 = 385 w.
  EXPECT_TRUE(holds(squares, {1, 1}, 1e-6));
}

}  // namespace
}  // namespace manual
