#include <spadix/ops/sddmm.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using spadix::sddmm;
using spadix::sddmm_adjoint;

template <class Matrix>
class Sddmm : public testing::Test {
 protected:
  using Value = typename Matrix::value_type;
  static constexpr double tolerance = tolerance_of<Value>;

  template <class First = Dense<Value>, class Second = First>
  void expect_samples(int rows, int cols, int width, double density = 0.5) {
    const Sample s = random.sample(form_of<Matrix>(), rows, cols, density);
    SCOPED_TRACE(testing::Message() << s.name() << ", width " << width);
    const Mat u = random.matrix(rows, width);
    const Mat v = random.matrix(cols, width);
    const std::vector<double> dots = s.pick(matmul(u, transpose(v)));
    std::vector<double> blended = dots;
    for (std::size_t p = 0; p < dots.size(); ++p) blended[p] = -2 * dots[p] + 0.5 * s.values[p];

    const auto S = make<Matrix>(s);
    sddmm(exec(), -2, make<First>(u), make<Second>(v), 0.5, S);
    EXPECT_TRUE(near(values_of(S), blended, tolerance));
    fill(S, not_a_number);
    sddmm(exec(), 1, make<Second>(v), make<First>(u), 0, spadix::transposed(S));
    EXPECT_TRUE(near(values_of(S), dots, tolerance));
  }

  Generator random{2};
};
TYPED_TEST_SUITE(Sddmm, SparseTypes);

TYPED_TEST(Sddmm, MatchesTheOracleAtEveryWidth) {
  for (int width = 0; width <= 270; ++width) this->expect_samples(6, 11, width);
}

TYPED_TEST(Sddmm, MatchesTheOracleOnRowsThatAreLongEnoughToShareTheirLeftRow) {
  for (const int width : {2, 3, 4, 7, 8, 9, 16, 31, 33, 64, 100, 128, 129, 256})
    this->expect_samples(7, 23, width, 0.7);
  this->expect_samples(60, 1100, 64, 0.02);  // the right rows are prefetched
}

TYPED_TEST(Sddmm, MatchesTheOracleInEveryLayoutAndSize) {
  using Scalar = typename TypeParam::value_type;
  for (const double density : {0.0, 0.02, 0.5}) {
    this->template expect_samples<Left<Scalar>>(19, 23, 21, density);
    this->template expect_samples<Strided<Scalar>, Dense<Scalar>>(19, 23, 21, density);
    this->template expect_samples<Vector<Scalar>>(19, 23, 1, density);
    this->expect_samples(300, 400, 33, density);
  }
  this->expect_samples(0, 3, 2);
  this->expect_samples(3, 0, 2);
}

TYPED_TEST(Sddmm, AdjointMatchesFiniteDifferences) {
  using Scalar = typename TypeParam::value_type;
  const Sample g = this->random.sample(form_of<TypeParam>(), 6, 5, 0.7);
  const Sample u = this->random.sample(Form::right, 6, 3);
  const Sample v = this->random.sample(Form::left, 5, 3);
  const auto product = [](const Sample& a, const Sample& b) {
    return matmul(a.dense(), transpose(b.dense()));
  };
  const auto du = finite_differences([&](auto& s) { return product(s, v); }, u, g.dense());
  const auto dv = finite_differences([&](auto& s) { return product(u, s); }, v, g.dense());
  const auto expect_adjoint = [&](const auto& dS) {
    const auto dU = make<Strided<Scalar>>(u);
    const auto dV = make<Dense<Scalar>>(v);
    fill(dU, not_a_number);
    fill(dV, not_a_number);
    sddmm_adjoint(exec(), make<Dense<Scalar>>(u), make<Left<Scalar>>(v), dS, dU, dV);
    EXPECT_TRUE(near(values_of(dU), du, std::max(this->tolerance, 1e-9)));
    EXPECT_TRUE(near(values_of(dV), dv, std::max(this->tolerance, 1e-9)));
  };
  expect_adjoint(make<TypeParam>(g));
  expect_adjoint(make<Strided<Scalar>>(g.dense()));
}

TEST(SddmmErrors, NameTheOperandsAndLeaveTheOutputAlone) {
  const auto S = make<Coo<double>>(Mat{{1, 0, 2}, {0, 3, 0}});
  const Dense<double> U("U", 2, 4);
  const Dense<double> V("V", 3, 4);
  EXPECT_ERROR(sddmm(exec(), 1, V, U, 0, S), "U is 3 x 4, V is 2 x 4 and S is 2 x 3");
  EXPECT_ERROR(sddmm(exec(), 1, U, Dense<double>("V", 3, 5), 0, S), "V is 3 x 5");
  EXPECT_ERROR(sddmm(exec(), 1, U, Dense<float>("V", 3, 4), 0, S), "V holds float");
  EXPECT_ERROR(sddmm(exec(), 1, Vector<double>("u", 2), S.values(), 0, S), "shares memory with V");
  EXPECT_ERROR(sddmm_adjoint(exec(), U, V, S, V, U), "dU is 3 x 4 but must be 2 x 4");
  EXPECT_ERROR(sddmm_adjoint(exec(), U, V, S, U, V), "dU shares memory with U");
  EXPECT_TRUE(near(values_of(S), {1, 2, 3}));
}

}  // namespace
}  // namespace test
