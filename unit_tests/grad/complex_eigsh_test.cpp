// The derivatives of a Hermitian matrix's eigenpairs.
#include <spadix/grad/eigsh.hpp>

#include "support/partials.hpp"
#include "support/systems.hpp"

namespace test::partials {
namespace {

using HermitianLoss = std::function<Expr(const Expr& w, const Expr& V)>;

Expr complex_noise(int rows, int cols, unsigned seed) {
  const auto one = [&](unsigned own) {
    return reshape(Expr(view_of<double>(systems::noise(rows * cols, own))), {rows, cols});
  };
  return make_complex(one(seed), one(seed + 100));
}

Expr adjoint_of(const Expr& a) { return conj(transpose(a)); }

/// A matrix with these five eigenvalues at t = 0, in a complex basis.
Expr hermitian_at(const std::vector<double>& w, const Expr& t, unsigned seed = 1) {
  const Expr u = complex_noise(5, 1, 7);
  const Expr identity = make<Dense<double>>(generate(Mat(5, 5), std::equal_to<int>()));
  const Expr q = identity - 2 * matmul(u, adjoint_of(u)) / square(norm(u));
  const Expr a = matmul(q * view_of<double>(w), q) + element(t, 0) * complex_noise(5, 5, seed) +
                 element(t, 1) * complex_noise(5, 5, seed + 1);
  return (a + adjoint_of(a)) / 2;
}

/// It depends on the phase of each vector.
Expr of_phases(const Expr& w, const Expr& V) {
  return sum(real(sin(V * w + complex_noise(5, 3, 3))));
}

Expr of_complex_projector(const Expr& w, const Expr& V) {
  const Expr pair = slice_columns(V, 1, 3);
  return sum(log(w)) * sum(real(sin(matmul(pair, adjoint_of(pair)) + complex_noise(5, 5, 4))));
}

Curve hermitian_curve(const std::vector<double>& w, const HermitianLoss& loss) {
  return [=](const Expr& t) { return std::apply(loss, eigsh(hermitian_at(w, t), 3)); };
}

TEST(ComplexEigsh, DerivativesKeepTheStatedPhase) {
  expect_right_to_second_order(hermitian_curve({1, 2, 3.5, 5, 7}, of_phases));
  expect_right_to_second_order([](const Expr& t) {
    const Expr k = transpose(to_csr(hermitian_at({1, 2, 9, 9, 20}, t)));
    return std::apply(of_phases, generalized_eigsh(k, hermitian_at({2, 1, 3, 1.5, 2}, t, 5), 3));
  });
}

TEST(ComplexEigsh, ARealMatrixMayHaveAComplexMass) {
  const Expr k = make<Csr<double>>(
      generate(Mat(5, 5), [](int i, int j) { return i == j ? 1.0 + 2 * i * i : 0; }));
  expect_right_to_second_order([&](const Expr& t) {
    const Expr m = hermitian_at({2, 1.8, 2.2, 1.5, 2}, t);
    return std::apply(of_phases, generalized_eigsh(k * (1 + element(t, 0)), m, 3));
  });
}

TEST(ComplexEigsh, AClustersProjectorIsDifferentiableButNotItsBasis) {
  const std::vector<double> w{1, 2, 2, 4, 6};
  expect_right_to_second_order(hermitian_curve(w, of_complex_projector));
  // The last is the same in every real rotation of the basis, but not in a complex one.
  const HermitianLoss bilinear = [](const Expr&, const Expr& V) {
    return sum(real(matmul(V, transpose(V)) * complex_noise(5, 5, 4)));
  };
  for (const char* modes : {"r", "f"}) {
    EXPECT_ERROR(derivative(hermitian_curve(w, of_phases), modes, "0"), "are a cluster");
    EXPECT_ERROR(derivative(hermitian_curve(w, bilinear), modes, "0"), "the basis");
    EXPECT_ERROR(derivative(hermitian_curve({1, 2, 4, 4, 6}, of_phases), modes, "0"), "cuts");
  }
}

TEST(ComplexEigsh, ForwardModeTestsTheTwoPartsOfAResultApart) {
  const Curve both = [](const Expr& t) {
    const Expr w = eigsh(hermitian_at({1, 2, 2, 4, 6}, t), 3).first;
    return make_complex(element(w, 1), element(w, 2));
  };
  const Expr t = point({0, 0, 0}, false);
  const Expr tangent = std::get<1>(spadix::jvp(exec(), both)(std::tuple(t), std::tuple(t + 1)));
  EXPECT_ERROR(evaluated(real(tangent)), "treats them differently");
}

}  // namespace
}  // namespace test::partials
