// The raw factorization. Refinement and verdicts are tested with `solve`.
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/io/matrix_market.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/direct_plan.hpp>
#include <spadix/ops/solvers/dissection.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <thread>

#include "io/memory_cap.hpp"
#include "support/containers.hpp"
#include "support/systems.hpp"
#include "support/tools.hpp"

namespace test::direct {
namespace {

using spadix::detail::describe;
using spadix::detail::DirectFactor;
using spadix::detail::has_direct_solver;
using spadix::detail::SolveFailure;
using systems::System;
using Numbers = std::vector<double>;

#define EXPECT_FAILURE(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<SolveFailure>(testing::HasSubstr(text)))

spadix::detail::Context context() { return spadix::detail::make_context(exec()); }

template <class Scalar = double>
Csr<Scalar> matrix_of(const System& a) {
  return {exec(),
          a.rows,
          a.rows,
          view_of<std::int64_t>(a.offsets),
          view_of<int>(a.columns),
          view_of<Scalar>(a.values)};
}

template <class Scalar>
DirectFactor factor(const Csr<Scalar>& a, bool is_symmetric) {
  return {context(), describe(a), is_symmetric};
}

Numbers solution(const DirectFactor& factors, const Numbers& b, bool transposed = false) {
  const auto x = view_of<double>(b);
  const auto column = describe(x).values.transposed();
  factors.solve(context(), transposed, column, column);
  return values_of(x);
}

double largest(const Numbers& v) {
  double most = 0;
  for (const double item : v) {
    if (std::isnan(item)) return infinity;
    most = std::max(most, std::abs(item));
  }
  return most;
}

Numbers residual(const System& a, Numbers b, const Numbers& x, bool transposed) {
  const Numbers product = a.times(x, transposed);
  for (std::size_t i = 0; i < b.size(); ++i) b[i] -= product[i];
  return b;
}

/// |b - A x| / (|A| |x| + |b|) in the maximum norm, after one step of refinement.
void expect_stable(const System& a, const DirectFactor& factors, double bound = 1e-14) {
  System magnitudes = a;
  for (double& value : magnitudes.values) value = std::abs(value);
  for (const bool transposed : {false, true}) {
    const Numbers b = a.times(systems::noise(a.rows), transposed);
    Numbers x = solution(factors, b, transposed);
    const Numbers step = solution(factors, residual(a, b, x, transposed), transposed);
    for (int i = 0; i < a.rows; ++i) x[i] += step[i];
    const double norm = largest(magnitudes.times(Numbers(a.rows, 1), transposed));
    EXPECT_LT(largest(residual(a, b, x, transposed)) / (norm * largest(x) + largest(b)), bound)
        << "transposed: " << transposed;
  }
}

void expect_method(const System& a, bool is_symmetric, const char* method) {
  const DirectFactor factors = factor(matrix_of(a), is_symmetric);
  EXPECT_STREQ(factors.method(), method);
  expect_stable(a, factors);
}

std::ptrdiff_t plans_in(const Recorder& recorder) {
  return std::count(recorder.regions.begin(), recorder.regions.end(), "spadix::direct::plan");
}

/// The diagonal is stored and zero, and each row's one large entry is far from it.
System with_hidden_pivots(int order, bool is_symmetric) {
  std::vector<systems::Entry> entries;
  for (int i = 0; i < order; ++i) {
    const int next = (i + 1) % order;
    entries.insert(entries.end(), {{i, i, 0}, {i, next, 1e-9}, {next, i, 1e-9}});
    entries.push_back({i, (i + order / (is_symmetric ? 2 : 3)) % order, 1});
  }
  return systems::from_entries(order, entries);
}

class Factors : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  }
};
using FactorsLarge = Factors;
using FactorsOnData = WithData;

TEST(NoFactors, NameTheMissingLibrary) {
  if (has_direct_solver()) GTEST_SKIP() << "this build has MUMPS";
  EXPECT_FAILURE(factor(matrix_of(systems::helmholtz(3)), true), "needs MUMPS");
}

TEST_F(Factors, SolveASaddlePointWithAKnownAnswer) {
  const System a =
      systems::from_entries(3, {{0, 0, 2}, {0, 2, 1}, {1, 1, 4}, {1, 2, 1}, {2, 0, 1}, {2, 1, 1}});
  for (const bool is_symmetric : {false, true}) {
    EXPECT_THAT(solution(factor(matrix_of(a), is_symmetric), {5, 11, 3}),
                testing::Pointwise(testing::DoubleNear(1e-14), Numbers{1, 2, 3}));
  }
}

TEST_F(Factors, CountNegativeEigenvalues) {
  EXPECT_EQ(factor(matrix_of(systems::diffusion(2, 5)), true).negative_pivots(), 0);
  EXPECT_EQ(factor(matrix_of(systems::stokes(6)), true).negative_pivots(), 35);  // the pressures
  EXPECT_ERROR(factor(matrix_of(systems::stokes(6)), false).negative_pivots(), "real symmetric");
}

TEST_F(Factors, NameTheirMethod) {
  expect_method(systems::diffusion(3, 6, systems::Coefficient::inclusions), true, "cholesky");
  expect_method(systems::elasticity(12, 5).stiffness, true, "cholesky");
  expect_method(systems::helmholtz(20), true, "ldlt");
  expect_method(systems::stokes(12), true, "ldlt");
  expect_method(systems::stokes(12), false, "lu");
  expect_method(systems::convection(20, 100), false, "lu");
  expect_method(systems::from_entries(1, {{0, 0, 3}}), true, "cholesky");
  expect_method(systems::from_entries(1, {{0, 0, -3}}), true, "ldlt");
  expect_method(systems::from_entries(2, {{0, 1, 1}, {1, 0, 1}}), true, "ldlt");
}

TEST_F(Factors, PivotIfAPositiveDiagonalMisleads) {
  // Without pivoting, the first would lose every digit, and the second would meet a zero.
  const System tiny =
      systems::from_entries(2, {{0, 0, 1e-18}, {0, 1, 1}, {1, 0, 1}, {1, 1, 1e-18}});
  EXPECT_THAT(solution(factor(matrix_of(tiny), true), {2, 3}),
              testing::Pointwise(testing::DoubleNear(1e-14), Numbers{3, 2}));
  std::vector<systems::Entry> ones{{0, 0, 1}};
  for (int i = 1; i < 300; ++i) ones.insert(ones.end(), {{i, i, 1}, {i, i - 1, 1}, {i - 1, i, 1}});
  expect_method(systems::from_entries(300, ones), true, "ldlt");
}

TEST_F(Factors, TakeCoordinatesInRowOrder) {
  const Coo<double> a(exec(), 2, 2, view_of<int>(std::vector{0, 1, 1}),
                      view_of<int>(std::vector{0, 0, 1}), view_of<double>(Numbers{2, 1, 4}));
  const DirectFactor factors(context(), spadix::detail::in_row_order(context(), describe(a)),
                             false);
  EXPECT_THAT(solution(factors, {2, 9}),
              testing::Pointwise(testing::DoubleNear(1e-14), Numbers{1, 2}));
}

TEST_F(Factors, TakeAnEmptyMatrix) {
  EXPECT_THAT(solution(factor(matrix_of(System{}), false), {}), testing::IsEmpty());
}

TEST_F(Factors, TakeAnyScale) {
  for (const double scale : {1e-290, 1e290}) {
    const auto scaled = [&](System a) {
      for (double& value : a.values) value *= scale;
      return a;
    };
    expect_method(scaled(systems::diffusion(2, 6)), true, "cholesky");
    expect_method(scaled(systems::stokes(5)), true, "ldlt");
    expect_method(scaled(systems::convection(6, 100)), false, "lu");
  }
}

TEST_F(Factors, SolveManyColumnsOfAnyLayoutAndWorkInDouble) {
  const int order = 1000;
  const int count = 70;
  std::vector<systems::Entry> entries{{0, 0, 2}};
  for (int i = 1; i < order; ++i) {
    entries.insert(entries.end(), {{i, i, 2}, {i, i - 1, -1}, {i - 1, i, -1}});
  }
  const Dense<float> b("b", order, count);
  const Left<double> x("x", order, count);
  Numbers given(std::size_t{order} * count);
  for (int k = 0; k < order * count; ++k) given[k] = k % count;
  set_values(b, given);
  factor(matrix_of<float>(systems::from_entries(order, entries)), true)
      .solve(context(), false, describe(b).values, describe(x).values);
  Numbers errors = values_of(x);
  for (int k = 0; k < order * count; ++k) {
    const int i = k / count;
    errors[k] -= given[k] * (i + 1) * (order - i) / 2;
  }
  EXPECT_LT(largest(errors), 1e-3);  // of up to 1e7
}

TEST_F(Factors, FindPivotsThatThePatternDoesNotShow) {
  for (const bool is_symmetric : {false, true}) {
    const System a = with_hidden_pivots(1200, is_symmetric);
    Recorder recorder;
    expect_stable(a, factor(matrix_of(a), is_symmetric));
    if (!is_symmetric) {
      EXPECT_THAT(recorder.regions, testing::Contains("spadix::direct::plan_by_values"));
    }
  }
}

TEST_F(Factors, OfAShuffledMatrixStaySparse) {
  const int order = 5000;
  std::vector<systems::Entry> entries;
  for (int i = 0; i < order; ++i) {
    entries.push_back({i * 337 % order, i, 3});
    entries.push_back({i * 337 % order, (i + 1) % order, 1});
  }
  const System a = systems::from_entries(order, entries);
  const auto matrix = matrix_of(a);
  EXPECT_LT(spadix::detail::direct_cost(context(), describe(matrix), false).flops, 1e3 * order);
  expect_stable(a, factor(matrix, false));
}

TEST_F(Factors, KeepThePlanWithThePattern) {
  const auto matrix = matrix_of(systems::stokes(8));
  Recorder recorder;
  spadix::detail::direct_cost(context(), describe(matrix), true);
  EXPECT_EQ(plans_in(recorder), 1);
  for (int call = 0; call < 3; ++call) factor(matrix, true);
  EXPECT_EQ(plans_in(recorder), 1);

  DirectFactor kept = factor(matrix, true);
  for (int call = 0; call < 3; ++call) kept = factor(matrix, true);
  EXPECT_EQ(plans_in(recorder), 2);
}

TEST_F(Factors, OfOnePatternLiveSideBySideAndOutliveIt) {
  std::vector<System> systems(6, systems::convection(9, 10));
  std::vector<DirectFactor> factors;
  {
    const auto matrix = matrix_of(systems[0]);
    for (unsigned k = 0; k < systems.size(); ++k) {
      systems[k].values = systems::noise(static_cast<int>(systems[k].values.size()), k + 1);
      set_values(matrix, systems[k].values);
      factors.push_back(factor(matrix, false));
    }
    fill(matrix, not_a_number);
  }
  for (std::size_t k = 0; k < systems.size(); ++k) expect_stable(systems[k], factors[k]);
}

TEST_F(Factors, DoNotDependOnEarlierValues) {
  for (const bool is_symmetric : {false, true}) {
    const System hard = with_hidden_pivots(600, is_symmetric);
    System easy = hard;
    for (double& value : easy.values) value = value == 0 ? 0.003 : value == 1 ? 0.7 : 0.11;
    System definite = hard;
    for (double& value : definite.values) value = value == 0 ? 3 : value == 1 ? 0.7 : 0.11;
    const Numbers b = systems::noise(hard.rows);
    const auto matrix = matrix_of(hard);
    for (const System* a :
         std::vector<const System*>{&hard, &definite, &easy, &definite, &hard, &easy}) {
      set_values(matrix, a->values);
      EXPECT_EQ(solution(factor(matrix, is_symmetric), b),
                solution(factor(matrix_of(*a), is_symmetric), b));
      if (a != &easy) continue;
      fill(matrix, 0);
      EXPECT_FAILURE(factor(matrix, is_symmetric), "singular");
    }
  }
}

TEST_F(Factors, RefuseWhatHasNoInverse) {
  const auto refused = [](std::vector<systems::Entry> entries, bool is_symmetric) {
    factor(matrix_of(systems::from_entries(3, std::move(entries))), is_symmetric);
  };
  for (const bool is_symmetric : {false, true}) {
    EXPECT_FAILURE(refused({}, is_symmetric), "the matrix is singular");
    EXPECT_FAILURE(refused({{0, 0, 1}, {2, 2, 1}}, is_symmetric), "the matrix is singular");
    EXPECT_FAILURE(refused({{0, 0, 1}, {0, 1, 1}, {1, 0, 1}, {1, 1, 1}, {2, 2, 1}}, is_symmetric),
                   "fix an unknown");
    EXPECT_ERROR(refused({{0, 0, 1}, {1, 1, infinity}, {2, 2, 1}}, is_symmetric),
                 "NaN or infinity");
  }
  EXPECT_FAILURE(refused({{0, 0, 1}, {1, 1, 0}, {2, 2, 1}}, true), "a zero pivot in row 1;");
  EXPECT_FAILURE(refused({{0, 1, 1}, {1, 2, 1}, {2, 2, 1}}, false), "in no equation");
}

TEST_F(Factors, PrintNothing) {
  const auto singular = matrix_of(systems::from_entries(2, {{0, 0, 1}, {1, 1, 0}}));
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  factor(matrix_of(with_hidden_pivots(600, false)), false);
  EXPECT_FAILURE(factor(singular, true), "zero pivot");
  const System ones = systems::from_entries(2, {{0, 0, 1}, {0, 1, 1}, {1, 0, 1}, {1, 1, 1}});
  EXPECT_FAILURE(factor(matrix_of(ones), true), "zero pivot");
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

// Without Kokkos, whose default instance serves one thread at a time.
#ifdef SPADIX_HAS_MUMPS
TEST_F(Factors, InstancesOfMumpsTakeTurns) {
  const System a = systems::convection(12, 10);
  spadix::detail::MumpsPattern pattern{a.rows, false, {}, {}};
  for (int i = 0; i < a.rows; ++i) pattern.rows.resize(a.offsets[i + 1], i + 1);
  for (const int j : a.columns) pattern.columns.push_back(j + 1);
  const Numbers b = systems::noise(a.rows);
  const auto work = [&] {
    for (int round = 0; round < 25; ++round) {
      spadix::detail::Mumps mumps(pattern);
      Numbers x = b;
      ASSERT_EQ(mumps.plan({}), 0);
      ASSERT_EQ(mumps.factor(a.values.data(), 3), 0);
      ASSERT_EQ(mumps.solve(false, x.data(), 1), 0);
      ASSERT_LT(a.residual(b, x), 1e-11);
    }
  };
  std::array<std::thread, 3> threads{std::thread(work), std::thread(work), std::thread(work)};
  for (auto& thread : threads) thread.join();
}
#endif

TEST_F(Factors, CostGrowsAsTheFillDoes) {
  const auto cost = [](int dimensions, int side) {
    const auto matrix = matrix_of(systems::diffusion(dimensions, side));
    return spadix::detail::direct_cost(context(), describe(matrix), true);
  };
  const auto plane = cost(2, 64);
  const auto cube = cost(3, 16);
  EXPECT_THAT(plane.flops, testing::AllOf(testing::Gt(1e6), testing::Lt(3e7)));
  EXPECT_GT(cube.flops, 5 * plane.flops);
  EXPECT_GT(cube.bytes, plane.bytes);
}

TEST(Dissection, RepeatsAndLeavesTheProcessAsItWas) {
  const int order = 1023;
  spadix::detail::MumpsPattern path{order, false, {}, {}};
  for (int i = 1; i < order; ++i) {
    path.rows.insert(path.rows.end(), {i, i, i + 1});
    path.columns.insert(path.columns.end(), {i, i + 1, i});
  }
  struct sigaction ours {};
  struct sigaction before {};
  ours.sa_sigaction = [](int, siginfo_t*, void*) {};
  ours.sa_flags = SA_SIGINFO;
  sigaction(SIGTERM, &ours, &before);
  srandom(7);
  const long expected = random();
  srandom(7);
  std::vector<int> turns = spadix::detail::nested_dissection(path);
  EXPECT_EQ(random(), expected);
  sigaction(SIGTERM, &before, &ours);
  EXPECT_NE(ours.sa_flags & SA_SIGINFO, 0);
  if (turns.empty()) GTEST_SKIP() << "this build has no METIS";

  EXPECT_EQ(turns, spadix::detail::nested_dissection(path));
  const auto last = std::max_element(turns.begin(), turns.end()) - turns.begin();
  EXPECT_NEAR(last, order / 2.0, order / 5.0);
  std::sort(turns.begin(), turns.end());
  for (int i = 0; i < order; ++i) ASSERT_EQ(turns[i], i + 1);
}

TEST_F(FactorsLarge, AreDissectedInThreeDimensionsAndRepeat) {
  const System a = systems::diffusion(3, 28);
  const auto matrix = matrix_of(a);
  Recorder recorder;
  const DirectFactor first = factor(matrix, true);
  const DirectFactor second = factor(matrix, true);
  EXPECT_EQ(std::count(recorder.regions.begin(), recorder.regions.end(), "spadix::direct::dissect"),
            1);
  expect_stable(a, first);
  EXPECT_EQ(solution(first, systems::noise(a.rows)), solution(second, systems::noise(a.rows)));
}

TEST_F(FactorsLarge, TakeADenseRowAndManyLoneUnknowns) {
  const int order = 100'000;
  std::vector<systems::Entry> entries{{0, 0, order}};
  for (int i = 1; i < order; ++i) {
    entries.push_back({i, i, 2});
    if (i % 2 == 0) entries.insert(entries.end(), {{0, i, 1}, {i, 0, 1}});
  }
  expect_method(systems::from_entries(order, entries), true, "cholesky");
}

#ifdef SPADIX_HAS_MUMPS
TEST_F(Factors, OfALongBandStaySmall) {
  const int order = 20'000;
  std::vector<systems::Entry> entries;
  for (int i = 0; i < order; ++i) {
    entries.push_back({i, i, 7});
    for (const int j : {i - 1, i - 9, i - 70}) {
      if (j >= 0) entries.insert(entries.end(), {{i, j, -1}, {j, i, -1}});
    }
  }
  const auto matrix = matrix_of(systems::from_entries(order, entries));
  const auto plan = spadix::detail::DirectPlan::of(context(), describe(matrix), true);
  EXPECT_LT(plan->borrow().first->planned_flops(), 1e10);  // 2e12, if merged unchecked
}
#endif

TEST_F(FactorsLarge, AreRefusedIfTheyWouldNotFit) {
  if (!MemoryCap::applies) GTEST_SKIP() << "the memory cannot be capped";
  const System a = systems::diffusion(2, 250);
  const auto matrix = matrix_of(a);
  spadix::detail::direct_cost(context(), describe(matrix), false);
  {
    const MemoryCap cap(10'000'000);
    EXPECT_FAILURE(factor(matrix, false), "the factorization needs 0.0");
    EXPECT_FAILURE(factor(matrix, false), "use an iterative method");
  }
  expect_stable(a, factor(matrix, false));
}

TEST_F(FactorsOnData, AreBackwardStable) {
  if (!has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(data_path("systems"))) {
    const std::string name = file.path().filename();
    const bool is_complex = name == "w156.mtx.gz" || name == "young1c.mtx.gz";
    if (file.path().extension() != ".gz" || is_complex) continue;
    SCOPED_TRACE(name);
    const auto matrix = spadix::read_matrix_market<Csr<double>>(exec(), file.path());
    if (matrix.rows() != matrix.cols()) continue;
    const System a{static_cast<int>(matrix.rows()), span_of(matrix.row_offsets()),
                   span_of(matrix.columns()), values_of(matrix)};
    expect_stable(a, factor(matrix, false));
    const Numbers probe = systems::noise(a.rows);
    if (a.times(probe) == a.times(probe, true)) expect_stable(a, factor(matrix, true));
    ++count;
  }
  EXPECT_EQ(count, 19);
}

}  // namespace
}  // namespace test::direct
