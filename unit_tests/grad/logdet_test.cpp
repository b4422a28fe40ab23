// log |det A| and its derivatives, against dense elimination.
#include <cmath>
#include <numeric>
#include <spadix/grad/jacobian.hpp>
#include <spadix/grad/logdet.hpp>
#include <spadix/ops/implicit/front_tree.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "io/memory_cap.hpp"
#include "support/check.hpp"
#include "support/system_matrices.hpp"
#include "support/tools.hpp"

namespace test::determinants {
namespace {

using spadix::logdet;
using systems::Boundary;
using systems::Coefficient;
using systems::System;
using Numbers = std::vector<double>;
using Loss = std::function<Expr(const Expr&)>;

const Loss plain = [](const Expr& a) { return logdet(a); };

/// By Gauss and Jordan, with partial pivoting.
struct DenseOracle {
  explicit DenseOracle(Mat a) : inverse(a.rows, a.rows) {
    const int n = a.rows;
    for (int i = 0; i < n; ++i) inverse(i, i) = 1;
    for (int k = 0; k < n; ++k) {
      int best = k;
      for (int i = k; i < n; ++i) best = std::abs(a(i, k)) > std::abs(a(best, k)) ? i : best;
      const double pivot = a(best, k);
      value += std::log(std::abs(pivot));
      for (Mat* x : {&a, &inverse}) {
        for (int j = 0; j < n; ++j) {
          std::swap((*x)(k, j), (*x)(best, j));
          (*x)(k, j) /= pivot;
        }
      }
      for (int i = 0; i < n; ++i) {
        const double factor = a(i, k);
        for (int j = 0; j < n && i != k && factor != 0; ++j) {
          a(i, j) -= factor * a(k, j);
          inverse(i, j) -= factor * inverse(k, j);
        }
      }
    }
  }

  double value = 0;
  Mat inverse;
};

Numbers gradient_of(const Expr& a, const Loss& f = plain) {
  return pulled_back([&](const Exprs& x) { return f(x[0]); }, {a}, 1.0)[0];
}

/// The Hessian times a direction, as a function of the matrix.
Expr along(const Loss& f, const Expr& a, const Expr& direction) {
  return std::get<0>(spadix::hvp(exec(), f)(std::tuple(a), std::tuple(direction)));
}

/// The value, the gradient, and the Hessian times a direction that is not symmetric.
void expect_as_dense(const Sample& a, const Loss& f = plain) {
  const DenseOracle oracle(a.dense());
  Sample direction = a;
  direction.values = systems::noise(static_cast<int>(a.values.size()));
  Sample repeats = a;  // each has the whole derivative
  repeats.values.assign(a.values.size(), 1);
  const Mat second = -matmul(oracle.inverse, matmul(direction.dense(), oracle.inverse));
  EXPECT_TRUE(near(evaluated(f(expr_of(a))), {oracle.value}, 1e-12));
  EXPECT_TRUE(near(gradient_of(expr_of(a), f), a.pick(transpose(oracle.inverse)), 1e-11));
  EXPECT_TRUE(near(a.pick(entries_of(along(f, expr_of(a), expr_of(direction))).dense()),
                   a.pick(transpose(second) * repeats.dense()), 1e-11));
}

enum class Kind { definite, negative, indefinite, unsymmetric, no_diagonal };

/// A regular matrix on a forest with more links, of which the first `hubs` rows have all. It has
/// repeats, and stored zeros without a mirror image.
Sample random_matrix(Generator& random, Kind kind, int n, int links, int hubs) {
  Sample a;
  a.form = Form::coo;
  a.rows = a.cols = n;
  Numbers sizes(n, 0.5);
  const int turn = kind == Kind::no_diagonal ? 1 : 0;
  const auto link = [&](int i, int j) {
    if (i == j) return;
    const double value = random.value();
    a.add(i, (j + turn) % n, value);
    a.add(j, (i + turn) % n, kind >= Kind::unsymmetric ? value / 2 : value);
    for (const int k : {i, j}) sizes[k] += std::abs(value);
  };
  for (int i = 1; i < n; ++i) {
    if (random.below(8) > 0) link(i, random.below(i));
    for (int hub = 0; hub < hubs && hub < i; ++hub) link(i, hub);
  }
  for (int k = 0; k < links; ++k) {
    const int i = random.below(n);
    link(i, random.below(n));
    if (k % 4 == 0) a.add(i, random.below(n), 0);
  }
  for (int i = 0; i < n; ++i) {
    const bool is_negative = kind == Kind::negative || (kind == Kind::indefinite && i % 3 == 0);
    a.add(i, (i + turn) % n, is_negative ? -sizes[i] : sizes[i]);
  }
  return a;
}

std::ptrdiff_t count_of(const std::vector<std::string>& labels, const char* label) {
  return std::count(labels.begin(), labels.end(), label);
}

struct LogDet : testing::Test {
  void SetUp() override {
    if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  }
};

TEST_F(LogDet, HasTheKnownAnswers) {
  const auto a = make<Csr<double>>(Mat{{0, 2, 1}, {0, 0, 3}, {4, 5, 0}});
  const auto [value, da] = spadix::value_and_grad(exec(), plain)(a);
  EXPECT_NEAR(value, std::log(24.0), 1e-14);
  EXPECT_TRUE(near(values_of(da), {0.5, 0, 1.0 / 3, 0.25, 0}, 1e-14));

  std::vector<systems::Entry> tens;
  tens.reserve(400);
  for (int i = 0; i < 400; ++i) tens.push_back({i, i, 10});
  const System diagonal = systems::from_entries(400, tens);
  EXPECT_NEAR(evaluated(logdet(matrix_of(diagonal)))[0], 921.034037, 1e-6);
  EXPECT_NEAR(spadix::evaluate<float>(exec(), logdet(matrix_of<float>(diagonal))), 921.034, 1e-3);
  for (const Form form : matrix_forms) {
    EXPECT_EQ(evaluated(logdet(expr_of(sample_of(form, Mat(0, 0))))), Numbers{0});
    EXPECT_TRUE(gradient_of(expr_of(sample_of(form, Mat(0, 0)))).empty());
    expect_as_dense(sample_of(form, Mat{{-3}}));
  }
}

TEST_F(LogDet, AgreesWithDenseEliminationOnRandomPatterns) {
  Generator random(16);
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const int n = 2 + random.below(70);
    const Sample a = random_matrix(random, static_cast<Kind>(trial % 5), n, trial % 3 * n,
                                   trial % 4 == 0 ? 3 : 0);
    expect_as_dense(a);
    expect_as_dense(sample_of(matrix_forms[trial % 6], a.dense()),
                    [](const Expr& x) { return logdet(transpose(x)); });
  }
}

TEST_F(LogDet, AgreesOnWideFronts) {
  Generator random(17);
  expect_as_dense(random_matrix(random, Kind::definite, 260, 1500, 2));
  expect_as_dense(sample_from(matrix_of(systems::helmholtz(12))));
  expect_as_dense(sample_from(matrix_of(systems::stokes(6))));
}

// MUMPS would solve for each row, and keep an instance for each member.
TEST_F(LogDet, LeavesToMumpsOnlyWhatNeedsFreePivoting) {
  const auto by_mumps = [](const Sample& a) {
    const Recorder recorder;
    expect_as_dense(a);
    return count_of(recorder.regions, "spadix::direct::factor") > 0;
  };
  Generator random(22);
  EXPECT_FALSE(by_mumps(random_matrix(random, Kind::unsymmetric, 260, 1500, 2)));
  EXPECT_FALSE(by_mumps(random_matrix(random, Kind::indefinite, 90, 50, 0)));
  EXPECT_FALSE(by_mumps(random_matrix(random, Kind::no_diagonal, 6, 6, 0)));
  EXPECT_FALSE(by_mumps(sample_of(Form::right, random.matrix(50, 50))));
  // The links of a path, which an odd piece of it cannot pivot on.
  Mat path(200, 200);
  for (int i = 0; i < path.rows; ++i) {
    path(i, i) = 1e-9;
    if (i > 0) path(i, i - 1) = path(i - 1, i) = 1;
  }
  for (int i = 0; i < path.rows; i += 3) path(i, (i + 51) % path.rows) = 0.01;
  EXPECT_TRUE(by_mumps(sample_of(Form::csr, path)));
}

// Large enough for threads. The eigenvalues are 4 - 2 cos(i t) - 2 cos(j t).
TEST_F(LogDet, FollowsTheSpectrumOfAGridAndRepeats) {
  const int side = 70;
  const auto a = matrix_of(systems::anisotropic(side, 1));
  const Sample entries = sample_from(a);
  Numbers expected(3);
  for (int k = 0; k < side * side; ++k) {
    const double t = std::acos(-1.0) / (side + 1);
    const int i = k / side + 1;
    const double eigenvalue = 4 - 2 * std::cos(i * t) - 2 * std::cos((k % side + 1) * t);
    expected[0] += std::log(eigenvalue);
    expected[1] += 1 / eigenvalue;
    expected[2] -= 1 / (eigenvalue * eigenvalue);
  }
  Sample identity = entries;
  for (std::size_t p = 0; p < identity.values.size(); ++p)
    identity.values[p] = entries.row_indices[p] == entries.columns[p] ? 1 : 0;
  const auto trace = [&](const Numbers& x) {
    return std::inner_product(x.begin(), x.end(), identity.values.begin(), 0.0);
  };
  const Numbers gradient = gradient_of(a);
  const Numbers second = entries_of(along(plain, a, expr_of(identity))).values;
  EXPECT_TRUE(near({evaluated(logdet(a))[0], trace(gradient), trace(second)}, expected, 1e-12));
  EXPECT_EQ(gradient_of(a), gradient);
  EXPECT_EQ(entries_of(along(plain, a, expr_of(identity))).values, second);
}

TEST_F(LogDet, PassesTaylorTestsToThirdOrder) {
  Generator random(18);
  for (const Kind kind : {Kind::definite, Kind::no_diagonal}) {
    const Mat elements = random_matrix(random, kind, 7, 5, 0).dense();
    for (const Form form : {Form::csr, Form::right}) {
      const Expr a = expr_of(sample_of(form, elements));
      const Expr weights = expr_of(sample_of(Form::right, random.matrix(7, 7)));
      const Loss slope = [&](const Expr& x) {
        return sum(sin(weights * std::get<0>(spadix::grad(exec(), plain)(x))));
      };
      for (const Loss& f : {plain, slope}) {
        const auto check = spadix::check_gradients(exec(), f)(a);
        EXPECT_TRUE(check.passed) << check.report;
      }
    }
  }
}

TEST_F(LogDet, WorksInFloatAndAtAnyScale) {
  for (const System& system : {systems::diffusion(2, 7), systems::convection(7, 1)}) {
    const DenseOracle oracle(sample_from(matrix_of(system)).dense());
    const Numbers expected = sample_from(matrix_of(system)).pick(transpose(oracle.inverse));
    for (const double factor : {1.0, 1e-20, -1e20}) {
      const Loss f = [=](const Expr& a) { return logdet(factor * a); };
      const double value = oracle.value + system.rows * std::log(std::abs(factor));
      const auto [single, da] = spadix::value_and_grad(exec(), f)(matrix_of<float>(system));
      EXPECT_TRUE(near({single}, {value}, 1e-6));
      EXPECT_TRUE(near(values_of(da), expected, 1e-5));
      EXPECT_TRUE(near(evaluated(f(matrix_of(system))), {value}, 1e-13));
      EXPECT_TRUE(near(gradient_of(matrix_of(system), f), expected, 1e-13));
    }
  }
}

TEST_F(LogDet, TakesRowsAndColumnsOfVeryDifferentSizes) {
  for (const Form form : {Form::csr, Form::right}) {
    for (const double sign : {1, -1}) {
      const Expr a = expr_of(sample_of(form, Mat{{1e-200, 0}, {0, sign * 1e200}}));
      EXPECT_NEAR(evaluated(logdet(a))[0], 0, 1e-12);
      EXPECT_NEAR(gradient_of(a).front() * 1e-200, 1, 1e-14);
      EXPECT_NEAR(gradient_of(a).back() * 1e200, sign, 1e-14);
    }
  }
  Generator random(19);
  for (int trial = 0; trial < 20; ++trial) {
    Sample a = sample_of(Form::csr, random_matrix(random, Kind(trial % 5), 40, 40, 0).dense());
    const DenseOracle oracle(a.dense());
    Numbers rows = systems::noise(40, trial + 1);
    Numbers columns = trial < 10 ? rows : systems::noise(40, trial + 100);
    double value = oracle.value;
    for (int i = 0; i < 40; ++i) value += 200 * (rows[i] + columns[i]);
    Numbers scales;
    for (std::size_t p = 0; p < a.values.size(); ++p)
      a.values[p] *=
          scales.emplace_back(std::exp(200 * (rows[a.row_indices[p]] + columns[a.columns[p]])));
    EXPECT_NEAR(evaluated(logdet(expr_of(a)))[0], value, 1e-9) << trial;
    Numbers gradient = gradient_of(expr_of(a));
    for (std::size_t p = 0; p < gradient.size(); ++p) gradient[p] *= scales[p];
    EXPECT_TRUE(near(gradient, a.pick(transpose(oracle.inverse)), 1e-8)) << trial;
  }
}

TEST_F(LogDet, RefusesWhatHasNoAnswer) {
  for (const Form form : {Form::csr, Form::right}) {
    const auto value = [&](const Mat& a) { evaluated(logdet(expr_of(sample_of(form, a)))); };
    EXPECT_ERROR(value(Mat{{1, 2}, {2, 4}}), "logdet: the matrix is singular");
    EXPECT_ERROR(value(Mat{{1, 2}, {0, 0}}), "logdet: the matrix is singular");
    EXPECT_ERROR(value(Mat(3, 3)), "logdet: the matrix is singular");
    EXPECT_ERROR(value(Mat{{.1, .2, .3}, {.4, .5, .6}, {.7, .8, .9}}), "singular");
    for (const double bad : {not_a_number, infinity})
      EXPECT_ERROR(value(Mat{{1, 0}, {bad, 1}}), form == Form::csr ? "NaN" : "not finite");
    EXPECT_ERROR(value(Mat(2, 3)), "the operand is 2 x 3, but must be a square matrix");
  }
  for (const int side : {3, 10, 40}) {
    for (const Coefficient k :
         {Coefficient::constant, Coefficient::smooth, Coefficient::inclusions}) {
      System a = systems::diffusion(2, side, k, Boundary::neumann);
      for (int pass = 0; pass < 2; ++pass) {
        EXPECT_ERROR(evaluated(logdet(matrix_of(a))), "singular");
        EXPECT_ERROR(gradient_of(matrix_of(a)), "singular");
        EXPECT_ERROR(spadix::evaluate<float>(exec(), logdet(matrix_of<float>(a))), "singular");
        // Then without symmetry, and with a null vector of both signs.
        const Numbers factors = systems::noise(a.rows);
        for (std::size_t p = 0; p < a.values.size(); ++p) a.values[p] *= factors[a.columns[p]];
      }
    }
  }
  System anchored = systems::diffusion(2, 10, Coefficient::smooth, Boundary::neumann);
  anchored.values[0] += 1e-9;
  EXPECT_NEAR(evaluated(logdet(matrix_of(anchored)))[0],
              DenseOracle(sample_from(matrix_of(anchored)).dense()).value, 1e-3);
}

TEST_F(LogDet, FactorsOnceAndInvertsOnlyForADerivative) {
  System system = systems::diffusion(2, 9);
  const Numbers errors = systems::noise(static_cast<int>(system.values.size()));
  for (std::size_t p = 0; p < errors.size(); ++p) system.values[p] *= 1 + 2e-15 * errors[p];
  const auto a = matrix_of(system);
  expect_as_dense(sample_from(a));
  evaluated(logdet(a));
  const auto expect_steps = [](const std::function<void()>& call, const Numbers& expected) {
    const Recorder recorder;
    call();
    Numbers found;
    for (const char* step :
         {"spadix::cholesky::factor", "spadix::cholesky::invert", "spadix::cholesky::tangent"})
      found.push_back(static_cast<double>(count_of(recorder.regions, step)));
    EXPECT_EQ(found, expected);
    for (const char* other : {"spadix::cholesky::plan", "spadix::direct::factor"})
      EXPECT_EQ(count_of(recorder.regions, other), 0) << other;
  };
  const auto lopsided = a.with_values(view_of<double>(errors));
  const auto even = a.with_values(view_of<double>(systems::diffusion(2, 9).values));
  expect_steps([&] { evaluated(logdet(-2 * a) + logdet(transpose(-2 * a))); }, {1, 0, 0});
  expect_steps([&] { spadix::value_and_grad(exec(), plain)(a); }, {1, 1, 0});
  expect_steps([&] { entries_of(along(plain, a, even)); }, {1, 0, 1});
  expect_steps([&] { entries_of(along(plain, a, lopsided)); }, {1, 0, 2});
}

TEST_F(LogDet, NestsInALoopACheckpointAndALatePullback) {
  const auto a = matrix_of(systems::diffusion(2, 4));
  const auto b = view_of<double>(systems::noise(16));
  const auto loop = [&](bool forgets) -> Loss {
    return [&, forgets](const Expr& x) {
      const Loss step = [&](const Expr& s) {
        return logdet((2 + sin(s / 20)) * x) + dot(b, solve(x, b, spadix::Direct{}));
      };
      Expr s = sum(x);
      for (int k = 0; k < 3; ++k) s = forgets ? spadix::checkpoint(step)(s) : step(s);
      return s;
    };
  };
  const Numbers expected = gradient_of(a, loop(false));
  EXPECT_TRUE(near(gradient_of(a, loop(true)), expected, 1e-12));
  const auto check = spadix::check_gradients(exec(), loop(true))(Expr(a));
  EXPECT_TRUE(check.passed) << check.report;

  const Loss slopes = [](const Expr& x) { return std::get<0>(spadix::grad(exec(), plain)(x)); };
  const auto direction = a.with_values(view_of<double>(systems::noise(64)));
  const Numbers second = entries_of(along(plain, a, direction)).values;
  const auto first_pullback = std::get<1>(spadix::vjp(exec(), loop(false))(a));
  const auto second_pullback = std::get<1>(spadix::vjp<Csr<double>>(exec(), slopes)(a));
  fill(a, not_a_number);
  EXPECT_TRUE(near(values_of(std::get<0>(first_pullback(1.0))), expected, 1e-12));
  EXPECT_TRUE(near(values_of(std::get<0>(second_pullback(direction))), second, 1e-12));
}

TEST_F(LogDet, GivesANumberForEachMemberAndNamesOneThatFails) {
  const auto pattern = make<Csr<double>>(Mat{{1, 1}, {1, 1}});
  const Loss sparse = [&](const Expr& v) { return logdet(with_values(pattern, v)); };
  const Loss dense = [](const Expr& v) { return logdet(spadix::reshape(v, {-1, 2, 2})); };
  for (const Loss& f : {sparse, dense}) {
    const Expr v = make<Dense<double>>(Mat{{2, -1, -1, 2}, {0, 2, 3, 1}, {1e200, 0, 0, 1e200}});
    EXPECT_TRUE(near(evaluated(f(v)), {std::log(3.0), std::log(6.0), 400 * std::log(10.0)}, 1e-15));
    const Expr mild = make<Dense<double>>(Mat{{2, -1, -1, 2}, {0, 2, 3, 1}});
    const auto check = spadix::check_gradients(exec(), f)(mild);
    EXPECT_TRUE(check.passed) << check.report;
    EXPECT_TRUE(evaluated(f(make<Dense<double>>(Mat(0, 4)))).empty());
    EXPECT_ERROR(evaluated(f(make<Dense<double>>(Mat{{2, 1, 1, 2}, {1, 2, 3, 6}}))), "member 1");
  }
}

// A dense inverse would take 3 GB.
TEST_F(LogDet, KeepsMemoryInProportionToTheEntries) {
  Generator random(20);
  const auto a = make<Coo<double>>(random_matrix(random, Kind::definite, 20'000, 0, 2));
  const auto f = spadix::value_and_grad(exec(), plain);
  const Numbers gradient = values_of(std::get<1>(f(a)));
  const Numbers values = values_of(a);
  EXPECT_NEAR(std::inner_product(values.begin(), values.end(), gradient.begin(), 0.0), 2e4, 1e-7);
  f(a);
  const Recorder recorder;
  const MemoryCap cap(200'000'000);
  f(a);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
}

TEST_F(LogDet, StoresAFactorOfLittleMoreThanItsFill) {
  const System grid = systems::anisotropic(70, 1);
  const auto support = spadix::detail::describe(matrix_of(grid)).support;
  const spadix::detail::FrontTree tree(
      grid.offsets, grid.columns,
      spadix::detail::pivot_turns(spadix::detail::make_context(exec()), "test", support));
  EXPECT_LT(tree.fronts.back().number, 45 * grid.rows);  // a band would have 70 for each row
  EXPECT_LT(tree.largest_order, 200);
  EXPECT_LT(tree.count(), grid.rows / 4);
}

TEST_F(LogDet, GivesAWholeHessianInOneBatch) {
  const Mat a{{2, -1}, {-1, 2}};
  const auto pattern = make<Csr<double>>(a);
  const Loss f = [&](const Expr& v) { return logdet(with_values(pattern, v)); };
  const Mat expected{{4, 2, 2, 1}, {2, 1, 4, 2}, {2, 4, 1, 2}, {1, 2, 2, 4}};
  EXPECT_TRUE(
      same(elements_of(spadix::hessian(exec(), f)(pattern.values())), expected / -9, 1e-14));
}

TEST(LogDetOfSmallMatrices, NeedsNoSparseFactorization) {
  Generator random(21);
  const Sample a = random_matrix(random, Kind::unsymmetric, 32, 32, 1);
  const Recorder recorder;
  expect_as_dense(sample_of(Form::right, a.dense()));
  EXPECT_EQ(count_of(recorder.regions, "spadix::logdet::set_up"), 0);
  if (!spadix::detail::has_direct_solver()) {
    EXPECT_ERROR(evaluated(logdet(expr_of(a))), "logdet: a sparse or a large matrix needs MUMPS");
  }
}

struct LogDetOfData : WithData {};

// The values are sums of log |U_ii| from SciPy's splu, and the gradients' norms are those of
// NumPy's dense inverse at the stored entries.
TEST_F(LogDetOfData, AgreesWithSciPy) {
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  const std::vector<std::tuple<std::string, double, double>> references{
      {"494_bus", 1628.406032607, 18.27005012},
      {"Pd", 0.03211121056344, 89.89236248},
      {"adder_dcop_05", -14536.45370599, 3.043441345e+12},
      {"bcsstk03", 2110.438744007, 5.255676513e-05},
      {"bfwa62", 36.61275256526, 43.96639984},
      {"bp_1200", 305.7983503636, 850.7200345},
      {"cage5", -24.70045234545, 22.31820048},
      {"gre__115", -73.6995724518, 30.60994654},
      {"hangGlider_2", 1105.481211829, 67.47191488},
      {"impcol_a", 38.15008113155, 1083.189684},
      {"nnc1374", -6450.134368445, 1.329000819e+10},
      {"olm500", 2019.995916151, 28.11845418},
      {"rajat19", -2876.213302576, 2263850915},
      {"reorientation_1", 1328.658042274, 172.7171727},
      {"tumorAntiAngiogenesis_2", 511.0725862269, 32.12160964},
      {"watt_2", -27715.44538401, 2095064114},
      {"west0067", -10.10816958015, 20.88416836},
      {"west0479", 307.6175962917, 11673.13624},
      {"west0497", 428.6516016489, 6760.448604},
  };
  for (const auto& [name, expected, length] : references) {
    SCOPED_TRACE(name);
    const auto a =
        spadix::read_matrix_market<Csr<double>>(exec(), data_path("systems/" + name + ".mtx.gz"));
    const auto [value, da] = spadix::value_and_grad(exec(), plain)(a);
    EXPECT_NEAR(value, expected, 1e-6);
    EXPECT_NEAR(evaluated(norm(da))[0] / length, 1, 1e-6);
  }
}

}  // namespace
}  // namespace test::determinants
