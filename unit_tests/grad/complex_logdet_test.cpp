// log |det A| of complex matrices.
#include <spadix/grad/logdet.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/system_matrices.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test::complex_determinants {
namespace {

using Loss = std::function<Expr(const Expr&)>;

const Loss plain = [](const Expr& a) { return spadix::logdet(a); };
const Loss of_dense = [](const Expr& a) { return spadix::logdet(to_dense(a)); };
const Loss of_transpose = [](const Expr& a) { return spadix::logdet(transpose(a)); };

Csr<Complex> two_by_two(const ComplexList& values) {
  return make<Csr<double>>(Mat{{1, 1}, {1, 1}})
      .with_values(filled(Vector<Complex>("values", 4), values));
}

struct ComplexLogDet : testing::Test {
  void SetUp() override {
    if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  }
};

TEST_F(ComplexLogDet, IsRealAndHasTheConjugateInverseAsItsGradient) {
  const ComplexList v{{0, 1}, {1, 2}, {3, 0}, {1, -1}};
  const std::complex<double> det = v[0] * v[3] - v[1] * v[2];
  const ComplexList cofactors{v[3], -v[2], -v[1], v[0]};
  for (const Loss& f : {plain, of_dense, of_transpose}) {
    const auto [value, da] = spadix::value_and_grad(exec(), f)(two_by_two(v));
    EXPECT_NEAR(value, std::log(std::abs(det)), 1e-14);
    for (int p = 0; p < 4; ++p)
      EXPECT_LT(std::abs(list_of(da)[p] - std::conj(cofactors[p] / det)), 1e-14);
    const auto check = spadix::check_gradients(exec(), f)(Expr(two_by_two(v)));
    EXPECT_TRUE(check.passed) << check.report;
    EXPECT_ERROR(evaluated(f(two_by_two({1, {0, 1}, {0, 1}, -1}))), "singular");
  }
}

// The phases of a chain's links do not change its determinant, which is its order plus 1.
TEST_F(ComplexLogDet, TakesAHermitianMatrixToCholesky) {
  std::vector<systems::Entry> entries;
  for (int i = 0; i < 40; ++i) {
    for (int j = std::max(i - 1, 0); j <= std::min(i + 1, 39); ++j)
      entries.push_back({i, j, static_cast<double>(j - i) * (i + j)});
  }
  const systems::System phases = systems::from_entries(40, entries);
  ComplexList values;
  values.reserve(phases.values.size());
  for (const double phase : phases.values)
    values.push_back(std::polar(phase == 0 ? 2.0 : 1, phase));
  const Expr a = matrix_of(phases).with_values(filled(Vector<Complex>("v", values.size()), values));
  {
    const Recorder recorder;
    EXPECT_NEAR(evaluated(plain(a))[0], std::log(41.0), 1e-12);
    EXPECT_THAT(recorder.regions, testing::Not(testing::Contains("spadix::direct::factor")));
  }
  const auto check = spadix::check_gradients(exec(), plain)(a);
  EXPECT_TRUE(check.passed) << check.report;
}

// As the real ones of logdet_test.cpp.
using ComplexLogDetOnData = WithData;
TEST_F(ComplexLogDetOnData, AgreesWithSciPy) {
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  const auto expect = [](const std::string& name, double expected, double length) {
    const auto a = spadix::read_matrix_market<Csr<Complex>>(exec(), data_path("systems/" + name));
    const auto [value, da] = spadix::value_and_grad(exec(), plain)(a);
    EXPECT_NEAR(value, expected, 1e-8);
    EXPECT_NEAR(evaluated(norm(da))[0], length, 1e-8);
  };
  expect("w156.mtx.gz", 599.9982333649, 1.221498218);
  expect("young1c.mtx.gz", 4062.629753625, 0.4463090421);
}

}  // namespace
}  // namespace test::complex_determinants
