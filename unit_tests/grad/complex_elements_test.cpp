#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

std::complex<double> complex_laplace(const std::complex<double>* a, int n, int row = 0,
                                     unsigned used = 0) {
  std::complex<double> total = row == n ? 1 : 0;
  double sign = 1;
  for (int j = 0; j < n && row < n; ++j) {
    if ((used >> j & 1U) != 0) continue;
    total += sign * a[row * n + j] * complex_laplace(a, n, row + 1, used | 1U << j);
    sign = -sign;
  }
  return total;
}

TEST(ComplexDeterminants, KeepTheirPhaseAndInversesInvert) {
  Generator random(1);
  for (int n = 0; n <= 5; ++n) {
    const auto a = random_view<Batch<Complex>>(random, 9, n, n);
    const ComplexList all = list_of(a);
    const auto narrow = filled(Batch<Kokkos::complex<float>>("narrow", 9, n, n), all);
    const ComplexList dets = list_of(spadix::evaluate<Vector<Complex>>(exec(), det(Expr(a))));
    const ComplexList in_float =
        list_of(spadix::evaluate<Vector<Kokkos::complex<float>>>(exec(), det(Expr(narrow))));
    const ComplexList ones =
        list_of(spadix::evaluate<Batch<Complex>>(exec(), matmul(inv(Expr(a)), a)));
    for (int b = 0; b < 9; ++b) {
      const std::complex<double> expected =
          complex_laplace(all.data() + std::ptrdiff_t{b} * n * n, n);
      EXPECT_LT(std::abs(dets[b] - expected), 1e-13);
      EXPECT_LT(std::abs(in_float[b] / expected - 1.0), 1e-6);
      for (int k = 0; k < n * n; ++k)
        EXPECT_LT(std::abs(ones[b * n * n + k] - (k / n == k % n ? 1.0 : 0.0)), 1e-12);
    }
  }
}

TEST(ComplexDeterminants, HaveDerivativesInEachPart) {
  const auto both = [](const Expr& re, const Expr& im) {
    const Expr z = make_complex(re, im);
    const Expr y =
        inv(z) * reshape(det(z), {-1, 1, 1}) + det(reshape(sum(z, 0), {1, -1, z.extent(2)}));
    return concat_columns(real(y), imag(y));
  };
  Generator random(2);
  for (const int n : {1, 2, 4}) {
    const auto re = random_view<Batch<double>>(random, 8, n, n);
    const auto im = random_view<Batch<double>>(random, 8, n, n);
    const auto check = spadix::check_gradients(exec(), both)(re, im);
    EXPECT_TRUE(check.passed) << n << check.report;
  }
}

TEST(ComplexDeterminants, OfASingularMemberHaveAGradientButNoInverse) {
  using Z = std::complex<double>;
  const auto a = filled(Batch<Complex>("a", 2, 2, 2), {1, 0, 0, 1, 1, {0, 1}, {0, 1}, -1});
  const auto loss = [](const Expr& z) { return real(sum(det(z))); };
  const auto [value, gradient] = spadix::value_and_grad(exec(), loss)(a);
  EXPECT_EQ(value, 1);
  EXPECT_THAT(list_of(gradient),
              testing::ElementsAre(Z(1), Z(0), Z(0), Z(1), Z(-1), Z(0, 1), Z(0, 1), Z(1)));
  EXPECT_ERROR(spadix::evaluate<Batch<Complex>>(exec(), inv(Expr(a))),
               "member 1 of the batch of 2 is singular");
}

}  // namespace
}  // namespace test
