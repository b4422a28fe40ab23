// Functions whose cotangent at a cluster looks as if they ignored its basis, and some that do.
#include <spadix/grad/eigsh.hpp>
#include <spadix/spadix.hpp>

#include "support/partials.hpp"
#include "support/system_matrices.hpp"
#include "support/tensors.hpp"

namespace test::partials::basis {
namespace {

constexpr int side = 11;  // too many rows for the dense method
constexpr int rows = side * side;

Expr rough(unsigned seed) { return as_column(point(systems::noise(rows, seed), false)); }

/// Of the k lowest modes of a square, of which 1 and 2 are equal. Both are orthogonal to a
/// constant.
Curve of_modes(int k, const std::function<Expr(const Expr& w, const Expr& V)>& loss) {
  const Expr a = matrix_of(systems::anisotropic(side, 1));
  const Expr identity = make<Csr<double>>(generate(Mat(rows, rows), std::equal_to<int>()));
  return [=](const Expr& t) {
    spadix::EigenOptions options;
    options.method = spadix::EigenOptions::Method::block;
    const Expr change = identity * (element(t, 0) * rough(1) + element(t, 1) * rough(2));
    return std::apply(loss, eigsh(a + change, k, options));
  };
}

Expr of_density(const Expr& V) { return sum(square(sum(square(rough(3) * V), 1))); }

TEST(EigshBasis, IsTestedThroughASolveACustomOpAndALongPath) {
  using Op = spadix::CustomOp<double>;
  Op same("same");  // with no kernels for second order
  same.forward = [](const Exec& on, const Op::Inputs& x, const Op::Output& y) {
    Kokkos::deep_copy(on, y, x[0]);
  };
  same.adjoint = [](const Exec& on, const Op::Inputs&, const Op::Input& dy, const Op::Outputs& dx) {
    Kokkos::deep_copy(on, dx[0], dy);
  };
  const Csr<double> b = matrix_of(systems::anisotropic(side, 3));
  const spadix::SolveOptions loose{spadix::Krylov::cg, spadix::Preconditioner::none, 1e-6};
  const std::vector<Curve> paths{[&](const Expr& V) { return same(V); },
                                 [&](const Expr& V) { return solve(b, rough(4) * V, loose); },
                                 [](Expr V) {
                                   for (int step = 0; step < 60; ++step)
                                     V = 0.9 * V + 0.1 * mean(square(V)) * V;
                                   return V;
                                 }};
  for (const Curve& path : paths) {
    const Curve legal =
        of_modes(3, [&](const Expr&, const Expr& V) { return log(of_density(path(V))); });
    expect_right(legal, {"r"}, "0", 1e-3, 2e-3);
    const Curve hidden =
        of_modes(3, [&](const Expr&, const Expr& V) { return log(of_density(path(V))) + sum(V); });
    EXPECT_ERROR(derivative(hidden, "r", "0"), "depends on the basis");
  }
}

TEST(EigshBasis, IsTestedBesideAFactorThatIsZero) {
  const auto variance = [](const Expr& w) {
    const Expr pair = slice_columns(w, 1, 3);
    return sum(square(pair - mean(pair)));
  };
  const auto times_variance = [&](int k, int begin, int end) {
    return of_modes(k, [=](const Expr& w, const Expr& V) {
      return variance(w) * of_density(slice_columns(V, begin, end));
    });
  };
  expect_right(times_variance(3, 1, 3), {"rr", "rf"}, "01", 1e-6, 1e-3);
  EXPECT_ERROR(derivative(times_variance(3, 1, 2), "rr", "01"), "depends on the basis");
  EXPECT_ERROR(derivative(times_variance(5, 4, 5), "rr", "01"), "k = 5 cuts a cluster");
}

TEST(EigshBasis, TheLeastOfEqualValuesSharesItsGradient) {
  const auto of_pair = [](const Curve& f) {
    return of_modes(3, [=](const Expr& w, const Expr&) { return f(slice_columns(w, 1, 3)); });
  };
  const Curve least = of_pair([](const Expr& w) { return spadix::stored::min(w); });
  const Curve middle = of_pair([](const Expr& w) { return mean(w); });
  for (const char* modes : {"r", "f", "rr"})
    EXPECT_NEAR(derivative(least, modes, "01"), derivative(middle, modes, "01"), 1e-12);
}

}  // namespace
}  // namespace test::partials::basis
