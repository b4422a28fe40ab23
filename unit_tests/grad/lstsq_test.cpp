// Least-squares fits, against a dense pseudo-inverse and SciPy.
#include <cmath>
#include <numeric>
#include <spadix/grad/lstsq.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/systems.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::lstsq;
using spadix::LstsqOptions;
using Numbers = std::vector<double>;

double dot_of(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double relative_error(const Numbers& x, const Numbers& expected) {
  if (x.size() != expected.size()) return infinity;
  Numbers difference = x;
  for (std::size_t k = 0; k < x.size(); ++k) difference[k] -= expected[k];
  return std::sqrt(dot_of(difference, difference) / std::max(dot_of(expected, expected), 1e-300));
}

/// The damped fit of least norm, from a singular value decomposition by Jacobi's rotations.
Mat fit_by_svd(const Mat& a, const Mat& b, double damping = 0, double cutoff = 1e-12) {
  const bool is_wide = a.rows < a.cols;
  const Mat tall = is_wide ? transpose(a) : a;
  std::vector<Numbers> u(tall.cols, Numbers(tall.rows));
  std::vector<Numbers> v(tall.cols, Numbers(tall.cols));
  for (int j = 0; j < tall.cols; ++j) {
    for (int i = 0; i < tall.rows; ++i) u[j][i] = tall.at(i, j);
    v[j][j] = 1;
  }
  for (int sweep = 0; sweep < 12; ++sweep) {
    for (int p = 0; p < tall.cols; ++p) {
      for (int q = 0; q < p; ++q) {
        const double cross = dot_of(u[p], u[q]);
        if (cross == 0) continue;
        const double angle = std::atan(2 * cross / (dot_of(u[p], u[p]) - dot_of(u[q], u[q]))) / 2;
        const double c = std::cos(angle);
        const double s = std::sin(angle);
        for (auto* side : {&u, &v}) {
          Numbers& x = (*side)[p];
          Numbers& y = (*side)[q];
          for (std::size_t i = 0; i < x.size(); ++i) {
            const double before = x[i];
            x[i] = c * before + s * y[i];
            y[i] = c * y[i] - s * before;
          }
        }
      }
    }
  }
  double largest = 0;
  for (const Numbers& column : u) largest = std::max(largest, dot_of(column, column));
  Mat x(a.cols, b.cols);
  for (int k = 0; k < tall.cols; ++k) {
    const double square = dot_of(u[k], u[k]);
    for (int c = 0; c < b.cols && square > cutoff * cutoff * largest; ++c) {
      double weight = 0;
      for (int i = 0; i < a.rows; ++i) weight += (is_wide ? v : u)[k][i] * b.at(i, c);
      for (int j = 0; j < a.cols; ++j)
        x(j, c) += (is_wide ? u : v)[k][j] * weight / (square + damping * damping);
    }
  }
  return x;
}

/// A tall matrix in which the last `dependent` columns are sums of others. All is exact in float.
Mat tall_of_rank(Generator& random, int rows, int cols, int dependent) {
  Mat a(rows, cols);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols - dependent; ++j)
      a(i, j) = i == j ? 2 : random.below(cols) < 6 ? random.value() : 0;
    for (int k = 0; k < dependent; ++k) a(i, cols - 1 - k) = a(i, k) - a(i, k + 1) / 2;
  }
  return a;
}

LstsqOptions reporting(double damping = 0) {
  return {damping, 0, LstsqOptions().max_iterations, std::make_shared<spadix::SolveReport>()};
}

template <class Scalar = double>
Numbers fit_of(const Mat& a, const Mat& b, const LstsqOptions& options = {}) {
  return values_of(spadix::evaluate<Dense<Scalar>>(
      exec(), lstsq(make<Csr<Scalar>>(a), make<Dense<Scalar>>(b), options)));
}

Mat times_scale(Mat a, double scale) {
  for (double& element : a.elements) element *= scale;
  return a;
}

Sample no_entries(int rows, int cols) { return {Form::coo, rows, cols, {}, {}, {}, {}}; }

Numbers product_with(const Sample& a, const Numbers& x) {
  Numbers y(a.rows);
  for (std::size_t p = 0; p < a.values.size(); ++p)
    y[a.row_indices[p]] += a.values[p] * x[a.columns[p]];
  return y;
}

/// Too large for a dense triangle, well-conditioned, and with `spare` empty columns at its end.
Sample large_design(int spare) {
  constexpr int cols = 4200;
  Generator random(5);
  Sample a = no_entries(3 * cols, cols + spare);
  for (int i = 0; i < a.rows; ++i) {
    a.add(i, i % cols, 3);
    a.add(i, random.below(cols), random.value());
  }
  return a;
}

void expect_right_fit_derivatives(const std::function<Expr(const Exprs&)>& f, const Exprs& x) {
  const auto check = spadix::detail::compare_with_differences(
      spadix::detail::workspace_for_check(spadix::detail::make_context(exec()), {}), f, x, {});
  EXPECT_TRUE(check.passed) << check.report;
}

TEST(Lstsq, MatchesThePseudoInverse) {
  Generator random(1);
  const std::vector<std::array<int, 3>> cases{{1, 1, 0}, {7, 3, 0},    {9, 6, 2},    {8, 8, 0},
                                              {8, 8, 3}, {400, 50, 0}, {400, 50, 4}, {81, 81, 0}};
  for (const auto& [rows, cols, dependent] : cases) {
    const Mat tall = tall_of_rank(random, rows, cols, dependent);
    for (const Mat& a : {tall, transpose(tall)}) {
      for (const double damping : {0.0, 0.5}) {
        SCOPED_TRACE(testing::Message() << a.rows << " x " << a.cols << ", " << dependent
                                        << " dependent, damping " << damping);
        const Mat b = random.matrix(a.rows, damping > 0 ? 18 : 1);
        const Numbers expected = fit_by_svd(a, b, damping).elements;
        const LstsqOptions options = reporting(damping);
        EXPECT_LT(relative_error(fit_of(a, b, options), expected), 1e-12);
        if (cols <= 50) {
          EXPECT_EQ(options.report->method, cols < 50 ? "qr" : "lsqr");
        }
        EXPECT_LT(relative_error(fit_of<float>(a, b, options), expected), 1e-7);
      }
    }
  }
}

TEST(Lstsq, TakesEveryFormat) {
  Generator random(2);
  for (const Form form : matrix_forms) {
    const Sample a = random.sample(form, 7, 4, 0.6, Tidiness::messy);
    const Sample b = random.sample(form, 7, 2);
    const Mat c = random.matrix(4, 1);
    EXPECT_TRUE(near(evaluated(lstsq(expr_of(a), expr_of(b))),
                     fit_by_svd(a.dense(), b.dense()).elements, 1e-12));
    EXPECT_TRUE(near(evaluated(lstsq(transpose(2 * expr_of(a)), view_of<double>(c.elements))),
                     fit_by_svd(transpose(times_scale(a.dense(), 2)), c).elements, 1e-12));
    expect_right_fit_derivatives([](const Exprs& x) { return lstsq(x[0], x[1], {0.7}); },
                                 {expr_of(a), expr_of(b)});
  }
}

TEST(Lstsq, HandlesZerosAndEmptyShapes) {
  Generator random(3);
  for (const int rows : {9, 400}) {
    Mat a = tall_of_rank(random, rows, rows > 9 ? 50 : 4, 0);
    for (int i = 0; i < a.rows; ++i) a(i, 1) = 0;
    for (int j = 0; j < a.cols; ++j) a(2, j) = 0;
    for (const Mat& m : {a, transpose(a)}) {
      Mat b = random.matrix(m.rows, 3);
      for (int i = 0; i < b.rows; ++i) b(i, 1) = 0;
      EXPECT_LT(relative_error(fit_of(m, b), fit_by_svd(m, b).elements), 1e-12);
      EXPECT_EQ(fit_of(m, Mat(m.rows, 1)), Numbers(m.cols));
    }
  }
  EXPECT_EQ(fit_of(Mat(3, 2), random.matrix(3, 1)), Numbers(2));
  EXPECT_EQ(fit_of(Mat(3, 2), random.matrix(3, 1), {1}), Numbers(2));
  EXPECT_EQ(fit_of(Mat{{1}, {1}}, Mat{{1}, {-1}}), Numbers(1));
  for (const double damping : {0.0, 1.0}) {
    EXPECT_EQ(fit_of(Mat(0, 2), Mat(0, 1), {damping}), Numbers(2));
    EXPECT_EQ(fit_of(Mat(2, 0), random.matrix(2, 1), {damping}), Numbers());
    EXPECT_EQ(fit_of(Mat{{1}, {1}}, Mat(2, 0), {damping}), Numbers());
  }
}

TEST(Lstsq, IgnoresTheScaleOfItsOperands) {
  Generator random(4);
  for (const Mat& a :
       {tall_of_rank(random, 9, 5, 1), transpose(tall_of_rank(random, 400, 50, 1))}) {
    const Mat b = random.matrix(a.rows, 1);
    const Numbers expected = fit_by_svd(a, b).elements;
    for (const double scale : {1e-200, 1e-20, 1e20, 1e200}) {
      EXPECT_LT(relative_error(fit_of(times_scale(a, scale), times_scale(b, scale)), expected),
                1e-12);
    }
    // Rounding makes the dependence inexact.
    for (const double scale : {1e-20, 1e20}) {
      EXPECT_LT(
          relative_error(fit_of<float>(times_scale(a, scale), times_scale(b, scale)), expected),
          1e-5);
    }
  }
}

TEST(Lstsq, KeepsTheLeastNormWithColumnsInAnyUnits) {
  for (const bool is_large : {false, true}) {
    Generator random(6);
    Sample a = is_large ? large_design(2) : sample_of(Form::coo, tall_of_rank(random, 12, 5, 0));
    a.cols += is_large ? 0 : 2;
    const auto unit = [](int j) { return std::pow(10.0, j % 5 * 6 - 12); };
    // Column 0 comes again 2^20 times larger, and column 3 as it is.
    for (std::size_t p = 0, count = a.values.size(); p < count; ++p) {
      a.values[p] *= unit(a.columns[p]);
      if (a.columns[p] == 0) a.add(a.row_indices[p], a.cols - 2, 0x1p20 * a.values[p]);
      if (a.columns[p] == 3) a.add(a.row_indices[p], a.cols - 1, a.values[p]);
    }
    Numbers x(a.cols);
    for (int j = 0; j < a.cols; ++j) x[j] = (2 + std::cos(j)) / unit(j);
    x[a.cols - 2] = x[0] * 0x1p-20;
    x[0] *= 0x1p-40;
    x[a.cols - 1] = x[3];
    const LstsqOptions options = reporting();
    Numbers found = evaluated(lstsq(expr_of(a), view_of<double>(product_with(a, x)), options));
    for (int j = 0; j < a.cols; ++j) found[j] /= x[j];
    EXPECT_TRUE(near(found, Numbers(a.cols, 1), 1e-9));
    EXPECT_EQ(options.report->method, is_large ? "lsqr" : "qr");
  }
}

// The damped form of a wide matrix has unknowns of |b - A x| / damping, which must not drown x.
TEST(Lstsq, TakesATinyDampingAtDeficientRank) {
  Generator random(12);
  Sample a = no_entries(1500, 300);  // the differences along a graph's edges
  for (int i = 0; i < a.rows; ++i) {
    a.add(i, i % a.cols, 1);
    a.add(i, random.below(a.cols), -1);
  }
  const Expr tall = expr_of(a);
  const Expr wide = transpose(tall);
  const Expr b = view_of<double>(systems::noise(a.cols));
  const Numbers undamped = evaluated(lstsq(wide, b));
  Mat small = tall_of_rank(random, 12, 5, 0);
  for (int i = 0; i < small.rows; ++i) small(i, 3) = 0;
  for (const double damping : {1e-7, 1e-9, 1e-30}) {
    EXPECT_LT(relative_error(evaluated(lstsq(wide, b, {damping})), undamped), 1e-11);
    const auto db = pulled_back([&](const Exprs& y) { return lstsq(tall, y[0], {damping}); },
                                {view_of<double>(Numbers(a.rows, 1))}, b);
    EXPECT_LT(relative_error(db[0], undamped), 1e-11);
    for (const Mat& m : {small, transpose(small)}) {
      const Mat c = random.matrix(m.rows, 1);
      EXPECT_LT(relative_error(fit_of(m, c, {damping}), fit_by_svd(m, c).elements), 1e-12);
    }
  }
}

TEST(Lstsq, FitsAnIllConditionedPolynomial) {
  constexpr int rows = 20'000;
  Mat a(rows, 11);
  Mat b(rows, 1);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < a.cols; ++j) a(i, j) = std::pow(double(i) / rows, j);
    b(i, 0) = std::cos(7.0 * i / rows) + 0.1 * std::cos(i);
  }
  // From scipy.linalg.lstsq. The condition is 2e7.
  const Numbers expected{1.000299823212, -1.787218336442e-2, -24.15111962508, -3.316067459362,
                         118.3555216573, -65.21475312391,    -2.873757486305, -284.5840189561,
                         506.3688385676, -312.8431543247,    68.03011804387};
  EXPECT_LT(relative_error(fit_of(a, b), expected), 1e-7);
}

TEST(Lstsq, TurnsToTheDirectSolver) {
  // Second differences, with a condition of 1e8, and with the last row twice for a residual.
  constexpr int n = 15'000;
  Sample a = no_entries(n + 1, n);
  for (int i = 0; i <= n; ++i) {
    const int middle = std::min(i, n - 1);
    for (int j = std::max(middle - 1, 0); j < std::min(middle + 2, n); ++j)
      a.add(i, j, j == middle ? 2 : -1);
  }
  Numbers x(n);
  for (int j = 0; j < n; ++j) x[j] = j % 7 + j;
  Numbers b = product_with(a, x);
  b[n - 1] += 1;
  b[n] -= 1;
  LstsqOptions options = reporting();
  options.max_iterations = 50;
  const Expr fit = lstsq(expr_of(a), view_of<double>(b), options);
  if (!spadix::detail::has_direct_solver()) {
    EXPECT_ERROR(evaluated(fit), "no convergence (lsqr, 50 iterations, relative residual");
    return;
  }
  EXPECT_LT(relative_error(evaluated(fit), x), 1e-13);
  EXPECT_EQ(options.report->method, "ldlt");
}

struct LstsqData : WithData {};

TEST_F(LstsqData, MatchesSciPy) {
  // From scipy.linalg.lstsq with b[i] = cos(i): |x|, its first and last element, and the residual.
  const auto expect_fit = [](const char* name, bool transposed, const Numbers& expected) {
    const auto a = spadix::read_matrix_market<Csr<double>>(exec(), data_path(name));
    Numbers b(transposed ? a.cols() : a.rows());
    for (std::size_t i = 0; i < b.size(); ++i) b[i] = std::cos(i);
    const LstsqOptions options = reporting();
    const Numbers x =
        evaluated(lstsq(transposed ? transpose(Expr(a)) : Expr(a), view_of<double>(b), options));
    EXPECT_TRUE(near({std::sqrt(dot_of(x, x)), x.front(), x.back(), options.report->residual},
                     expected, 1e-12));
  };
  expect_fit("systems/ash219.mtx.gz", false,
             {3.330199219856248, -2.836236157941281e-2, -0.1108028840570339, 0.7693493765606931});
  expect_fit("systems/lp_e226_transposed.mtx.gz", false,
             {8.056263063041026, 0.1182148475190735, 0.2109912284604560, 0.7335455938450991});
  expect_fit("systems/lp_e226_transposed.mtx.gz", true,
             {8.638337725282573, 0.3837382167438180, 0.1845776254826307, 0});
}

TEST(Lstsq, HasDerivativesOfEveryKind) {
  Generator random(7);
  for (const auto& [rows, cols] : {std::pair{7, 4}, std::pair{5, 5}, std::pair{200, 70}}) {
    const Mat tall = tall_of_rank(random, rows, cols, 0);
    for (const Mat& a : {tall, transpose(tall)}) {
      const Exprs x{make<Csr<double>>(a),
                    make<Dense<double>>(random.matrix(a.rows, rows > 7 ? 1 : 2))};
      expect_right_fit_derivatives([](const Exprs& y) { return lstsq(y[0], y[1]); }, x);
      if (rows > 7) continue;
      expect_right_fit_derivatives([](const Exprs& y) { return lstsq(y[0], y[1], {0.3}); }, x);
    }
  }
}

TEST(Lstsq, DifferentiatesADeficientMatrixForBAlone) {
  Generator random(8);
  const std::function<Expr(const Exprs&)> fit = [](const Exprs& x) { return lstsq(x[0], x[1]); };
  for (const Mat& tall : {tall_of_rank(random, 8, 5, 1), tall_of_rank(random, 5, 5, 1),
                          tall_of_rank(random, 900, 50, 1), Mat{{1, 0}, {2, 0}}, Mat(3, 2)}) {
    for (const Mat& a : {tall, transpose(tall)}) {
      const Expr matrix = make<Csr<double>>(a);
      const Expr b = make<Dense<double>>(random.matrix(a.rows, 1));
      const Mat g = random.matrix(a.cols, 1);
      const auto db = pulled_back([&](const Exprs& x) { return lstsq(matrix, x[0]); }, {b},
                                  make<Dense<double>>(g));
      EXPECT_TRUE(near(db[0], fit_by_svd(transpose(a), g).elements, 1e-12));
      if (dot_of(a.elements, a.elements) == 0) continue;  // it has no entries to differentiate
      EXPECT_ERROR(pulled_back(fit, {matrix, b}, make<Dense<double>>(g)),
                   "the gradient for A needs full rank or damping");
    }
  }
  // In float, where rounding has made the dependence inexact.
  const auto a = make<Csr<float>>(times_scale(tall_of_rank(random, 2000, 100, 1), 1.1));
  const auto b = make<Dense<float>>(random.matrix(2000, 1));
  EXPECT_ERROR(spadix::grad(exec(), [&](const Expr& m) { return sum(lstsq(m, b)); })(a),
               "needs full rank");
}

TEST(Lstsq, SharesItsFactorsWithALaterPullback) {
  Generator random(9);
  const Mat a = tall_of_rank(random, 8, 3, 0);
  const auto matrix = make<Csr<double>>(a);
  const auto b = make<Dense<double>>(random.matrix(8, 1));
  const auto g = make<Dense<double>>(random.matrix(3, 1));
  const LstsqOptions options = reporting();
  const auto fit = [&](const Expr& m) { return lstsq(m, b, options); };
  const auto expected = pulled_back([&](const Exprs& x) { return fit(x[0]); }, {matrix}, g)[0];
  EXPECT_EQ(options.report->setups, 1);
  const auto pullback = std::get<1>(spadix::vjp(exec(), fit)(matrix));
  fill(matrix, not_a_number);
  EXPECT_TRUE(near(values_of(std::get<0>(pullback(g))), expected, 1e-14));

  const auto steps = [](const Exprs& x) {
    Expr state = x[1];
    const auto step = spadix::checkpoint(
        [](const Expr& m, const Expr& y) { return sin(y + matmul(m, lstsq(m, y))); });
    for (int k = 0; k < 3; ++k) state = step(x[0], state);
    return state;
  };
  expect_right_fit_derivatives(steps, {make<Csr<double>>(a), b});
}

TEST(Lstsq, TakesBatches) {
  Generator random(10);
  const auto as = random_view<Batch<double>>(random, 3, 5, 2);
  const auto bs = random_view<Batch<double>>(random, 3, 5, 2);
  const Mat one = random.matrix(5, 2);
  const Mat vector = random.matrix(5, 1);
  const auto member = [](const Batch<double>& all, std::ptrdiff_t m) {
    Mat result(5, 2);
    std::copy_n(list_of(all).begin() + 10 * m, 10, result.elements.begin());
    return result;
  };
  std::array<Numbers, 3> expected;
  for (int m = 0; m < 3; ++m) {
    const std::array<Mat, 3> fits{fit_by_svd(member(as, m), member(bs, m), 0.5),
                                  fit_by_svd(one, member(bs, m)),
                                  fit_by_svd(member(as, m), vector)};
    for (std::size_t k = 0; k < 3; ++k)
      expected[k].insert(expected[k].end(), fits[k].elements.begin(), fits[k].elements.end());
  }
  const auto all_of = [](const Expr& x) {
    return list_of(spadix::evaluate<Batch<double>>(exec(), x));
  };
  const Expr single = make<Csr<double>>(one);
  const Expr b = view_of<double>(vector.elements);
  EXPECT_TRUE(near(all_of(lstsq(as, bs, {0.5})), expected[0], 1e-13));
  EXPECT_TRUE(near(all_of(lstsq(single, bs)), expected[1], 1e-13));
  EXPECT_TRUE(near(evaluated(lstsq(as, b)), expected[2], 1e-13));
  for (const Exprs& x : {Exprs{as, bs}, Exprs{single, bs}, Exprs{as, b}})
    expect_right_fit_derivatives([](const Exprs& y) { return lstsq(y[0], y[1]); }, x);

  ComplexList broken(30, 1);
  broken[25] = infinity;
  EXPECT_ERROR(all_of(lstsq(test::filled(as, broken), bs)),
               "member 2: the matrix holds NaN or infinity");
}

TEST(Lstsq, WalksAMatrixOnceForABatchOfVectors) {
  const Sample a = large_design(0);
  const Expr matrix = expr_of(a);
  Numbers sides = systems::noise(3 * a.rows);
  const auto batch = [&] { return spadix::reshape(view_of<double>(sides), {3, -1, 1}); };
  const auto steps_of = [&](const Expr& b, Numbers& x) {
    const Recorder recorder;
    x = evaluated(spadix::reshape(lstsq(matrix, b), {-1}));
    return std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::lstsq::step");
  };
  Numbers all;
  Numbers last;
  const Expr alone = view_of<double>(Numbers(sides.end() - a.rows, sides.end()));
  EXPECT_LT(steps_of(batch(), all), 2 * steps_of(alone, last));
  EXPECT_LT(relative_error(Numbers(all.end() - a.cols, all.end()), last), 1e-12);
  sides.back() = infinity;
  EXPECT_ERROR(steps_of(batch(), all), "member 2: the right-hand side holds NaN or infinity");
}

TEST(Lstsq, TransposesACooWithoutSortingIt) {
  if (uses_teams()) GTEST_SKIP() << "only a CPU's schedule has this kernel";
  Sample a = no_entries(3000, 100);
  for (int k = 0; k < 2 * a.rows; ++k) a.add(k / 2, k % 2 * 50 + k / 2 % (50 - k % 2), 1 + k % 7);
  const Expr wide = transpose(expr_of(a));
  const Numbers x = product_with(a, systems::noise(a.cols));
  const Expr b = view_of<double>(evaluated(matmul(transpose(expr_of(a)), view_of<double>(x))));
  const Recorder recorder;
  EXPECT_LT(relative_error(evaluated(lstsq(wide, b)), x), 1e-11);
  EXPECT_EQ(
      std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::pattern::permute"), 0);
}

TEST(Lstsq, SaysWhatIsWrong) {
  const Mat a{{1, 0}, {1, 1}, {0, 2}};
  const Mat b{{1}, {2}, {3}};
  EXPECT_ERROR(fit_of(a, Mat{{1}, {2}}), "A is 3 x 2 and b is 2 x 1");
  EXPECT_ERROR(fit_of(a, b, {-1}), "the damping is -1");
  EXPECT_ERROR(fit_of(a, b, {0, not_a_number}), "the tolerance is nan");
  EXPECT_ERROR(fit_of(a, b, {0, 0, 0}), "max_iterations is 0");
  EXPECT_ERROR(fit_of(Mat{{1}, {not_a_number}, {2}}, b), "the matrix holds NaN or infinity");
  EXPECT_ERROR(fit_of(a, Mat{{1, 1}, {1, infinity}, {1, 1}}), "infinity (right-hand side 1)");
  EXPECT_ERROR(fit_of<float>(times_scale(a, 1e-30), times_scale(b, 1e30)), "overflows float");

  // First differences on a ring: large, slow to converge, and with a null vector.
  Sample ring = no_entries(5000, 5000);
  for (int i = 0; i < ring.rows; ++i) {
    ring.add(i, i, 1);
    ring.add(i, (i + 1) % ring.rows, -1);
  }
  EXPECT_ERROR(evaluated(lstsq(expr_of(ring), view_of<double>(systems::noise(5000)), {0, 0, 30})),
               "no convergence (lsqr, 30 iterations, relative residual 0.");
}

TEST(Lstsq, FitsColumnsThatOutgrowACache) {
  if (uses_teams()) GTEST_SKIP() << "only a CPU's schedule has this kernel";
  constexpr int cols = 33'000;
  Generator random(11);
  Sample a = no_entries(4 * cols, cols);
  for (int i = 0; i < a.rows; ++i) {
    a.add(i, i % cols, 100);
    for (int k = 0; k < 4; ++k) a.add(i, random.below(cols), random.value());
  }
  const Numbers x = systems::noise(cols);
  const Expr fit = lstsq(expr_of(a), view_of<double>(product_with(a, x)));
  EXPECT_LT(relative_error(evaluated(fit), x), 1e-12);
}

TEST(Lstsq, StopsSoonerWithATolerance) {
  const Sample a = large_design(0);
  const Expr b = view_of<double>(systems::noise(a.rows));
  LstsqOptions options = reporting();
  const Numbers x = evaluated(lstsq(expr_of(a), b, options));
  const auto iterations = options.report->iterations;
  options.tolerance = 1e-4;
  EXPECT_LT(relative_error(evaluated(lstsq(expr_of(a), b, options)), x), 1e-4);
  EXPECT_LT(2 * options.report->iterations, iterations);
  EXPECT_EQ(options.report->setups, 0);
}

}  // namespace
}  // namespace test
