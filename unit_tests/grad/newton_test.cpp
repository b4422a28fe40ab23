// Where find_root stops, with each linear solver, and when it throws.
#include <cmath>
#include <spadix/grad/find_root.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/system_matrices.hpp"

namespace test {
namespace {

using spadix::Krylov;
using spadix::Preconditioner;
using spadix::SolveOptions;
using Residual = std::function<Expr(const Expr&)>;
using Linear = spadix::detail::AnyLinear;

template <class Scalar = double>
std::vector<double> root_of(const Residual& f, const std::vector<double>& start,
                            const spadix::RootOptions& options = {},
                            const Linear& linear = spadix::Automatic{}) {
  return values_of(spadix::evaluate<Vector<Scalar>>(
      exec(), spadix::find_root(f, view_of<Scalar>(start), options, linear)));
}

template <class Scalar = double>
double scalar_root(const Residual& f, double start) {
  return root_of<Scalar>(f, {start})[0];
}

/// One equation for each of two unknowns.
Residual pair_of(const Residual& first, const Residual& second) {
  return [=](const Expr& u) {
    return concat_columns(first(slice_columns(u, 0, 1)), second(slice_columns(u, 1, 2)));
  };
}

/// On side x side inner points of the unit square, from 0.
template <class Scalar>
struct Bratu {
  explicit Bratu(int its_side)
      : side(its_side), L(matrix_of<Scalar>(systems::anisotropic(side, 1))) {}

  /// The root's mean, and its slope in lambda.
  std::vector<double> at(double lambda, const Linear& linear = spadix::Automatic{},
                         double factor = 1) const {
    const Residual mean_of_root = [&](const Expr& p) {
      const double h = 1.0 / (side + 1);
      const Residual f = [&](const Expr& u) {
        return factor * (matmul(L, u) - h * h * p * exp(u));
      };
      return mean(spadix::find_root(f, Vector<Scalar>("start", L.rows()), options, linear));
    };
    const auto [value, slope] =
        spadix::value_and_grad(exec(), mean_of_root)(static_cast<Scalar>(lambda));
    return {value, slope};
  }

  int side;
  Csr<Scalar> L;
  spadix::RootOptions options{0, 50, std::make_shared<spadix::RootReport>()};
};

// At lambda = 5, from scipy.optimize.root with fatol = 1e-14, and differences of fourth order.
const std::vector<double> bratu_20{0.27649091534175807, 0.088922737479};
const std::vector<double> bratu_70{0.2594416209902725, 0.083336614694};

TEST(Newton, MatchesSciPyWithEachLinearSolver) {
  const Bratu<double> bratu(20);
  int calls = 0;
  spadix::Solver<double> own;
  own.solve = own.solve_transposed = [&](const auto& a, const auto& b, const auto& x) {
    ++calls;
    Kokkos::deep_copy(x, spadix::evaluate<Dense<double>>(exec(), spadix::solve(a, b)));
  };
  std::vector<Linear> all{spadix::Automatic{},
                          SolveOptions{},
                          SolveOptions{Krylov::cg, Preconditioner::amg},
                          SolveOptions{Krylov::cg, Preconditioner::none},
                          SolveOptions{Krylov::minres, Preconditioner::jacobi},
                          SolveOptions{Krylov::bicgstab, Preconditioner::ilu},
                          own};
  if (spadix::detail::has_direct_solver()) all.emplace_back(spadix::Direct{});
  for (const Linear& linear : all) {
    EXPECT_TRUE(near(bratu.at(5, linear), bratu_20, 1e-10));
    EXPECT_LE(bratu.options.report->iterations, 7);
  }
  EXPECT_GT(calls, 0);
}

TEST(Newton, KeepsOneMultigridAndSolvesInexactly) {
  const Bratu<double> bratu(70);
  const auto linear = std::make_shared<spadix::SolveReport>();
  EXPECT_TRUE(near(bratu.at(5, spadix::Automatic{0, linear}), bratu_70, 1e-10));
  const spadix::RootReport& report = *bratu.options.report;
  EXPECT_EQ(linear->method, "cg+amg");
  EXPECT_EQ(linear->setups, 1);
  EXPECT_EQ(report.setups, 1);
  EXPECT_LT(report.linear_iterations, 4 * linear->iterations);
}

TEST(Newton, RenewsAMultigridThatNoLongerSuits) {
  // The Jacobian keeps the sizes of its rows at first, but turns from symmetric to convective.
  const auto L = matrix_of(systems::anisotropic(70, 1));
  const auto C = matrix_of(systems::convection(70, 0.9));
  const Residual f = [&](const Expr& u) {
    return matmul(L, u) + matmul(C - L, u * tanh(u)) - 0.01;
  };
  const std::vector<double> zeros(4900);
  EXPECT_TRUE(near(evaluated(f(view_of<double>(root_of(f, zeros)))), zeros, 1e-12));
}

TEST(Newton, WorksInFloatAndAtAnyScale) {
  const Bratu<float> narrow(70);
  EXPECT_TRUE(near(narrow.at(5), bratu_70, 2e-5));
  EXPECT_TRUE(near(narrow.at(5, SolveOptions{Krylov::cg, Preconditioner::amg}), bratu_70, 2e-5));
  // Near the fold, where the worst case of rounding would be no root at all.
  EXPECT_TRUE(near(narrow.at(6.8), Bratu<double>(70).at(6.8), 5e-3));
  for (const double factor : {1e-20, 1e20}) {
    EXPECT_TRUE(near(Bratu<double>(20).at(5, SolveOptions{}, factor), bratu_20, 1e-10));
    EXPECT_TRUE(near(Bratu<float>(20).at(5, spadix::Automatic{}, factor), bratu_20, 1e-5));
    const Residual f = [=](const Expr& u) { return square(u / factor) - 2; };
    EXPECT_NEAR(scalar_root(f, factor) / factor, std::sqrt(2), 1e-15);
  }
}

TEST(Newton, IsNotFooledByASteepStart) {
  EXPECT_NEAR(scalar_root([](const Expr& u) { return exp(u) - 2; }, 30), std::log(2), 1e-15);
  EXPECT_NEAR(scalar_root([](const Expr& u) { return u * u - 1; }, 1e10), 1, 1e-15);
  EXPECT_NEAR(scalar_root<float>([](const Expr& u) { return exp(u) - 2; }, 30), std::log(2), 2e-7);
  const Residual rosenbrock = [](const Expr& u) {
    const Expr x = slice_columns(u, 0, 1);
    return concat_columns(10 * (slice_columns(u, 1, 2) - x * x), 1 - x);
  };
  EXPECT_TRUE(near(root_of(rosenbrock, {100, 1}), {1, 1}, 1e-14));
  EXPECT_TRUE(near(root_of(rosenbrock, {-1.2, 1}), {1, 1}, 1e-14));
}

TEST(Newton, ShortensStepsThatOvershootOrLeaveTheDomain) {
  EXPECT_NEAR(scalar_root([](const Expr& u) { return tanh(u - 1); }, 5), 1, 1e-15);
  EXPECT_NEAR(scalar_root([](const Expr& u) { return log(u) + 3; }, 100), std::exp(-3), 1e-16);
  EXPECT_NEAR(scalar_root([](const Expr& u) { return sqrt(u) - 0.1; }, 9), 0.01, 1e-16);
  for (const double start : {-30.0, -100.0})
    EXPECT_NEAR(scalar_root([](const Expr& u) { return exp(u) - 2; }, start), std::log(2), 1e-15);
}

TEST(Newton, ResolvesEquationsAndUnknownsOfAnySize) {
  const Residual large = [](const Expr& u) { return 1e15 * (u - 3); };
  const Residual small = [](const Expr& u) { return 1e-15 * tanh(u - 1); };
  EXPECT_TRUE(near(root_of(pair_of(large, small), {0, 4}), {3, 1}, 1e-15));
  const Residual far = [](const Expr& u) { return u - 1e10; };
  for (const double size : {1.0, 1e-4, 1e-10}) {
    const Residual close = [=](const Expr& u) { return exp(u / size) - 2; };
    EXPECT_NEAR(root_of(pair_of(far, close), {0, 9 * size})[1] / size, std::log(2), 1e-10) << size;
  }
  const Residual coupled = [](const Expr& u) {
    const Expr x = 1e-18 * slice_columns(u, 0, 1);
    const Expr y = slice_columns(u, 1, 2);
    return concat_columns(x + y - 3, x - y * y + 3);
  };
  if (spadix::detail::has_direct_solver()) {
    EXPECT_NEAR(root_of(coupled, {0, 3})[1], 2, 1e-12);
  }
}

/// Two fields on one grid, of which the second is 1e-14 of the first, against the same in units
/// of 1.
template <class Scalar>
void expect_both_fields(const Linear& linear, double tolerance) {
  constexpr int n = 144;
  const auto L = matrix_of<Scalar>(systems::anisotropic(12, 1));
  const auto figures = [&](double large, double small) {
    const Residual fields = [&](const Expr& p) {
      const Residual f = [&](const Expr& u) {
        const Expr x = slice_columns(u, 0, n);
        const Expr y = slice_columns(u, n, n + n);
        return concat_columns(matmul(L, x) - large * p / 10,
                              matmul(L, y) + y * (y / small) - small * p);
      };
      const Expr u = spadix::find_root(f, Vector<Scalar>("start", 2 * n), {}, linear);
      return concat_columns(slice_columns(u, 0, n) / large, slice_columns(u, n, n + n) / small);
    };
    const auto one = view_of<Scalar>(std::vector<double>(n + n, 1));
    const Residual spread = [&](const Expr& p) { return fields(mean(p)); };
    const auto [value, tangent] = spadix::jvp(exec(), spread)(std::tuple(one), std::tuple(one));
    const Residual loss = [&](const Expr& p) { return mean(fields(p)); };
    const auto [slope] = spadix::grad(exec(), loss)(Scalar(1));
    return std::vector<std::vector<double>>{values_of(value), values_of(tangent), {slope}};
  };
  const auto expected = figures(1, 1);
  const auto found = figures(1e5, 1e-9);
  for (std::size_t k = 0; k < found.size(); ++k)
    EXPECT_TRUE(near(found[k], expected[k], tolerance)) << k;
}

TEST(Newton, GivesSmallUnknownsAndTheirDerivativesAsManyDigitsAsLargeOnes) {
  expect_both_fields<double>(SolveOptions{}, 1e-8);
  expect_both_fields<float>(SolveOptions{Krylov::cg, Preconditioner::jacobi}, 2e-4);
  expect_both_fields<float>(spadix::Automatic{}, 2e-4);
}

TEST(Newton, DescendsWhereTheJacobianIsNearlySingular) {
  // Brown's almost-linear function, from its standard start.
  const Residual f = [](const Expr& u) {
    Expr product = 1;
    for (int k = 0; k < 10; ++k) product = product * slice_columns(u, k, k + 1);
    return concat_columns(slice_columns(u + sum(u) - 11, 0, 9), product - 1);
  };
  const std::vector<double> root = root_of(f, std::vector<double>(10, 0.5));
  EXPECT_TRUE(near(evaluated(f(view_of<double>(root))), std::vector<double>(10), 1e-13));
}

TEST(Newton, DoesNotLeapUpAnExponential) {
  // The voltage and the current of a diode behind 1 kOhm at 5 V.
  const Residual circuit = [](const Expr& u) {
    const Expr v = slice_columns(u, 0, 1);
    const Expr i = slice_columns(u, 1, 2);
    return concat_columns((5 - v) / 1e3 - i, i - 1e-14 * (exp(v / 0.025) - 1));
  };
  const double v = root_of(circuit, {0, 0})[0];
  EXPECT_NEAR(v, 0.025 * std::log1p((5 - v) * 1e11), 1e-12);
  EXPECT_NEAR(root_of<float>(circuit, {0, 0})[0], v, 1e-6);
}

TEST(Newton, FindsRootsAtAndNearZero) {
  for (const double start : {0.0, 0.7}) {
    EXPECT_EQ(scalar_root([](const Expr& u) { return u + u * u; }, start), 0);
    EXPECT_NEAR(scalar_root([](const Expr& u) { return exp(u) - 1; }, start), 0, 3e-16);
    EXPECT_NEAR(scalar_root<float>([](const Expr& u) { return exp(u) - 1; }, start), 0, 2e-7);
    EXPECT_NEAR(scalar_root([](const Expr& u) { return cos(u + M_PI / 2); }, start), 0, 1e-15);
    EXPECT_NEAR(scalar_root([](const Expr& u) { return exp(u) - 1 - 1e-12; }, start), 1e-12, 1e-15);
    EXPECT_NEAR(scalar_root([](const Expr& u) { return sin(u) - 1e-30; }, start), 1e-30, 1e-44);
    EXPECT_NEAR(scalar_root<float>([](const Expr& u) { return exp(u / 1e6) - 1; }, start), 0, 0.2);
  }
  const auto L = matrix_of(systems::anisotropic(10, 1));
  const Residual f = [&](const Expr& u) { return matmul(L, u) + u * u * u; };
  const SolveOptions inexact{Krylov::cg, Preconditioner::jacobi};
  EXPECT_TRUE(near(root_of(f, systems::noise(100), {}, inexact), std::vector<double>(100), 0));
}

TEST(Newton, AcceptsAStartAtTheRootAndMovesFromOneBesideIt) {
  const auto L = matrix_of(systems::diffusion(2, 12));
  const Residual f = [&](const Expr& u) { return matmul(L, u) + exp(u) - 2; };
  const spadix::RootOptions options{0, 50, std::make_shared<spadix::RootReport>()};
  const std::vector<double> root = root_of(f, std::vector<double>(144));
  EXPECT_TRUE(near(root_of(f, root, options), root, 1e-14));
  EXPECT_EQ(options.report->iterations, 1);
  // A slow evolution changes the state by less than the tolerance in each step.
  EXPECT_NEAR(scalar_root([](const Expr& u) { return u - 1 + 1e-12 * u; }, 1), 1 - 1e-12, 1e-15);
  EXPECT_NEAR(scalar_root<float>([](const Expr& u) { return (u + 1000) - 1000 - 0.3; }, 0), 0.3,
              1e-4);
}

TEST(Newton, TakesTheDerivativeAtTheRootItself) {
  // The last step is small beside u, but not beside the distance over which the slope changes.
  const Residual root = [](const Expr& p) {
    return spadix::find_root([&](const Expr& u) { return exp(u - 1e9) - p; }, 1e9 + 3);
  };
  EXPECT_NEAR(std::get<0>(spadix::grad(exec(), root)(2.0)), 0.5, 1e-6);
}

TEST(Newton, AcceptsAKinkAtTheRoot) {
  for (const double start : {0.0, 2.0, 5.0})
    EXPECT_NEAR(scalar_root([](const Expr& u) { return u - 2 + 1e4 * relu(u - 2); }, start), 2,
                1e-14);
}

TEST(Newton, CrossesAStiffPenaltyForContact) {
  const auto L = matrix_of(systems::anisotropic(20, 1));
  const Residual f = [&](const Expr& u) { return matmul(L, u) + 0.007 - 1e4 * relu(-0.05 - u); };
  const std::vector<double> zeros(400);
  const std::vector<double> u = root_of(f, zeros);
  EXPECT_TRUE(near(evaluated(f(view_of<double>(u))), zeros, 1e-12));
  EXPECT_NEAR(*std::min_element(u.begin(), u.end()), -0.05, 1e-6);
}

template <class Scalar>
void expect_failures() {
  const auto fails = [](const Residual& f, const std::vector<double>& start, const char* text) {
    using testing::HasSubstr;
    EXPECT_THAT([&] { root_of<Scalar>(f, start); },
                testing::ThrowsMessage<spadix::Error>(
                    testing::AllOf(HasSubstr("spadix::find_root: "), HasSubstr(text),
                                   HasSubstr(" iterations, residual "))))
        << "from " << start[0];
  };
  const Residual squared = [](const Expr& u) { return u * u; };
  const Residual cubed = [](const Expr& u) { return u * u * u; };
  const Residual shifted = [](const Expr& u) { return u - 1; };
  for (const double start : {1.0, 0.0, 1e-10, 1e-160}) {
    fails(squared, {start}, "singular");
    fails(cubed, {start}, "singular");
    fails(pair_of(shifted, squared), {0, start}, "singular");
  }
  fails([](const Expr& u) { return square(u - 1); }, {2}, "singular");
  fails([](const Expr& u) { return u * u - 2 * u + 1; }, {2}, "singular");
  fails([](const Expr& u) { return u * u * u - 3 * u * u + 3 * u - 1; }, {1.7}, "singular");
  fails([](const Expr& u) { return square(u + 3) - 8 * u - 8; }, systems::noise(300), "singular");
  fails([](const Expr& u) { return 1 - cos(u); }, {2}, "singular");
  fails([](const Expr& u) { return u * u - 1; }, {0}, "singular");
  fails([](const Expr& u) { return 0 * stop_gradient(u) + 1; }, {0}, "singular");

  const Residual decays = [](const Expr& u) { return exp(-u); };
  fails(decays, {0}, "no convergence");
  fails(decays, {800}, "singular");
  fails(pair_of([](const Expr& u) { return u - 1e12; }, decays), {0, 0}, "");
  fails([](const Expr& u) { return 1 - tanh(u); }, {0}, "singular");
  fails([](const Expr& u) { return 1 / u; }, {1}, "no convergence");
  fails([](const Expr& u) { return u * u + 1; }, {0.7}, "no convergence");
  fails([](const Expr& u) { return abs(u - 1) + 1e-4; }, {3}, "Start nearer");
  fails([](const Expr& u) { return u + where(u > 0, 0.5, -0.5); }, {3}, "no convergence");

  fails(shifted, {not_a_number}, "the start holds NaN");
  fails([](const Expr& u) { return log(u); }, {-1}, "the residual at the start holds NaN");
  fails([](const Expr& u) { return sqrt(u) - 1; }, {0}, "the Jacobian holds NaN or infinity");
  EXPECT_ERROR(root_of<Scalar>([](const Expr& u) { return exp(u) - 2; }, {30}, {0, 3}),
               "(3 iterations");
  EXPECT_ERROR(Bratu<Scalar>(12).at(7.5), "no convergence");

  const auto N = matrix_of<Scalar>(
      systems::diffusion(2, 8, systems::Coefficient::smooth, systems::Boundary::neumann));
  const auto state = view_of<Scalar>(systems::noise(64));
  const std::vector<double> zeros(64);
  fails([&](const Expr& u) { return matmul(N, u); }, zeros, "singular");
  fails([&](const Expr& u) { return matmul(N, u) - 1; }, zeros, "singular");
  const Residual balanced = [&](const Expr& u) { return matmul(N, u + 0.1 * u * u * u - state); };
  fails(balanced, zeros, "singular");
  EXPECT_ERROR(root_of<Scalar>(balanced, zeros, {}, SolveOptions{}), "singular");
  // Its null vector has no part along the constants.
  fails([&](const Expr& u) { return sum(u) - 1 + 0 * u; }, {0, 0}, "singular");
}

TEST(Newton, ThrowsWithoutARegularRoot) { expect_failures<double>(); }
TEST(Newton, ThrowsWithoutARegularRootInFloat) { expect_failures<float>(); }

}  // namespace
}  // namespace test
