// solve(A, b) finds an answer where there is one, and says why where there is none.
#include <cmath>
#include <spadix/ops/solvers/automatic.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/system_matrices.hpp"

namespace test {
namespace {

using spadix::Automatic;
using spadix::SolveReport;
using systems::Boundary;
using systems::Coefficient;
using systems::Entry;
using Equations = systems::System;
using Numbers = std::vector<double>;

#define NEEDS_DIRECT() \
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no direct solver"

struct Solved {
  Numbers x;
  SolveReport report;
};

template <class Scalar = double>
Solved solved(const Equations& s, const Numbers& b, bool transposed = false) {
  const Automatic options{0, std::make_shared<SolveReport>()};
  const Expr A = matrix_of<Scalar>(s);
  const auto x = spadix::evaluate<Vector<Scalar>>(
      exec(), solve(transposed ? transpose(A) : A, view_of<Scalar>(b), options));
  return {values_of(x), *options.report};
}

/// Solves for a known x, with the matrix and its transpose. Returns the first method.
std::string expect_recovers(const Equations& s, double tolerance = 1e-6) {
  const Numbers x = systems::noise(s.rows);
  std::string method;
  for (const bool transposed : {true, false}) {
    const Solved result = solved(s, s.times(x, transposed), transposed);
    EXPECT_TRUE(near(result.x, x, tolerance)) << result.report.method;
    method = result.report.method;
  }
  return method;
}

template <class Change>
Equations changed(const Equations& s, const Change& change) {
  std::vector<Entry> entries;
  for (int i = 0; i < s.rows; ++i) {
    for (auto p = s.offsets[i]; p < s.offsets[i + 1]; ++p)
      change(entries.emplace_back(Entry{i, s.columns[p], s.values[p]}));
  }
  return systems::from_entries(s.rows, entries);
}

Equations chain(int n, double at_ends = 2) {
  std::vector<Entry> entries;
  for (int i = 0; i < n; ++i) {
    entries.push_back({i, i, i == 0 || i == n - 1 ? at_ends : 2});
    if (i > 0) entries.insert(entries.end(), {{i, i - 1, -1}, {i - 1, i, -1}});
  }
  return systems::from_entries(n, entries);
}

double largest_of(const Numbers& v) {
  double largest = 0;
  for (const double x : v) largest = std::max(largest, std::abs(x));
  return largest;
}

TEST(AutomaticSolve, SolvesSmallSystemsThatDefeatAnIncompleteFactorization) {
  const auto run = [](const Mat& a, const Numbers& b) {
    return evaluated(spadix::solve(make<Csr<double>>(a), view_of<double>(b)));
  };
  EXPECT_TRUE(near(run({{2, 0, 1}, {0, 4, 1}, {1, 1, 0}}, {5, 11, 3}), {1, 2, 3}, 1e-12));
  EXPECT_TRUE(
      near(run({{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}}, {7, -2, -3, 8}),
           {1, 2, 3, 4}, 1e-12));
  EXPECT_TRUE(near(run({{0, 1, 0}, {0, 0, 1}, {1, 0, 0}}, {2, 3, 1}), {1, 2, 3}, 1e-12));
  EXPECT_TRUE(near(run({{-2, 1}, {1, -2}}, {0, -3}), {1, 2}, 1e-12));
}

TEST(AutomaticSolve, TakesNoRowsNoColumnsAndZeros) {
  EXPECT_THAT(solved({}, {}).x, testing::IsEmpty());
  EXPECT_THAT(evaluated(spadix::solve(matrix_of(chain(3)), Dense<double>("b", 3, 0))),
              testing::IsEmpty());
  EXPECT_EQ(solved(chain(3, 1), {0, 0, 0}).x, Numbers(3));
  EXPECT_EQ(solved(systems::from_entries(2, {}), {0, 0}).x, Numbers(2));
  EXPECT_THROW(solved(systems::from_entries(2, {}), {0, 1}), spadix::Error);
}

TEST(AutomaticSolve, RefinesFloatInDouble) {
  EXPECT_NEAR(solved<float>(chain(1000), Numbers(1000, 1)).x[499] / 125'250, 1, 1e-6);
  EXPECT_ERROR(solved<float>(systems::from_entries(1, {{0, 0, 1e-30}}), {1e30}), "overflows float");
}

TEST(AutomaticSolve, NamesBadInput) {
  const Equations s = chain(3);
  EXPECT_ERROR(solved(s, {1, not_a_number, 1}), "the right-hand side holds NaN");
  EXPECT_ERROR(solved(changed(s, [](Entry& e) { e.value *= infinity; }), {1, 1, 1}),
               "the matrix holds NaN");
  const Expr b = view_of<double>({1, 2, 3});
  EXPECT_ERROR(solve(matrix_of(s), b, Automatic{-1}), "tolerance is -1");
  EXPECT_ERROR(solve(matrix_of(s), b, Automatic{}, as_column(b)), "the guess is 3 x 1");
}

TEST(AutomaticSolve, GivesOneSolutionOfASingularSystemOrSaysThatThereIsNone) {
  NEEDS_DIRECT();
  const Numbers x = solved(chain(3, 1), {1, 0, -1}).x;
  EXPECT_TRUE(near({x[0] - x[1], 0, x[2] - x[1]}, {1, 0, -1}, 1e-10));

  const Equations neumann = systems::diffusion(2, 12, Coefficient::smooth, Boundary::neumann);
  // Scaled, its null vector is not constant, and its rows do not sum to zero.
  const Equations scaled =
      changed(neumann, [](Entry& e) { e.value *= (1 + e.row % 3) * (1 + e.column % 5); });
  const Equations gap = changed(chain(9), [](Entry& e) { e.value *= e.row != 4 && e.column != 4; });
  for (const Equations& s : {chain(9, 1), neumann, scaled, gap}) {
    const Numbers b = s.times(systems::noise(s.rows));
    EXPECT_LT(s.residual(b, solved(s, b).x), 1e-10);
    EXPECT_LT(s.residual(b, solved<float>(s, b).x), 1e-4);
    const Numbers ones(s.rows, 1);
    EXPECT_ERROR(solved(s, ones), "Fix enough unknowns");
    EXPECT_ERROR(solved<float>(s, ones), "the matrix is singular");
  }
}

TEST(AutomaticSolve, SaysOnlyWhatItKnowsOfAnUnsymmetricSingularSystem) {
  const Equations walk = changed(chain(9, 1), [](Entry& e) { e.value *= 1 + e.row % 3; });
  EXPECT_ERROR(solved(walk, Numbers(9, 1), true), "no solution: its columns sum to zero");
  NEEDS_DIRECT();
  const Numbers b = walk.times(systems::noise(9));  // whose sum is not zero
  EXPECT_LT(walk.residual(b, solved(walk, b).x), 1e-10);
  // It has the solution (0, 1, 1), so the message must not deny that there is one.
  EXPECT_ERROR(solved(systems::from_entries(3, {{0, 1, 1}, {1, 2, 1}}), {1, 1, 0}),
               "no solution was found");
}

TEST(AutomaticSolve, DirectReportsItsFactorizationAndDoesNotFallBack) {
  const spadix::Direct direct{std::make_shared<SolveReport>()};
  const auto method = [&](const Equations& s) {
    const Numbers x = systems::noise(s.rows);
    EXPECT_TRUE(near(evaluated(spadix::solve(matrix_of(s), view_of<double>(s.times(x)), direct)), x,
                     1e-10));
    EXPECT_EQ(direct.report->setups, 1);
    EXPECT_EQ(direct.report->iterations, 0);
    EXPECT_LT(direct.report->residual, 1e-13);
    EXPECT_GT(direct.report->seconds, 0);
    return direct.report->method;
  };
  if (!spadix::detail::has_direct_solver()) {
    EXPECT_ERROR(method(chain(3)), "Direct needs MUMPS");
    return;
  }
  EXPECT_EQ(method(systems::diffusion(2, 6)), "cholesky");
  EXPECT_EQ(method(systems::stokes(4)), "ldlt");
  EXPECT_EQ(method(systems::convection(6, 100)), "lu");
  EXPECT_ERROR(evaluated(spadix::solve(make<Csr<double>>(Mat{{1, 2}, {2, 4}}),
                                       view_of<double>({1, 0}), direct)),
               "singular");
}

using AutomaticSolveOnData = WithData;

TEST_F(AutomaticSolveOnData, IsBackwardStableOnEveryRealSystem) {
  NEEDS_DIRECT();
  for (const char* name :
       {"494_bus", "bcsstk03", "tumorAntiAngiogenesis_2", "hangGlider_2", "reorientation_1",
        "cage5", "gre__115", "bfwa62", "olm500", "watt_2", "Pd", "west0067", "impcol_a", "bp_1200",
        "rajat19", "west0479", "west0497", "adder_dcop_05", "nnc1374"}) {
    const auto matrix = spadix::read_matrix_market<Csr<double>>(
        exec(), data_path(std::string("systems/") + name + ".mtx.gz"));
    const Expr ones = view_of<double>(Numbers(matrix.rows(), 1));
    for (const Expr& A : {Expr(matrix), spadix::transpose(matrix)}) {
      const Expr b = matmul(A, ones);
      const Numbers x = evaluated(solve(A, b));
      EXPECT_LT(largest_of(evaluated(matmul(A, view_of<double>(x)) - b)),
                1e-12 * largest_of(evaluated(matmul(abs(A), ones))) * largest_of(x))
          << name;
    }
  }
}

constexpr int side = 120;

bool is_on_edge(int k) {
  return k < side || k >= side * (side - 1) || k % side == 0 || k % side == side - 1;
}

TEST(AutomaticSolveLarge, TakesMultigridForDiffusionInItsUsualDisguises) {
  if (uses_teams()) GTEST_SKIP() << "the schedule does not change the choice";
  const Equations s = systems::diffusion(2, side);
  EXPECT_EQ(expect_recovers(s), "cg+amg");
  EXPECT_EQ(expect_recovers(changed(s, [](Entry& e) { e.value *= -1; })), "cg+amg");
  EXPECT_EQ(expect_recovers(changed(s, [](Entry& e) { e.value *= 1 + 1e-15 * (e.row % 3); })),
            "cg+amg");
  EXPECT_EQ(expect_recovers(changed(s,
                                    [](Entry& e) {
                                      if (e.row == e.column && is_on_edge(e.row)) e.value = 1e30;
                                    })),
            "cg+amg");
  EXPECT_EQ(expect_recovers(changed(s, [](Entry& e) { e.value *= e.row == e.column ? 2 : 1; })),
            "cg+jacobi");
  expect_recovers(changed(s, [](Entry& e) {
    if (is_on_edge(e.row)) e.value = e.row == e.column ? 1 : 0;
  }));

  const Equations neumann = systems::diffusion(2, side, Coefficient::smooth, Boundary::neumann);
  const Numbers b = neumann.times(systems::noise(neumann.rows));
  EXPECT_LT(neumann.residual(b, solved(neumann, b).x), 1e-9);
}

TEST(AutomaticSolveLarge, FallsBackOnceForAllTheSolvesOfACall) {
  NEEDS_DIRECT();
  // It looks like diffusion, but is indefinite.
  const Equations s = systems::helmholtz(side, 60);
  const Automatic options{0, std::make_shared<SolveReport>()};
  const Numbers ones(s.rows, 1);
  const auto [db] = spadix::grad(exec(), [&](const Expr& b) {
    return sum(square(solve(matrix_of(s), b, options))) / 2;
  })(view_of<double>(s.times(s.times(ones))));
  EXPECT_TRUE(near(values_of(db), ones, 1e-5));
  EXPECT_EQ(options.report->method, "ldlt after cg+amg");
  EXPECT_EQ(options.report->setups, 2);
}

TEST(AutomaticSolveLarge, GivesUpEarlyOnAMethodThatStalls) {
  NEEDS_DIRECT();
  using namespace spadix::detail;
  const Context ctx = make_context(exec());
  const Operand a = describe(matrix_of(systems::diffusion(2, side)));
  const auto stops_at = [&](double rate) {
    Strategy strategy(a, profile_of(ctx, a), ScalarType::float64, 1);
    EXPECT_EQ(strategy.next(ctx).value().options.preconditioner, spadix::Preconditioner::amg);
    const auto gives_up = strategy.patience(ctx, 1e-10);
    for (int k = 1; k < 10'000 && std::pow(rate, k) > 1e-10; ++k) {
      if (gives_up(k, std::pow(rate, k))) return k;
    }
    return 0;
  };
  EXPECT_EQ(stops_at(0.7), 0);
  EXPECT_THAT(stops_at(0.99), testing::AllOf(testing::Gt(10), testing::Lt(100)));
  EXPECT_THAT(stops_at(1.01), testing::AllOf(testing::Gt(10), testing::Lt(100)));
}

TEST(AutomaticSolveLarge, SolvesStokesHelmholtzAndConvection) {
  if (uses_teams()) GTEST_SKIP() << "the schedule does not change the choice";
  NEEDS_DIRECT();
  for (const Equations& s :
       {systems::stokes(256), systems::helmholtz(256), systems::convection(256, 100)}) {
    const Numbers b = s.times(systems::noise(s.rows));
    const Solved result = solved(s, b);
    EXPECT_LT(s.residual(b, result.x), 1e-10);
    EXPECT_EQ(result.report.setups, 1) << result.report.method;
  }
}

}  // namespace
}  // namespace test
