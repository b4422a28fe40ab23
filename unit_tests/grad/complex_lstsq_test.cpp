// Least-squares fits with complex operands.
#include <spadix/grad/check_gradients.hpp>
#include <spadix/grad/lstsq.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

using spadix::make_complex;

/// The largest magnitude of a part.
double largest_part(const Expr& z) {
  double most = 0;
  for (const Expr& own : {spadix::real(z), spadix::imag(z)}) {
    for (const double element : evaluated(own))
      most = std::isnan(element) ? infinity : std::max(most, std::abs(element));
  }
  return most;
}

TEST(ComplexLstsq, MeetsItsDefiningEquations) {
  Generator random(1);
  const Expr tall = random_view<Dense<Complex>>(random, 6, 3);
  for (const Expr& a : {tall, transpose(tall), spadix::real(tall)}) {
    const Expr adjoint = spadix::conj(transpose(a));
    const Expr columns = random_view<Dense<Complex>>(random, a.extent(0), 2);
    const Expr vector = random_view<Vector<Complex>>(random, a.extent(0));
    for (const Expr& b : {columns, vector, spadix::real(columns)}) {
      for (const double damping : {0.0, 0.5}) {
        const Expr x = spadix::lstsq(a, b, {damping});
        EXPECT_LT(largest_part(matmul(adjoint, b - matmul(a, x)) - damping * damping * x), 1e-13);
      }
    }
  }
}

TEST(ComplexLstsq, HasTheLeastNorm) {
  // [[1, i], [i, -1]] has rank 1, and its pseudo-inverse is its conjugate over 4.
  const Expr a =
      make_complex(make<Csr<double>>(Mat{{1, 0}, {0, -1}}), make<Csr<double>>(Mat{{0, 1}, {1, 0}}));
  const Expr b = view_of<double>(std::vector<double>{4, 8});
  const Expr x = spadix::lstsq(a, b);
  EXPECT_TRUE(near(evaluated(spadix::real(x)), {1, -2}, 1e-14));
  EXPECT_TRUE(near(evaluated(spadix::imag(x)), {-2, -1}, 1e-14));
}

TEST(ComplexLstsq, HasDerivativesInBothDirections) {
  Generator random(2);
  for (const bool is_wide : {false, true}) {
    const auto parts = [is_wide](const Exprs& x) {
      const Expr a = make_complex(x[0], x[1]);
      const Expr z = spadix::lstsq(is_wide ? transpose(a) : a, make_complex(x[2], x[3]));
      return spadix::real(z) + 0.7 * spadix::imag(z) + spadix::real(z) * spadix::imag(z);
    };
    const int rows = is_wide ? 3 : 5;
    const Exprs x{make<Csr<double>>(random.matrix(5, 3)), make<Csr<double>>(random.matrix(5, 3)),
                  make<Dense<double>>(random.matrix(rows, 2)),
                  make<Dense<double>>(random.matrix(rows, 2))};
    const auto check = spadix::detail::compare_with_differences(
        spadix::detail::workspace_for_check(spadix::detail::make_context(exec()), {}), parts, x,
        {});
    EXPECT_TRUE(check.passed) << check.report;
  }
}

}  // namespace
}  // namespace test
