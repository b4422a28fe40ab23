// No rewrite of a sum costs accuracy.
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::Each;

template <class Scalar>
class Cancellation : public testing::Test {
 protected:
  static constexpr double large = sizeof(Scalar) == 4 ? 1e7 : 1e16;

  static Sample diagonal(Form form, int n) {
    Sample sample{form, n, n, {}, {}, {}, {}};
    for (int k = 0; k < n; ++k) sample.add(k, k, large);
    return sample;
  }
  static double value(const Expr& x) { return spadix::evaluate<Scalar>(exec(), x); }
};
using BothScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Cancellation, BothScalars);

TYPED_TEST(Cancellation, BesideADenseOperandASumIsAsWritten) {
  for (const int n : {100, 500}) {
    const Mat a = TestFixture::diagonal(Form::csr, n).dense();
    Mat x = generate({n, n}, [&](int i, int j) { return a.at(i, j); });
    x(0, 1) = 1;
    const Expr X = make<Dense<TypeParam>>(x);
    for (const Form form : sparse_forms) {
      with_container<TypeParam>(sample_of(form, a), [&](const auto& A) {
        EXPECT_EQ(TestFixture::value(sum(X - A)), 1);
        EXPECT_EQ(TestFixture::value(sum(sum(2 * transpose(A - X), 0))), -2);
        EXPECT_EQ(TestFixture::value(sum(sum(X - A, 0))), 1);
      });
    }
    const auto f = [&](const Expr& A, const Expr& y) { return sum(y - A); };
    const auto both = std::tuple(make<Csr<TypeParam>>(a), make<Dense<TypeParam>>(x));
    EXPECT_EQ(std::get<1>(spadix::jvp<TypeParam>(exec(), f)(both, both)), 1);
  }
}

TYPED_TEST(Cancellation, AnExpandedSumIsInExtendedPrecision) {
  constexpr int n = 100'000;

  Sample more = TestFixture::diagonal(Form::coo, n);
  const Expr A = make<Coo<TypeParam>>(more);
  more.add(0, 1, 1);
  const Expr B = make<Coo<TypeParam>>(more);
  EXPECT_EQ(TestFixture::value(sum(to_dense(B) - A)), 1);
  EXPECT_EQ(TestFixture::value(sum(sum(3 * to_dense(B) - 3 * to_dense(A), 1))), 3);
  EXPECT_EQ(TestFixture::value(sum(sum(transpose(to_dense(B) / 4 - A / 4), 1))), 0.25);

  // Each row of the product is 0 but the first, which is all ones.
  const Mat u = generate({n, 2}, [](int i, int j) { return i > 0 ? TestFixture::large : 1 - j; });
  const Expr U = make<Dense<TypeParam>>(u);
  const Expr V = make<Dense<TypeParam>>(generate({2, n}, [](int i, int) { return 1 - 2 * i; }));
  EXPECT_EQ(TestFixture::value(sum(matmul(U, V))), n);
  EXPECT_THAT(values_of(spadix::evaluate<Vector<TypeParam>>(exec(), sum(matmul(U, V), 0))),
              Each(1));
  EXPECT_EQ(TestFixture::value(sum(matmul(make<Csr<TypeParam>>(u), V) + B - A)), n + 1);

  // The slope in a factor is such a sum too.
  const auto scaled = [&](const Expr& s) { return sum(s * (to_dense(B) - A)); };
  EXPECT_EQ(std::get<0>(spadix::grad(exec(), scaled)(TypeParam(2))), 1);
}

TEST(CancellationInFloat, FactorsDoNotOverflowWhereTheProductDoesNot) {
  const Expr U = Expr(Dense<float>("U", 1000, 1)) + 0x1p126;
  const Expr V = Expr(Dense<float>("V", 1, 1000)) + 0x1p-126;
  EXPECT_EQ(spadix::evaluate<float>(exec(), sum(matmul(U, V))), 1e6);
}

}  // namespace
}  // namespace test
