// One set-up for each matrix in a call, and those that the caller keeps.
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/system_matrices.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::Automatic;
using spadix::Krylov;
using spadix::Preconditioner;
using spadix::SolveOptions;
using spadix::SolveReport;
using Loss = std::function<Expr(const Expr&, const Expr&)>;

struct SetUps : testing::Test {
  SetUps() { options.report = report; }

  /// Of a call for the value and the gradients, which must agree with finite differences.
  std::int64_t count_for(const Loss& f) const {
    const auto check = spadix::check_gradients(exec(), f)(A, b);
    EXPECT_TRUE(check.passed) << check.report;
    spadix::value_and_grad(exec(), f)(A, b);
    return report->setups;
  }

  systems::System system = systems::convection(3, 1);
  Csr<double> A = matrix_of(system);
  Vector<double> b = view_of<double>(systems::noise(9));
  std::shared_ptr<SolveReport> report = std::make_shared<SolveReport>();
  SolveOptions options{Krylov::gmres, Preconditioner::ilu, 1e-13};
};

TEST_F(SetUps, OneServesATimeLoopItsTransposeAndEveryDerivative) {
  const Loss f = [&](const Expr& a, Expr u) {
    for (int step = 0; step < 3; ++step) u = sin(solve(a, 4 * u, options));
    return sum(square(solve(transpose(a), u, options)));
  };
  EXPECT_EQ(count_for(f), 1);
  EXPECT_EQ(report->method, "gmres+ilu");
  EXPECT_GT(report->iterations, 0);
  EXPECT_LE(report->iterations, 9);
  EXPECT_LE(report->residual, 1e-13);
  spadix::jvp(exec(), f)(std::tuple(A, b), std::tuple(A, b));
  EXPECT_EQ(report->setups, 1);
  spadix::hvp(exec(), f)(std::tuple(A, b), std::tuple(A, b));
  EXPECT_EQ(report->setups, 1);
}

TEST_F(SetUps, MatricesThatAreComputedAlikeAreOne) {
  Sample repeats = sample_from(A);
  repeats.form = Form::coo;
  repeats.add(0, 0, 1);
  const auto unsorted = make<Coo<double>>(repeats);
  const auto dense = make<Dense<double>>(repeats.dense());
  const auto loop = [&](const std::function<Expr(const Expr&, int)>& matrix) {
    return count_for([&](const Expr& a, Expr u) {
      for (int step = 0; step < 3; ++step) u = solve(matrix(a, step), u, options);
      return norm(u);
    });
  };
  EXPECT_EQ(loop([&](const Expr&, int) { return Expr(unsorted); }), 1);
  EXPECT_EQ(loop([&](const Expr&, int) { return Expr(dense); }), 1);
  EXPECT_EQ(loop([&](const Expr& a, int) { return unsorted + 0.1 * transpose(a); }), 1);
  EXPECT_EQ(loop([&](const Expr& a, int step) { return unsorted + 0.1 * (step % 2 + 2) * a; }), 2);
  EXPECT_EQ(loop([&](const Expr& a, int step) { return step == 0 ? a + A : a * A * A; }), 2);
  const auto other = A.with_values(view_of<double>(systems::convection(3, 2).values));
  EXPECT_EQ(loop([&](const Expr&, int step) { return step == 1 ? other : A; }), 2);
}

TEST_F(SetUps, OtherLimitsShareOneButOtherMethodsDoNot) {
  SolveOptions loose = options;
  loose.max_iterations = 1;
  EXPECT_ERROR(evaluated(solve(A, solve(A, b, options), loose)), "no convergence");
  EXPECT_EQ(report->setups, 1);
  evaluated(solve(A, solve(A, b, options), Automatic{0, report}));
  EXPECT_EQ(report->setups, 2);
}

TEST_F(SetUps, NoneOutlivesItsCall) {
  const Expr x = solve(A, b, Automatic{0, report});
  const auto f = spadix::value_and_grad(exec(), [&](const Expr& s) { return s * sum(x); });
  const double before = std::get<0>(f(1.0));
  set_values(A, evaluated(2 * Expr(A.values())));
  EXPECT_NEAR(std::get<0>(f(1.0)), before / 2, 1e-9);
  EXPECT_EQ(report->setups, 1);
}

TEST_F(SetUps, APullbackKeepsItsOwn) {
  const auto f = [&](const Expr& a, const Expr& u) { return solve(a, u, options); };
  const auto [dA, db] =
      spadix::grad(exec(), [&](const Expr& a, const Expr& u) { return dot(f(a, u), b); })(A, b);
  const auto pullback = std::get<1>(spadix::vjp(exec(), f)(A, b));
  EXPECT_EQ(report->setups, 1);
  fill(A, not_a_number);
  for (int again = 0; again < 2; ++again) {
    const auto [later_dA, later_db] = pullback(b);
    EXPECT_EQ(report->setups, 0);
    EXPECT_TRUE(near(values_of(later_dA), values_of(dA), 1e-11));
    EXPECT_TRUE(near(values_of(later_db), values_of(db), 1e-11));
  }
}

TEST_F(SetUps, ACheckpointKeepsThoseOfAFewMatricesAndForgetsTheRest) {
  const auto in_blocks = [&](const Loss& step, int steps) -> Loss {
    return [=](const Expr& a, Expr u) {
      const auto block = spadix::checkpoint([&](const Expr& v) { return step(a, v); });
      for (int k = 0; k < steps; ++k) u = block(u);
      return sum(square(u));
    };
  };
  const Loss linear = [&](const Expr& a, const Expr& u) { return solve(a / 4, sin(u), options); };
  const Loss nonlinear = [&](const Expr& a, const Expr& u) {
    return solve(a * (0.3 + square(sin(u)) / 9), sin(u), options);
  };
  EXPECT_EQ(count_for(in_blocks(linear, 6)), 1);
  EXPECT_EQ(count_for(in_blocks(nonlinear, 6)), 2 * 6 - 4);
  std::get<1>(spadix::vjp(exec(), in_blocks(nonlinear, 6))(A, b))(1.0);
  EXPECT_EQ(report->setups, 6 - 4);

  // Each further step costs a state, and not a matrix with its factors.
  A = matrix_of(systems::convection(8, 1));
  b = view_of<double>(systems::noise(64));
  options.tolerance = 1e-3;
  const auto peak = [&](int steps) {
    const Recorder recorder;
    spadix::grad(exec(), in_blocks(nonlinear, steps))(A, b);
    return recorder.peak_bytes;
  };
  peak(1);
  EXPECT_LT(peak(14) - peak(6), 8 * A.nnz() * 8);
}

TEST_F(SetUps, AGuessSavesIterationsAndHasNoDerivative) {
  const auto x = view_of<double>(evaluated(solve(A, b, options)));
  options.tolerance = 1e-10;
  const auto f = [&](const Expr& u, const Expr& guess) { return solve(A, u, options, guess); };
  EXPECT_TRUE(near(evaluated(f(b, x)), values_of(x), 1e-12));
  EXPECT_EQ(report->iterations, 0);
  const auto [db, dguess] = spadix::grad(
      exec(), [&](const Expr& u, const Expr& guess) { return sum(f(u, guess)); })(b, x);
  EXPECT_LT(system.residual(std::vector<double>(9, 1), values_of(db), true), 1e-10);
  EXPECT_THAT(values_of(dguess), testing::Each(0));
  EXPECT_TRUE(near(evaluated(solve(A, b, Automatic{}, 100 * Expr(b))), values_of(x), 1e-8));
}

TEST_F(SetUps, FactorizeCopiesTheValuesAndServesEveryDerivative) {
  const std::vector<double> x = evaluated(solve(A, b, options));
  const std::vector kept{spadix::factorize(exec(), A, options),
                         spadix::factorize(exec(), A, Automatic{1e-13, report}),
                         spadix::factorize(exec(), transpose(spadix::transpose(A) * 2) / 2)};
  EXPECT_EQ(report->setups, 1);
  fill(A, not_a_number);
  for (const spadix::Factorization& K : kept) {
    EXPECT_TRUE(near(evaluated(solve(K, b)), x, 1e-9));
    EXPECT_TRUE(near(evaluated(solve(K, b, b)), x, 1e-9));
    const Vector<double> y("y", 9);
    spadix::solve(exec(), K, b, y);
    EXPECT_TRUE(near(values_of(y), x, 1e-9));
    const auto check = spadix::check_gradients(
        exec(), [&](const Expr& u) { return sum(sin(solve(K, square(u)))); })(b);
    EXPECT_TRUE(check.passed) << check.report;
    EXPECT_EQ(report->setups, 0);
  }
}

TEST_F(SetUps, UpdateChangesLaterCallsButNoPullback) {
  const systems::System s = systems::diffusion(2, 30);
  const auto ones = view_of<double>(std::vector<double>(s.rows, 1));
  const systems::System other = systems::diffusion(2, 30, systems::Coefficient::constant);
  options = {Krylov::cg, Preconditioner::amg};
  const auto kernels_of = [](const std::function<void()>& body) {
    const Recorder recorder;
    body();
    return recorder.kernels;
  };
  EXPECT_THAT(kernels_of([&] { spadix::factorize(exec(), matrix_of(s), options); }),
              testing::Contains("spadix::amg::roots"));
  for (auto K : {spadix::factorize(exec(), matrix_of(s), options),
                 spadix::factorize(exec(), matrix_of(s))}) {
    const Expr x = solve(K, ones);
    const auto pullback =
        std::get<1>(spadix::vjp(exec(), [&](const Expr& u) { return solve(K, u); })(ones));
    EXPECT_THAT(kernels_of([&] { K.update(matrix_of(other)); }),  // an equal pattern elsewhere
                testing::Not(testing::Contains("spadix::amg::roots")));
    EXPECT_LT(other.residual(values_of(ones), evaluated(x)), 1e-9);
    EXPECT_LT(s.residual(values_of(ones), values_of(std::get<0>(pullback(ones)))), 1e-9);
  }
}

TEST_F(SetUps, AnUpdateBetweenTheSolvesOfOneCallIsRefused) {
  auto K = spadix::factorize(exec(), A);
  const auto other = spadix::factorize(exec(), A);
  const auto step = spadix::checkpoint([&](const Expr& u) { return solve(K, u); });
  const auto loop = [&](const Expr& u) {
    const Expr first = step(u);
    K.update(2 * Expr(A));
    return sum(step(first));
  };
  const char* message = "a Factorization was updated between two solves of one call";
  EXPECT_ERROR(evaluated(loop(b)), message);
  EXPECT_ERROR(spadix::grad(exec(), loop)(b), message);
  EXPECT_ERROR(spadix::vjp(exec(), loop)(b), message);
  EXPECT_TRUE(
      near(evaluated(2 * solve(K, solve(other, b))), evaluated(solve(A, solve(A, b))), 1e-9));
}

TEST_F(SetUps, AFailureLeavesAFactorizationUsable) {
  auto K = spadix::factorize(exec(), A);
  const std::vector<double> x = evaluated(solve(K, b));
  EXPECT_ERROR(K.update(matrix_of(systems::convection(4, 1))), "A has 16 rows and 64 entries");
  system.columns[2] = 4;
  EXPECT_ERROR(K.update(matrix_of(system)), "at other positions");
  EXPECT_ERROR(K.update(matrix_of<float>(system)), "A holds float, but held double");
  EXPECT_ERROR(K.update(A.with_values(view_of<double>(std::vector<double>(A.nnz(), infinity)))),
               "Factorization::update: the matrix holds NaN");
  EXPECT_ERROR(evaluated(solve(K, Expr(b) * not_a_number)), "the right-hand side holds NaN");
  EXPECT_ERROR(solve(K, view_of<double>({1, 2})), "A is 9 x 9 and b is a vector of 2");
  EXPECT_ERROR(solve(K, Vector<float>("b", 9)), "holds float");
  EXPECT_EQ(evaluated(solve(K, b)), x);

  const auto singular = spadix::factorize(exec(), make<Csr<double>>(Mat{{1, 2}, {2, 4}}));
  EXPECT_THROW(evaluated(solve(singular, view_of<double>({1, 0}))), spadix::Error);
  const std::vector<double> y = evaluated(solve(singular, view_of<double>({1, 2})));
  EXPECT_NEAR(y[0] + 2 * y[1], 1, 1e-9);

  EXPECT_ERROR(spadix::factorize(exec(), b), "must be a square matrix");
  EXPECT_ERROR(solve(spadix::Factorization(), b), "default-constructed");
  EXPECT_ERROR(spadix::Factorization().update(A), "default-constructed");
  const auto lost = [&](const Expr& a) { return sum(solve(spadix::factorize(exec(), a), b)); };
  EXPECT_ERROR(spadix::grad(exec(), lost)(A), "whose derivative would be lost");
}

// An application's functions that spadix has since come to have too.
int factorize(const Exec& /*exec*/, const Expr& /*a*/) { return 1; }
template <class Instance>
int factorize(const Instance& /*exec*/, const Expr& /*a*/, const SolveOptions& /*options*/) {
  return 3;
}
int factorize(const Expr& /*left*/, const Expr& /*right*/) { return 4; }
int solve(const Expr& /*a*/, const Expr& /*b*/, const SolveOptions& /*options*/,
          const Expr& /*x*/) {
  return 2;
}

TEST_F(SetUps, AnApplicationsOwnFunctionsStillWin) {
  EXPECT_EQ(factorize(Exec(), A), 1);
  EXPECT_EQ(solve(A, b, options, b), 2);
  EXPECT_EQ(factorize(Exec(), A, options), 3);
  EXPECT_EQ(factorize(A, b), 4);
}

}  // namespace
}  // namespace test
