// docs/least-squares.md
#include <spadix/grad/lstsq.hpp>

#include "scene.hpp"

namespace manual {
namespace {

// A device's lambda cannot stand in a test's body.
void fit_the_line(const Kokkos::DefaultExecutionSpace& exec) {
#include "manual/least-squares/a-line-through-four-points.inc"
  EXPECT_TRUE(holds(x, {-1, 3}));
  EXPECT_NEAR(at_one, 2, 1e-12);
  EXPECT_TRUE(holds(dy, {0.4, 0.3, 0.2, 0.1}));
  // The residual (1, -1, -1, 1) times (0.4, -0.1), less dy times x.
  EXPECT_TRUE(holds(dA, {0.8, -1.3, -0.1, -0.8, -0.2, -0.5, 0.5, -0.4}));
}

TEST_F(Manual, FitsALine) { fit_the_line(exec); }

TEST_F(Manual, DifferentiatesAFitForItsDamping) {
  const auto A = make<Sparse>(Mat{{1}, {1}});
  const auto identity = make<Sparse>(Mat{{1}});
  const Matrix zeros("zeros", 1, 1);
  const auto y = view_of<double>(std::vector<double>{4, 5});
#include "manual/least-squares/derivatives.inc"
  // x = 9 / (2 + damping^2)
  EXPECT_NEAR(size, 16, 1e-12);
  EXPECT_NEAR(d_damping, -2 * 16 / 2.25, 1e-12);
}

}  // namespace
}  // namespace manual

namespace fitting_user {
namespace {

using namespace spadix;  // NOLINT(google-build-using-namespace)

int lstsq(const Expr& /*a*/, const Expr& /*b*/) { return 7; }

TEST(LstsqLookup, YieldsToAUsersOwn) {
  const auto a = test::make<Csr<double>>(test::Mat{{1}});
  EXPECT_EQ(lstsq(a, a), 7);
}

}  // namespace
}  // namespace fitting_user
