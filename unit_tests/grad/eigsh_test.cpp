// eigsh as an op: its results, its derivatives, and what it refuses at equal eigenvalues.
#include <spadix/grad/eigsh.hpp>
#include <spadix/grad/jacobian.hpp>
#include <spadix/spadix.hpp>

#include "support/partials.hpp"
#include "support/system_matrices.hpp"
#include "support/tensors.hpp"

namespace test::partials {
namespace {

using spadix::EigenOptions;
using testing::HasSubstr;
using Modes = std::pair<Expr, Expr>;
using ModeLoss = std::function<Expr(const Expr& w, const Expr& V)>;

Expr seeded(int rows, int cols, unsigned seed, bool in_float = false) {
  return reshape(point(systems::noise(rows * cols, seed), in_float), {rows, cols});
}

Expr symmetric_part(const Expr& a) { return (a + transpose(a)) / 2; }

/// a + t0 E0 + t1 E1 + t2 E2. The first two split every cluster, and the last is the identity.
Expr moved_by(const Expr& a, const Expr& t, unsigned seed = 1, bool in_float = false) {
  const int n = static_cast<int>(a.extent(-1));
  Mat identity(n, n);
  for (int i = 0; i < n; ++i) identity(i, i) = 1;
  const Expr shift = in_float ? Expr(make<Csr<float>>(identity)) : make<Csr<double>>(identity);
  const Expr where = abs(a) > 0;
  return a + element(t, 0) * (where * symmetric_part(seeded(n, n, seed, in_float))) +
         element(t, 1) * (where * symmetric_part(seeded(n, n, seed + 50, in_float))) +
         element(t, 2) * shift;
}

/// A full matrix with these eigenvalues, by a reflection.
Mat with_eigenvalues(const std::vector<double>& w) {
  const int n = static_cast<int>(w.size());
  const std::vector<double> u = systems::noise(n, 7);
  double length = 0;
  for (const double x : u) length += x * x;
  const auto q = [&](int i, int j) { return (i == j ? 1 : 0) - 2 * u[i] * u[j] / length; };
  return generate(Mat(n, n), [&](int i, int j) {
    double total = 0;
    for (int l = 0; l < n; ++l) total += q(i, l) * q(j, l) * w[l];
    return total;
  });
}

Expr spectrum_of(const std::vector<double>& w) { return make<Dense<double>>(with_eigenvalues(w)); }

/// Its eigenvalues 1 and 2 are equal, as are 4 and 5.
Csr<double> square_grid(int side) { return matrix_of(systems::anisotropic(side, 1)); }

Curve curve_of(const Expr& a, int k, const ModeLoss& loss, const EigenOptions& options = {},
               bool in_float = false) {
  return [=](const Expr& t) {
    const Modes modes = eigsh(moved_by(a, t, 1, in_float), k, options);
    return loss(modes.first, modes.second);
  };
}

/// A nonlinear function of the projector on some columns.
Expr of_projector(const Expr& V, int begin, int end, bool in_float = false) {
  const Expr part = slice_columns(V, begin, end);
  const int n = static_cast<int>(V.extent(-2));
  return sum(sin(seeded(n, n, 3, in_float) + matmul(part, transpose(part))));
}

Expr of_everything(const Expr& w, const Expr& V) {
  const int n = static_cast<int>(V.extent(-2));
  return sum(sin(V * w + seeded(n, static_cast<int>(V.extent(-1)), 4)));
}

/// Those that are differentiable if eigenvalues 1 and 2 are equal.
std::vector<ModeLoss> symmetric_losses() {
  return {[](const Expr& w, const Expr&) { return sum(w); },
          [](const Expr& w, const Expr&) { return sum(square(w)); },
          [](const Expr& w, const Expr&) { return logsumexp(-w); },
          [](const Expr& w, const Expr&) { return sum(log(w)); },
          [](const Expr& w, const Expr&) { return element(w, 1) * element(w, 2); },
          [](const Expr&, const Expr& V) { return of_projector(V, 1, 3); },
          [](const Expr& w, const Expr& V) { return sum(sin(w)) * of_projector(V, 0, 3); },
          [](const Expr& w, const Expr& V) {
            return of_everything(slice_columns(w, 0, 1), slice_columns(V, 0, 1));
          }};
}

std::vector<ModeLoss> lopsided_losses() {
  return {[](const Expr& w, const Expr&) { return element(w, 1); },
          [](const Expr& w, const Expr&) { return sum(w) + 1e-4 * element(w, 2); },
          [](const Expr&, const Expr& V) { return of_projector(V, 1, 2); },
          [](const Expr&, const Expr& V) { return sum(V); },  // a grid's pair is orthogonal to it
          [](const Expr&, const Expr& V) { return sum(V) + of_projector(V, 1, 3); },
          [](const Expr&, const Expr& V) { return mse(V, stop_gradient(V)); },
          [](const Expr& w, const Expr& V) { return of_everything(w, V); }};
}

TEST(Eigsh, TheSumOfAnEqualPairHasItsProjectorAsGradient) {
  const Mat a{{3, 1, 1}, {1, 3, 1}, {1, 1, 3}};
  const Curve f = [](const Expr& x) { return sum(eigsh(x, 2).first); };
  const auto [value, dA] = spadix::value_and_grad(exec(), f)(make<Csr<double>>(a));
  EXPECT_NEAR(value, 4, 1e-14);
  EXPECT_TRUE(
      near(values_of(dA), (a / -3 + Mat{{5, 0, 0}, {0, 5, 0}, {0, 0, 5}} / 3).elements, 1e-14));
}

TEST(Eigsh, TakesEveryFormatAndGivesASymmetricGradient) {
  const Mat a{{4, 1, 0, 0}, {1, 3, -2, 0}, {0, -2, 7, 1}, {0, 0, 1, 1}};
  const Curve f = [](const Expr& x) { return std::apply(of_everything, eigsh(x, 2)); };
  const Mat whole = elements_of(std::get<0>(spadix::grad(exec(), f)(make<Dense<double>>(a))));
  EXPECT_EQ(whole.elements, transpose(whole).elements);
  std::vector<Sample> samples;
  samples.reserve(matrix_forms.size() + 1);
  for (const Form form : matrix_forms) samples.push_back(sample_of(form, a));
  samples.push_back(sample_of(Form::coo, a));
  samples.back().add(0, 1, 2);
  samples.back().add(0, 1, -2);
  samples.back().add(3, 0, 0);  // without its mirror image
  for (const Sample& sample : samples) {
    SCOPED_TRACE(sample.name());
    const auto direct = [&](const Exprs& x) { return f(x[0]); };
    const auto flipped = [&](const Exprs& x) { return f(transpose(x[0])); };
    EXPECT_TRUE(near(pulled_back(direct, {expr_of(sample)}, 1)[0], sample.pick(whole), 1e-11));
    EXPECT_TRUE(near(pulled_back(flipped, {expr_of(sample)}, 1)[0], sample.pick(whole), 1e-11));
  }
}

TEST(Eigsh, SimpleEigenpairsHaveDerivativesOfEveryOrder) {
  const Expr a = spectrum_of({1, 2, 3.5, 5, 7, 8});
  const Curve f = curve_of(a, 3, of_everything);
  expect_right_to_second_order(f);
  expect_right(f, {"rrr", "frf"}, "010", 1e-4);
  expect_right_to_second_order(curve_of(a, 6, of_everything));
  expect_right_to_second_order(curve_of(a, 2, of_everything, {EigenOptions::Which::largest}));
  expect_right_to_second_order(curve_of(a, 2, of_everything, {EigenOptions::Which::nearest, 4}));
}

TEST(Eigsh, APencilHasDerivativesForBothMatrices) {
  const Expr m = spectrum_of({2, 1, 3, 1.5, 2.5});
  const auto pencil = [&](const Expr& k, const ModeLoss& loss) -> Curve {
    return [=](const Expr& t) {
      return std::apply(loss, generalized_eigsh(moved_by(k, t), moved_by(m, t, 9), 3));
    };
  };
  const Curve simple = pencil(spectrum_of({1, 2, 12, 9, 20}), of_everything);
  expect_right_to_second_order(simple, 1e-5, 1e-3);
  expect_right(simple, {"rrr"}, "012", 1e-4);
  for (const ModeLoss& loss : symmetric_losses())
    expect_right_to_second_order(pencil(spectrum_of({2, 3, 9, 9, 20}), loss), 1e-5, 1e-3);
}

TEST(Eigsh, SymmetricFunctionsOfAClusterAreRightToSecondOrder) {
  for (const ModeLoss& loss : symmetric_losses()) {
    for (const int k : {3, 5}) {  // the last cuts a cluster, which the loss leaves alone
      const Curve f = curve_of(square_grid(4), k, [&](const Expr& w, const Expr& V) {
        return loss(slice_columns(w, 0, 3), V);
      });
      expect_right_to_second_order(f);
      expect_right(f, {"rr"}, "02");
      expect_right(f, {"rr"}, "20");
    }
  }
}

TEST(Eigsh, AnIterationsClustersAreAsGoodAsADenseMethods) {
  const Csr<double> a = square_grid(11);
  const auto report = std::make_shared<spadix::SolveReport>();
  EigenOptions options;
  options.method = EigenOptions::Method::block;
  options.report = report;
  const Curve f = curve_of(a, 3, symmetric_losses()[6], options);
  expect_right(f, {"r", "f"}, "0", 1e-5);
  expect_right(f, {"rr"}, "01", 1e-4, 1e-2);
  EXPECT_EQ(report->setups, 1);
  EXPECT_ERROR(derivative(curve_of(a, 3, lopsided_losses()[3], options), "r", "0"), "the basis");
  EXPECT_ERROR(derivative(curve_of(a, 2, symmetric_losses()[0], options), "f", "0"), "cuts");
}

TEST(Eigsh, AnythingElseOfAClusterThrowsInEveryMode) {
  for (const ModeLoss& loss : lopsided_losses()) {
    const Curve f = curve_of(square_grid(4), 3, loss);
    EXPECT_TRUE(std::isfinite(derivative(f, "", "")));
    for (const char* modes : {"r", "f", "rr", "rf", "fr", "ff"})
      EXPECT_ERROR(derivative(f, modes, "01"), "eigenvalues 1 and 2 (") << modes;
  }
  // In the basis of coordinates, both of these would look symmetric.
  const Expr identity = make<Dense<double>>(Mat{{1, 0}, {0, 1}});
  const ModeLoss corner = [](const Expr&, const Expr& V) {
    return element(diagonal(square(V)), 0);
  };
  const ModeLoss mixed = [](const Expr& w, const Expr& V) {
    return sum(w * slice_rows(V, 0, 1) * slice_rows(V, 1, 2));
  };
  for (const ModeLoss& loss : {corner, mixed})
    EXPECT_ERROR(derivative(curve_of(identity, 2, loss), "r", "0"), "are a cluster");
}

TEST(Eigsh, ACountThatCutsAClusterThrowsAndSaysWhichToTake) {
  for (const int which : {0, 1, 2}) {
    const Curve f = curve_of(square_grid(4), 2, symmetric_losses()[which]);
    for (const char* modes : {"r", "f", "rr"})
      EXPECT_ERROR(derivative(f, modes, "01"), "Take k = 1, or k = 3");
  }
  const Curve top =
      curve_of(square_grid(4), 2, symmetric_losses()[0], {EigenOptions::Which::largest});
  EXPECT_ERROR(derivative(top, "r", "0"), "k = 2 cuts a cluster: eigenvalue 0 (");
  // Its slope is 0, but its curvature is not.
  const ModeLoss flat = [](const Expr& w, const Expr&) { return mse(w, stop_gradient(w)); };
  EXPECT_ERROR(derivative(curve_of(square_grid(4), 2, flat), "rr", "01"), "cuts");
  const ModeLoss still = [](const Expr&, const Expr& V) { return mse(V, stop_gradient(V)); };
  EXPECT_ERROR(derivative(curve_of(square_grid(4), 2, still), "rr", "01"), "cuts");
}

TEST(Eigsh, OnClustersEachDerivativeIsRightOrThrows) {
  const std::vector<std::vector<double>> spectra{
      {1, 2, 2, 3, 5}, {1, 2, 2, 2, 4}, {2, 2, 2, 2}, {1, 1, 3, 3, 6}, {2, 2, 2, 4}};
  std::vector<ModeLoss> losses = symmetric_losses();
  losses.emplace_back([](const Expr& w, const Expr&) { return sum(pow(w - 2, 3)); });
  losses.emplace_back([](const Expr& w, const Expr& V) {
    return sum(pow(w - 2, 2) * sum(square(slice_rows(V, 0, 2)), 0));
  });
  losses.emplace_back([](const Expr& w, const Expr& V) {
    const Expr whole = matmul(V * w, transpose(V));
    return mse(whole, 2 * matmul(V, transpose(V)));
  });
  Generator random(5);
  int answered = 0;
  const int trials = 80;
  for (int trial = 0; trial < trials; ++trial) {
    const int spectrum = random.below(5);
    const int k = 3 + random.below(2);
    const int loss = random.below(static_cast<int>(losses.size()));
    std::string modes;
    std::string along;
    for (int order = 1 + random.below(3); order > 0; --order) {
      modes += "rf"[random.below(2)];
      along += "012"[random.below(3)];
    }
    SCOPED_TRACE(spadix::detail::join(spectrum, " ", k, " ", loss, " ", modes, " ", along));
    const Curve f = curve_of(spectrum_of(spectra[spectrum]), k, losses[loss]);
    try {
      const double found = derivative(f, modes, along);
      EXPECT_NEAR(found, extrapolated(f, along, 1e-2), 1e-4 * (1 + std::abs(found)));
      ++answered;
    } catch (const spadix::Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("cluster"));
    }
  }
  EXPECT_GE(answered, trials / 3);
}

TEST(Eigsh, CloseEigenvaluesCostSymmetricFunctionsNoAccuracy) {
  for (const double gap : {1e-4, 1e-6, 1e-9, 1e-12, 3e-14}) {
    SCOPED_TRACE(gap);
    const Expr a = spectrum_of({1, 2, 2 + gap, 4, 6});
    for (const int which : {1, 2, 5, 6}) {
      const Curve f = curve_of(a, 3, symmetric_losses()[which]);
      expect_right(f, {"r", "f"}, "0", 1e-8);
      expect_right(f, {"rr"}, "01", 1e-5);
    }
  }
  const Expr a = spectrum_of({1, 2, 2 + 2e-6, 4, 6});
  const Curve value = curve_of(a, 3, lopsided_losses()[0]);
  const Curve vector = curve_of(a, 3, lopsided_losses()[2]);
  expect_right(value, {"r", "f"}, "0", 1e-5, 2e-8);
  expect_right(value, {"rr"}, "00", 1e-3, 5e-8);
  expect_right(vector, {"r", "f"}, "0", 1e-5, 2e-8);
  EXPECT_GT(std::abs(derivative(vector, "r", "0")), 1e3);
}

TEST(Eigsh, AProjectorsDistanceIsDifferentiableAtItsMinimum) {
  const Csr<double> a = square_grid(40);
  const Expr target = spadix::evaluate<Dense<double>>(exec(), eigsh(a, 3).second);
  const Curve f = [&](const Expr& x) {
    const Expr V = eigsh(x, 3).second;
    return sum(square(matmul(V, transpose(V)) - matmul(target, transpose(target))));
  };
  EXPECT_LT(evaluated(norm(std::get<0>(spadix::grad(exec(), f)(Expr(a)))))[0], 1e-10);
}

TEST(Eigsh, InFloatAClusterIsWider) {
  const Mat a = with_eigenvalues({1, 2, 2, 4, 6});  // which rounding splits
  const auto both = [&](bool in_float) {
    const Expr given = in_float ? Expr(make<Dense<float>>(a)) : make<Dense<double>>(a);
    const auto loss = [=](const Expr& w, const Expr& V) {
      return sum(square(w)) + of_projector(V, 1, 3, in_float);
    };
    return curve_of(given, 3, loss, {}, in_float);
  };
  for (const char* modes : {"r", "f", "rr", "rf"})
    EXPECT_NEAR(derivative(both(true), modes, "01", true), derivative(both(false), modes, "01"),
                1e-4);
  const Curve one = curve_of(make<Dense<float>>(a), 3, lopsided_losses()[0], {}, true);
  EXPECT_ERROR(derivative(one, "r", "0", true), "treats them differently");
}

TEST(Eigsh, DerivativesFollowTheScaleOfTheMatrix) {
  for (const double scale : {1e-20, 1e20}) {
    const auto scaled = [=](const ModeLoss& loss) -> Curve {
      return [=](const Expr& t) {
        const Modes modes = eigsh(scale * moved_by(square_grid(3), t), 3);
        return loss(modes.first / scale, modes.second);
      };
    };
    expect_right_to_second_order(scaled(symmetric_losses()[6]));
    EXPECT_ERROR(derivative(scaled(lopsided_losses()[2]), "r", "0"), "the basis");
  }
}

TEST(Eigsh, EigenvaluesAloneNeedNoSolve) {
  const auto plan_of = [](const ModeLoss& loss) {
    const Curve f = [&](const Expr& a) { return std::apply(loss, eigsh(a, 3)); };
    return spadix::explain(exec(), f)(square_grid(4));
  };
  EXPECT_THAT(plan_of(symmetric_losses()[2]), testing::Not(HasSubstr("projected")));
  EXPECT_THAT(plan_of(symmetric_losses()[5]), HasSubstr("projected_solve"));
}

TEST(Eigsh, WorksUnderCheckpointsAndInALoop) {
  const auto modes_at = [](const Expr& t) { return eigsh(moved_by(square_grid(3), t), 3); };
  const ModeLoss loss = symmetric_losses()[6];
  const Curve outside = [&](const Expr& t) {
    return std::apply(loss, spadix::checkpoint(modes_at)(t));
  };
  expect_right(outside, {"r", "f"}, "0");
  EXPECT_ERROR(derivative(outside, "rr", "01"), "checkpoint");
  const auto simple = [](const Expr& t) { return eigsh(moved_by(spectrum_of({1, 2, 4}), t), 2); };
  expect_right_to_second_order(
      [&](const Expr& t) { return std::apply(of_everything, spadix::checkpoint(simple)(t)); });
  const Curve step = [&](const Expr& t) { return 0.9 * t * std::apply(loss, modes_at(t)) / 100; };
  expect_right_to_second_order([&](const Expr& t) {
    const Expr next = spadix::checkpoint(step)(t);
    return std::apply(symmetric_losses()[0], modes_at(next));
  });
  const Curve bad = [&](const Expr& t) { return element(modes_at(t).first, 1); };
  EXPECT_ERROR(derivative(spadix::checkpoint(bad), "f", "0"), "are a cluster");
}

TEST(Eigsh, VectorsThatRanEarlyStillHaveDerivatives) {
  expect_right_to_second_order(
      curve_of(spectrum_of({1, 2, 4, 5}), 2,
               [](const Expr& w, const Expr& V) { return of_everything(w, to_csr(V)); }));
}

TEST(Eigsh, ALatePullbackKeepsItsOwnMatrixAndTestsEachCotangent) {
  const Csr<double> a = square_grid(3);
  const Curve f = [](const Expr& x) { return std::apply(symmetric_losses()[6], eigsh(x, 3)); };
  const Curve values = [](const Expr& x) { return eigsh(x, 3).first; };
  const Curve total = [&](const Expr& x) { return sum(values(x)); };
  const auto expected = values_of(std::get<0>(spadix::grad(exec(), f)(a)));
  const auto of_total = values_of(std::get<0>(spadix::grad(exec(), total)(a)));
  const auto pullback = std::get<1>(spadix::vjp(exec(), f)(a));
  const auto of_values = std::get<1>(spadix::vjp(exec(), values)(a));
  fill(a, not_a_number);
  EXPECT_TRUE(near(values_of(std::get<0>(pullback(1.0))), expected, 1e-11));
  EXPECT_ERROR(of_values(view_of<double>({1, 1, 0})), "treats them differently");
  EXPECT_TRUE(near(values_of(std::get<0>(of_values(view_of<double>({1, 1, 1})))), of_total, 1e-12));
}

TEST(Eigsh, JacobiansAndHessiansAreTestedToo) {
  const auto zero = view_of<double>({0, 0, 0});
  const Curve f = curve_of(square_grid(3), 3, symmetric_losses()[6]);
  const Mat h = elements_of(spadix::hessian(exec(), f)(zero));
  EXPECT_NEAR(h.at(0, 1), extrapolated(f, "01"), 1e-5);
  EXPECT_NEAR(h.at(2, 0), extrapolated(f, "20"), 1e-5);
  const ModeLoss all = [](const Expr& w, const Expr&) { return w; };
  EXPECT_ERROR(spadix::jacobian(exec(), curve_of(square_grid(3), 3, all))(zero), "are a cluster");
  const Curve simple = curve_of(spectrum_of({1, 2, 4, 5}), 3, all);
  const Mat j = elements_of(spadix::jacobian(exec(), simple)(zero));
  EXPECT_NEAR(j.at(1, 0), extrapolated([&](const Expr& t) { return element(simple(t), 1); }, "0"),
              1e-8);
}

TEST(Eigsh, EachMemberOfABatchHasItsOwnClusters) {
  std::vector<double> all = with_eigenvalues({1, 2, 3, 5}).elements;
  for (const double x : with_eigenvalues({1, 2, 2, 5}).elements) all.push_back(x);
  const Expr a = reshape(Expr(view_of<double>(all)), {2, 4, 4});
  const Modes modes = eigsh(a, 3);
  EXPECT_EQ(modes.first.rank(), 2);
  EXPECT_EQ(modes.second.rank(), 3);
  EXPECT_TRUE(near(evaluated(modes.first), {1, 2, 3, 1, 2, 2}, 1e-12));
  expect_right_to_second_order(curve_of(a, 3, symmetric_losses()[6]));
  const Expr m = make<Csr<double>>(with_eigenvalues({1, 1, 1, 1}));
  expect_right_to_second_order([&](const Expr& t) {
    return std::apply(symmetric_losses()[6], generalized_eigsh(a, moved_by(m, t), 3));
  });
  EXPECT_ERROR(derivative(curve_of(a, 3, lopsided_losses()[0]), "f", "0"),
               "eigsh: member 1: there is no derivative");
}

TEST(Eigsh, TakesTheSmallestSizesAndRefusesBadOperands) {
  const Curve none = [](const Expr& x) { return std::apply(of_everything, eigsh(x, 0)); };
  const Curve one = [](const Expr& x) { return sum(eigsh(x, 1).first * eigsh(x, 1).second); };
  EXPECT_EQ(std::get<0>(spadix::grad(exec(), none)(Dense<double>("a", 0, 0))).size(), 0U);
  EXPECT_TRUE(near(values_of(std::get<0>(spadix::grad(exec(), none)(square_grid(1)))), {0}));
  EXPECT_TRUE(near(values_of(std::get<0>(spadix::grad(exec(), one)(square_grid(1)))), {1}, 1e-14));
  const Curve zero = curve_of(Dense<double>("a", 3, 3), 3, symmetric_losses()[2]);
  EXPECT_NEAR(derivative(zero, "r", "2"), -1, 1e-14);

  const Expr a = square_grid(2);
  EXPECT_ERROR(eigsh(seeded(2, 3, 1), 1), "A is 2 x 3, but must be a square matrix");
  EXPECT_ERROR(eigsh(a, 5), "must be from 0 to 4");
  EXPECT_ERROR(eigsh(a, -1), "k is -1");
  EXPECT_ERROR(generalized_eigsh(a, seeded(3, 3, 1), 1), "K is 4 x 4 and M is 3 x 3");
  EXPECT_ERROR(generalized_eigsh(a, seeded(4, 4, 1, true), 1), "holds float");
  EXPECT_ERROR(evaluated(eigsh(seeded(3, 3, 1), 1).first), "symmetric");
  EXPECT_ERROR(evaluated(eigsh(a * not_a_number, 1).first), "NaN");
}

}  // namespace
}  // namespace test::partials
