// Jacobians of real functions that pass through complex numbers.
#include <spadix/grad/jacobian.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

using ThroughComplex = std::function<Expr(const Expr&)>;

TEST(ComplexJacobian, MatchesDifferencesThroughProductsAndSolves) {
  const Expr A = make<Csr<double>>(Mat{{4, 1, 0}, {0, 5, -2}, {1, 0, 6}});
  const std::vector<ThroughComplex> functions{
      [&](const Expr& z) { return matmul(Complex(1, 2) * A, z * exp(z)); },
      [&](const Expr& z) { return solve(A, conj(z) / (z + 3)); },
      [&](const Expr& z) { return solve(transpose(A * (z + 2)), z * z); }};
  const std::vector<double> x{0.3, -0.2, 0.5, 0.1, 0.7, -0.4};
  for (const ThroughComplex& g : functions) {
    const ThroughComplex f = [&](const Expr& u) {
      const Expr y = g(make_complex(slice_rows(u, 0, 3), slice_rows(u, 3, 6)));
      return concat_rows(real(y), imag(y));
    };
    Mat expected(6, 6);
    for (int j = 0; j < 6; ++j) {
      const auto at = [&](double step) {
        std::vector<double> moved = x;
        moved[j] += step;
        return evaluated(f(view_of<double>(moved)));
      };
      const std::vector<double> above = at(1e-4);
      const std::vector<double> below = at(-1e-4);
      for (int i = 0; i < 6; ++i) expected(i, j) = (above[i] - below[i]) / 2e-4;
    }
    EXPECT_TRUE(same(elements_of(spadix::jacobian(exec(), f)(view_of<double>(x))), expected, 1e-7));
  }
}

TEST(ComplexJacobian, RefusesAComplexArgumentOrResult) {
  const ThroughComplex turned = [](const Expr& x) { return Complex(0, 1) * x; };
  EXPECT_ERROR(spadix::jacobian(exec(), turned)(Vector<Complex>("z", 2)), "make_complex");
  EXPECT_ERROR(spadix::jacobian(exec(), turned)(Vector<double>("x", 2)), "real(y), imag(y)");
  EXPECT_ERROR(spadix::hessian(exec(), turned)(Vector<double>("x", 1)), "a loss must be real");
}

}  // namespace
}  // namespace test
