#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

using testing::ElementsAre;
using Z = std::complex<double>;

Vector<Complex> complex_vector(const ComplexList& list) {
  return filled(Vector<Complex>("z", list.size()), list);
}

/// [[i, 1], [0, 1 + i]]
Csr<Complex> complex_triangle() {
  return make<Csr<double>>(Mat{{1, 1}, {0, 1}}).with_values(complex_vector({{0, 1}, 1, {1, 1}}));
}

TEST(ComplexNumbers, HaveAdjointsThatConjugate) {
  const auto product = [](const Expr& a, const Expr& x) { return matmul(a, x); };
  const auto [y, pullback] =
      spadix::vjp(exec(), product)(complex_triangle(), complex_vector({-1, {1, 1}}));
  EXPECT_THAT(list_of(y), ElementsAre(Z(1, 0), Z(0, 2)));
  const auto [da, dx] = pullback(complex_vector({{0, 1}, 2}));
  EXPECT_THAT(list_of(da), ElementsAre(Z(0, -1), Z(1, 1), Z(2, -2)));
  EXPECT_THAT(list_of(dx), ElementsAre(Z(1, 0), Z(2, -1)));
}

TEST(ComplexNumbers, MixWithRealOnesOfTheirPrecision) {
  const auto loss = [](const Expr& scale, const Expr& x, const Expr& z) {
    return real(dot(z, Complex(0, 1) * scale * x));
  };
  const auto [value, dscale, dx, dz] = spadix::value_and_grad(exec(), loss)(
      Complex(2, 1), view_of<double>({1, 3}), complex_vector({{1, 1}, {0, 2}}));
  EXPECT_EQ(value, 13);
  EXPECT_EQ(dscale, Complex(7, -1));
  EXPECT_THAT(list_of(dx), ElementsAre(1, 4));
  EXPECT_THAT(list_of(dz), ElementsAre(Z(-1, 2), Z(-3, 6)));
  EXPECT_ERROR(Expr(complex_triangle()) * view_of<float>({1, 2}),
               "holds Kokkos::complex<double> but another (a vector of 2) holds float");
}

TEST(ComplexNumbers, KeepOnePatternForBothParts) {
  const auto re = make<Csr<double>>(Mat{{1, 0}, {0, 0}});
  const auto im = make<Coo<double>>(Mat{{0, 0}, {2, 0}});
  EXPECT_THAT(list_of(spadix::evaluate<Csr<Complex>>(exec(), spadix::make_complex(re, im))),
              ElementsAre(Z(1, 0), Z(0, 2)));
  EXPECT_THAT(list_of(spadix::evaluate<Csr<Complex>>(exec(), spadix::make_complex(0, im))),
              ElementsAre(Z(0, 2)));
  EXPECT_THAT(list_of(spadix::evaluate<Dense<Complex>>(
                  exec(), spadix::conjugate_transposed(complex_triangle()))),
              ElementsAre(Z(0, -1), Z(0, 0), Z(1, 0), Z(1, -1)));
  EXPECT_EQ(spadix::evaluate<Complex>(exec(), spadix::sum(complex_triangle())), Complex(2, 2));
}

TEST(ComplexNumbers, AreRefusedWithTheRemedy) {
  const auto z = complex_vector({{1, 2}});
  EXPECT_ERROR(spadix::grad(exec(), [](const Expr& x) { return sum(x); })(z),
               "a loss must be real: take real() or abs()");
  EXPECT_ERROR(Expr(z) > 0, "needs real numbers, which have an order");
  EXPECT_ERROR(spadix::stored::max(z), "take real(), imag() or abs()");
  EXPECT_ERROR(spadix::evaluate<double>(exec(), spadix::sum(z)), "name a type of Kokkos::complex");
}

}  // namespace
}  // namespace test
