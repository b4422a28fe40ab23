// docs/solves.md
#include "scene.hpp"

namespace manual {
namespace {

struct SolvesManual : Manual {
  Sparse A = make<Sparse>(Mat{{2, -1}, {-1, 2}});
  test::Vector<double> b = view_of<double>({0, 3});
};

TEST_F(SolvesManual, SolvesAndReports) {
#include "manual/solves/solves.inc"
  EXPECT_NEAR(loss, 5, 1e-9);
  EXPECT_TRUE(holds(db, {8.0 / 3, 10.0 / 3}, 1e-9));
  EXPECT_TRUE(holds(dA, {-8.0 / 3, -16.0 / 3, -10.0 / 3, -20.0 / 3}, 1e-9));
  EXPECT_EQ(options.report->setups, 1);
}

TEST_F(SolvesManual, NamesAMethod) {
  const auto previous = view_of<double>({1, 1});
#include "manual/solves/naming-a-method.inc"
  EXPECT_TRUE(holds(spadix::evaluate<Matrix>(exec, x), {1, 2}, 1e-7));
}

TEST_F(SolvesManual, KeepsAFactorization) {
  const auto stiffer = make<Sparse>(Mat{{4, -2}, {-2, 4}});
  const auto u = make<Matrix>(Mat{{1}, {1}});
  const int steps = 3;
#include "manual/solves/keeping-a-set-up.inc"
  EXPECT_TRUE(holds(u, {0.25, 0.25}, 1e-9));
}

#ifndef SPADIX_NO_COMPLEX
TEST_F(SolvesManual, SolvesAComplexSystem) {
  const auto K = make<Sparse>(Mat{{5}});
  const auto M = make<Sparse>(Mat{{1}});
  const auto C = make<Sparse>(Mat{{1}});
  const auto load = view_of<double>({5});
  const double w = 2;
#include "manual/solves/complex-systems.inc"
  EXPECT_NEAR(energy, 5, 1e-9);  // 25 / (1 + 4 C^2)
  EXPECT_TRUE(holds(dC, {-8}, 1e-9));
}
#endif

TEST_F(SolvesManual, SolvesABatch) {
  const auto V = make<Matrix>(Mat{{2, -1, -1, 2}, {1, 0, 0, 3}});
#include "manual/solves/batches-of-systems.inc"
  EXPECT_NEAR(loss, 6, 1e-9);
  EXPECT_TRUE(holds(dV, {-8.0 / 3, -16.0 / 3, -10.0 / 3, -20.0 / 3, 0, 0, 0, -2.0 / 3}, 1e-9));
}

/// Cramer's rule for 2 x 2.
template <class Right>
void solve_on_host(const Mat& a, const Right& b, const Matrix& x) {
  const std::vector<double> r = values_of(b);
  const double determinant = a.at(0, 0) * a.at(1, 1) - a.at(0, 1) * a.at(1, 0);
  test::set_values(x, {(r[0] * a.at(1, 1) - r[1] * a.at(0, 1)) / determinant,
                       (r[1] * a.at(0, 0) - r[0] * a.at(1, 0)) / determinant});
}

TEST_F(Manual, DifferentiatesThroughTheUsersSolver) {
  const auto my_solve = [](const Sparse& a, const auto& b, const Matrix& x) {
    solve_on_host(test::elements_of(a), b, x);
  };
  const auto my_solve_transposed = [](const Sparse& a, const auto& b, const Matrix& x) {
    solve_on_host(transpose(test::elements_of(a)), b, x);
  };
  const auto K = make<Sparse>(Mat{{2, 1}, {0, 4}});
  const auto load = view_of<double>({4, 8});
#include "manual/solves/your-own-solver.inc"
  EXPECT_TRUE(holds(dload, {0.5, 0.125}));
  EXPECT_TRUE(holds(dK, {-0.5, -1, -0.25}));  // -dload x^T, with x = {1, 2}
}

}  // namespace
}  // namespace manual
