#include <algorithm>
#include <cmath>
#include <numeric>
#include <spadix/io/matrix_market.hpp>
#include <spadix/ops/implicit/eigen_solver.hpp>
#include <spadix/ops/solvers/direct.hpp>

#include "support/system_matrices.hpp"

namespace test::eigen_solver {
namespace {

namespace detail = spadix::detail;
using spadix::EigenOptions;
using spadix::Preconditioner;
using systems::Entry;
using systems::System;
using Method = EigenOptions::Method;
using Which = EigenOptions::Which;
using Numbers = std::vector<double>;

const double pi = std::acos(-1.0);

/// A pencil with all its eigenvalues. An M without rows is the identity.
struct Problem {
  System a;
  Numbers values;
  System m = {};

  Numbers mass_times(const Numbers& x) const { return m.rows > 0 ? m.times(x) : x; }
};

std::vector<Entry> entries_of(const System& a, double factor = 1, int offset = 0) {
  std::vector<Entry> entries;
  for (int i = 0; i < a.rows; ++i) {
    for (auto p = a.offsets[i]; p < a.offsets[i + 1]; ++p)
      entries.push_back({offset + i, offset + a.columns[p], factor * a.values[p]});
  }
  return entries;
}

System plus(const System& a, std::vector<Entry> more, int rows = 0) {
  for (const Entry& entry : entries_of(a)) more.push_back(entry);
  return systems::from_entries(std::max(rows, a.rows), more);
}

System banded(int n, double middle, double beside) {
  std::vector<Entry> entries;
  for (int i = 0; i < n; ++i) {
    entries.push_back({i, i, middle});
    if (i > 0 && beside != 0)
      entries.insert(entries.end(), {{i, i - 1, beside}, {i - 1, i, beside}});
  }
  return systems::from_entries(n, entries);
}

System kronecker(const System& a, const System& b) {
  std::vector<Entry> entries;
  for (const Entry& x : entries_of(a)) {
    for (const Entry& y : entries_of(b))
      entries.push_back({x.row * b.rows + y.row, x.column * b.rows + y.column, x.value * y.value});
  }
  return systems::from_entries(a.rows * b.rows, entries);
}

enum class Kind { fixed, free, elements };

/// The Laplacian on a square or cube: by differences, or by linear elements with their mass matrix.
Problem grid(int dimensions, int side, Kind kind = Kind::fixed) {
  System line = banded(side, 2, -1);
  if (kind == Kind::free) line = plus(line, {{0, 0, -1}, {side - 1, side - 1, -1}});
  const System mass = kind == Kind::elements ? banded(side, 4, 1) : banded(side, 1, 0);
  Problem p{banded(1, 0, 0), {0}, banded(1, 1, 0)};
  for (int axis = 0; axis < dimensions; ++axis) {
    p.a = plus(kronecker(p.a, mass), entries_of(kronecker(p.m, line)));
    p.m = kronecker(p.m, mass);
    Numbers sums;
    for (int j = 0; j < side; ++j) {
      const double c = std::cos(kind == Kind::free ? pi * j / side : pi * (j + 1) / (side + 1));
      for (const double value : p.values)
        sums.push_back(value + (2 - 2 * c) / (kind == Kind::elements ? 4 + 2 * c : 1));
    }
    p.values = sums;
  }
  if (kind != Kind::elements) p.m = {};
  return p;
}

Problem side_by_side(const std::vector<Problem>& blocks) {
  Problem all;
  for (const Problem& block : blocks) {
    all.a = plus(all.a, entries_of(block.a, 1, all.a.rows), all.a.rows + block.a.rows);
    all.values.insert(all.values.end(), block.values.begin(), block.values.end());
  }
  return all;
}

/// factor A + shift I
Problem moved(Problem p, double factor, double shift) {
  p.a = plus(banded(p.a.rows, shift, 0), entries_of(p.a, factor));
  for (double& value : p.values) value = factor * value + shift;
  return p;
}

/// By bisection on the signs of a dense elimination's pivots, in long double.
Problem with_oracle(const System& a, const System& m = {}) {
  const int n = a.rows;
  const auto count_below = [&](long double shift) {
    std::vector<std::vector<long double>> b(n, std::vector<long double>(n));
    for (const Entry& e : entries_of(a)) b[e.row][e.column] += e.value;
    for (const Entry& e : entries_of(m.rows > 0 ? m : banded(n, 1, 0)))
      b[e.row][e.column] -= shift * e.value;
    int count = 0;
    for (int k = 0; k < n; ++k) {
      count += b[k][k] < 0 ? 1 : 0;
      for (int i = k + 1; i < n; ++i) {
        for (int j = k + 1; j <= i; ++j) b[i][j] -= b[i][k] * b[j][k] / b[k][k];
      }
    }
    return count;
  };
  Problem p{a, {}, m};
  for (int k = 0; k < n; ++k) {
    long double low = -101;
    long double high = 103;
    while (high - low > 1e-13) (count_below((low + high) / 2) > k ? high : low) = (low + high) / 2;
    p.values.push_back(static_cast<double>(low));
  }
  return p;
}

double inner(const Numbers& u, const Numbers& v) {
  return std::inner_product(u.begin(), u.end(), v.begin(), 0.0);
}

void subtract(Numbers& y, double factor, const Numbers& x) {
  for (std::size_t i = 0; i < y.size(); ++i) y[i] -= factor * x[i];
}

std::vector<Numbers> columns_in(const Numbers& by_rows, int cols) {
  std::vector<Numbers> columns(cols);
  for (std::size_t k = 0; k < by_rows.size(); ++k) columns[k % cols].push_back(by_rows[k]);
  return columns;
}

EigenOptions choice(Method method, Which which = Which::smallest, double shift = 0) {
  EigenOptions options{which, shift, method};
  options.report = std::make_shared<spadix::SolveReport>();
  return options;
}

std::vector<Method> methods() {
  return {Method::block, detail::has_direct_solver() ? Method::shift_invert : Method::automatic};
}

struct Found {
  Found(const detail::Operand& a, const std::optional<detail::Operand>& m, int k,
        const EigenOptions& options)
      : solver(ctx, "eigsh", a, m, k, options) {
    const Vector<double> values("w", k);
    const Left<double> vectors("V", a.rows(), k);
    solver.write_pairs(ctx, detail::describe(values).values, detail::describe(vectors).values);
    w = values_of(values);
    v = columns_in(values_of(vectors), k);
  }
  Found(const Problem& p, int k, const EigenOptions& options = {})
      : Found(detail::describe(matrix_of(p.a)),
              p.m.rows > 0 ? std::optional(detail::describe(matrix_of(p.m))) : std::nullopt, k,
              options) {}

  Numbers solved(const Numbers& by_rows) const {
    const Dense<double> b("b", v[0].size(), v.size());
    const Left<double> z("z", v[0].size(), v.size());
    set_values(b, by_rows);
    solver.solve_projected(ctx, "eigsh", detail::describe(b).values, detail::describe(z).values);
    return values_of(z);
  }

  detail::Context ctx = detail::make_context(exec()).with_pool();
  detail::EigenSolver solver;
  Numbers w;
  std::vector<Numbers> v;
};

void expect_projected_solve(const Problem& p, const Found& found) {
  const auto k = static_cast<int>(found.w.size());
  const Numbers sides = systems::noise(p.a.rows * k);
  const auto z = columns_in(found.solved(sides), k);
  for (int j = 0; j < k; ++j) {
    Numbers r = columns_in(sides, k)[j];
    for (const Numbers& v : found.v) {
      const Numbers mv = p.mass_times(v);
      subtract(r, inner(v, r), mv);
      EXPECT_LE(std::abs(inner(mv, z[j])), 1e-11 * std::sqrt(inner(mv, mv) * inner(z[j], z[j])));
    }
    subtract(r, 1, p.a.times(z[j]));
    subtract(r, -found.w[j], p.mass_times(z[j]));
    EXPECT_LT(std::sqrt(inner(r, r) / p.a.rows), 1e-6) << "column " << j;
  }
}

/// Checks all that the solver promises, and the projected solve unless the count cuts a cluster.
void expect_pairs(const Problem& p, int k, const EigenOptions& options) {
  const Found found(p, k, options);
  SCOPED_TRACE(testing::Message() << k << " of " << p.a.rows << " by " << options.report->method);
  const auto distance = [&](double x) {
    return options.which == Which::nearest   ? std::abs(x - options.shift)
           : options.which == Which::largest ? -x
                                             : x;
  };
  const auto by_distance = [&](Numbers values) {
    for (double& value : values) value = distance(value);
    std::sort(values.begin(), values.end());
    return values;
  };
  const Numbers expected = by_distance(p.values);
  const double size = std::max(std::abs(expected.front()), std::abs(expected.back()));
  const detail::Spectrum& spectrum = found.solver.spectrum();
  EXPECT_TRUE(std::is_sorted(found.w.begin(), found.w.end()));
  for (int j = 0; j < k; ++j) {
    EXPECT_NEAR(by_distance(found.w)[j], expected[j], 1e-12 * size) << "value " << j;
    EXPECT_LE(spectrum.wanted[j].error, 1e-7 * size);
    const Numbers& v = found.v[j];
    const Numbers mv = p.mass_times(v);
    Numbers r = p.a.times(v);
    subtract(r, found.w[j], mv);
    EXPECT_LE(std::sqrt(inner(r, r) / inner(mv, mv)), 1e-7 * std::abs(found.w[j]) + 1e-9 * size);
    for (int i = 0; i <= j; ++i) EXPECT_NEAR(inner(found.v[i], mv), i == j ? 1 : 0, 1e-12);
    double largest = 0;
    for (const double x : v) largest = std::max(largest, std::abs(x));
    const auto pivot =
        std::find_if(v.begin(), v.end(), [&](double x) { return std::abs(x) >= 0.9 * largest; });
    EXPECT_EQ(pivot - v.begin(), found.solver.pivots()[j]);
    EXPECT_GT(*pivot, 0);
  }

  bool touches = false;
  for (const auto& next : {spectrum.below, spectrum.above}) {
    for (const auto& own : spectrum.wanted)
      touches |= next && std::abs(next->value - own.value) <= next->error + own.error;
  }
  EXPECT_EQ(touches, k < p.a.rows && expected[k] - expected[k - 1] <= 1e-12 * size);
  if (!touches) expect_projected_solve(p, found);
}

TEST(EigenSolver, MatchesADenseOracleForEveryCount) {
  for (const int n : {1, 2, 7, 36}) {
    std::vector<Entry> entries;
    const Numbers numbers = systems::noise(n * n);
    for (int k = 0; k < n * n; k += 2)
      entries.insert(entries.end(), {{k / n, k % n, numbers[k]}, {k % n, k / n, numbers[k]}});
    const System a = systems::from_entries(n, entries);
    for (const Problem& p : {with_oracle(a), with_oracle(a, banded(n, 1.1, 0.4))}) {
      for (const int k : {1, (n + 1) / 2, n}) {
        expect_pairs(p, k, choice(Method::automatic));
        expect_pairs(p, k, choice(Method::automatic, Which::largest));
        expect_pairs(p, k, choice(Method::automatic, Which::nearest, 0.3));
      }
    }
  }
  EXPECT_TRUE(Found(grid(1, 5), 0).w.empty());
  EXPECT_TRUE(Found(Problem{}, 0).w.empty());
}

TEST(EigenSolver, FindsEveryEqualValueOfAGrid) {
  for (const Method method : methods()) {
    for (const Kind kind : {Kind::fixed, Kind::free, Kind::elements}) {
      expect_pairs(grid(2, 13, kind), 6, choice(method));
      expect_pairs(grid(2, 13, kind), 3, choice(method, Which::largest));
    }
    expect_pairs(grid(3, 6), 11, choice(method));
    expect_pairs(grid(3, 6), 5, choice(method));
    expect_pairs(moved(grid(2, 13), 1, -1.3), 4, choice(method));
  }
}

TEST(EigenSolver, TakesEveryPreconditioner) {
  for (const auto kind : {Preconditioner::ilu, Preconditioner::jacobi, Preconditioner::none}) {
    EigenOptions options = choice(Method::block);
    options.preconditioner = kind;
    expect_pairs(grid(2, 11, Kind::free), 3, options);
  }
}

TEST(EigenSolver, FindsThoseNearAShift) {
  const Problem square = grid(2, 13);
  const Problem pencil = grid(2, 13, Kind::elements);
  for (const double shift : {-3.0, 0.0, 0.05, 1.7, square.values[15], 4.0, 7.95, 9.0})
    expect_pairs(square, 4, choice(Method::automatic, Which::nearest, shift));
  expect_pairs(pencil, 5, choice(Method::automatic, Which::nearest, pencil.values[2]));
  for (const Problem& p : {grid(2, 4, Kind::elements), pencil})
    EXPECT_NEAR(Found(p, 1, {Which::nearest, 1e30}).w[0], p.values.back(), 1e-12);
  expect_pairs(grid(1, 110), 2, choice(Method::block, Which::nearest, 0.01));
  expect_pairs(moved(grid(1, 110), 1, -0.02), 2, choice(Method::block, Which::nearest, 0));
}

TEST(EigenSolver, TakesMoreEqualValuesThanItsBlockHolds) {
  std::vector<Problem> pieces(20, grid(1, 7, Kind::free));
  pieces.push_back({systems::from_entries(3, {}), {0, 0, 0}});
  const Problem graph = side_by_side(pieces);
  for (const Method method : methods()) {
    for (const int k : {1, 5, 23}) expect_pairs(graph, k, choice(method));
    expect_pairs(graph, 3, choice(method, Which::largest));
    expect_pairs({banded(120, 1, 0), Numbers(120, 1)}, 4, choice(method));
    expect_pairs({systems::from_entries(120, {}), Numbers(120, 0)}, 2, choice(method));
  }
  expect_pairs(graph, 3, choice(Method::automatic, Which::nearest, graph.values[3]));
}

TEST(EigenSolver, FindsAModeThatTheMultigridOverlooks) {
  const Problem hidden{banded(2, 1, 0.99), {0.01, 1.99}};
  expect_pairs(side_by_side({grid(2, 20), hidden}), 2, choice(Method::block));
}

TEST(EigenSolver, FindsTheRigidMotionsOfAFreeTruss) {
  constexpr int side = 9;
  std::vector<Entry> entries;
  for (int node = 0; node < side * side; ++node) {
    for (const auto& [dx, dy] : {std::pair(1, 0), std::pair(0, 1), std::pair(1, 1)}) {
      if (node % side + dx == side || node / side + dy == side) continue;
      const int other = node + dx + dy * side;
      const std::vector<std::pair<int, int>> strain{
          {2 * node, -dx}, {2 * node + 1, -dy}, {2 * other, dx}, {2 * other + 1, dy}};
      for (const auto& [i, x] : strain) {
        for (const auto& [j, y] : strain) entries.push_back({i, j, 0.3 * x * y});
      }
    }
  }
  const Problem body{systems::from_entries(2 * side * side, entries), {}};
  const double first = Found(body, 100).w[3];
  for (const Method method : methods()) {
    EigenOptions options = choice(method);
    options.block_size = 2;
    const Found found(body, 4, options);
    for (int j = 0; j < 3; ++j) EXPECT_NEAR(found.w[j], 0, 1e-14);
    EXPECT_NEAR(found.w[3], first, 1e-13);
    expect_projected_solve(body, found);
  }
}

TEST(EigenSolver, IsAccurateForTheLowModesOfAStiffMatrix) {
  for (const Method method : methods()) {
    for (const int n : {40, 1500}) {
      // A penalty fixes the first unknown.
      const System a = plus(banded(n + 1, 2, -1), {{0, 0, 1e30}});
      for (const auto& given :
           {detail::describe(matrix_of(a)), detail::describe(matrix_of<float>(a))}) {
        const Found found(given, std::nullopt, 2, choice(method));
        for (int j = 0; j < 2; ++j) {
          const double angle = pi * (j + 1) / (n + 1);
          EXPECT_NEAR(found.w[j] / std::pow(2 * std::sin(angle / 2), 2), 1, 1e-9);
          for (int i = 0; i <= n; i += 7)
            ASSERT_NEAR(found.v[j][i] * std::sqrt((n + 1) / 2.0), std::sin(angle * i), 1e-6);
        }
      }
    }
  }
}

TEST(EigenSolver, RepeatsBitForBitAndAtAnyScale) {
  for (const Method method : methods()) {
    const Problem p = grid(2, 12);
    const Found found(p, 3, choice(method));
    EXPECT_EQ(Found(p, 3, choice(method)).v, found.v);
    EXPECT_EQ(Found(moved(p, 0x1p-600, 0), 3, choice(method)).v, found.v);
    for (const double factor : {1e-20, 1e20}) expect_pairs(moved(p, factor, 0), 3, choice(method));
    expect_pairs(moved(p, 1, 1e5), 1, choice(method));
  }
}

TEST(EigenSolver, SolvesForNothingWithinTheSpanAndRefusesACutCluster) {
  const Problem p = grid(2, 12);
  const Found found(p, 2, choice(Method::block));
  Numbers b(std::size_t{2} * p.a.rows);
  for (std::size_t i = 0; i < found.v[0].size(); ++i) b[2 * i] = found.v[1][i];
  for (const double z : found.solved(b)) ASSERT_NEAR(z, 0, 1e-13);
  b[1] = 1;
  EXPECT_ERROR(found.solved(b), "eigenvector 1 has no derivative");
  b[1] = not_a_number;
  EXPECT_ERROR(found.solved(b), "NaN or infinity");
}

TEST(EigenSolver, NamesWhatIsWrong) {
  const System a = grid(2, 12).a;
  const auto run = [&](const System& k, const System& m = {}, const EigenOptions& options = {}) {
    return Found({k, {}, m}, 2, options).w;
  };
  EXPECT_NEAR(run(plus(a, {{3, 77, 1e-15}}))[0], run(a)[0], 1e-14);
  EXPECT_ERROR(run(plus(a, {{3, 77, 1e-6}})),
               "not symmetric: it has 1e-06 at (3, 77), and 0 at (77, 3)");
  EXPECT_ERROR(run(a, plus(a, {{1, 0, 0.5}})), "M is not symmetric");
  EXPECT_ERROR(run(plus(a, {{5, 6, not_a_number}})), "NaN or infinity, at (5, 6)");
  EXPECT_ERROR(run(a, plus(a, {{7, 7, infinity}})), "M holds NaN or infinity");
  EXPECT_ERROR(run(a, plus(a, {{9, 9, -4}})),
               "M is not positive definite: its diagonal entry in row 9 is 0");
  EXPECT_ERROR(run(a, moved(grid(2, 12), 1, -0.2).a), "M is not positive definite");
  EXPECT_ERROR(run(a, grid(2, 12, Kind::free).a), "M is not positive definite");

  EigenOptions options = choice(Method::block);
  options.max_iterations = 2;
  EXPECT_ERROR(run(a, {}, options), "no convergence (lobpcg+amg, 2 iterations, relative residual");
  options.block_size = 5;
  EXPECT_ERROR(run(a, {}, options), "spadix::eigsh: block_size is 5");
  options.tolerance = -1;
  EXPECT_ERROR(run(a, {}, options), "tolerance is -1");
  EXPECT_ERROR(run(a, {}, choice(Method::block, Which::smallest, 2)), "only Which::nearest");
  if (!detail::has_direct_solver()) {
    EXPECT_ERROR(run(a, {}, choice(Method::shift_invert)), "needs MUMPS");
  }
}

using EigenSolverOnData = WithData;

TEST_F(EigenSolverOnData, MatchesSciPy) {
  // The three smallest and largest by scipy.linalg.eigvalsh, and the three nearest to 1 by
  // scipy.sparse.linalg.eigsh with sigma=1 and tol=0.
  const std::vector<std::pair<std::string, Numbers>> cases{
      {"494_bus",
       {0.0124223751351, 0.0791487895189, 0.156260631899, 20063.5254796, 20111.6163966,
        30005.1417641, 0.938272354441, 0.993369676574, 1.02472047449}},
      {"bcsstk03",
       {29410.2046404, 29532.9984581, 54720.134144, 139335910957, 199734494821, 199734494821,
        29410.2046404, 29532.998458, 54720.134144}},
      {"hangGlider_2",
       {-2890.74647951, -2870.10105885, -2689.26077292, 3835.17154087, 4311.51635332, 5042.84907821,
        0.992071002638, 0.996927611895, 1.00071086063}},
      {"reorientation_1",
       {-1708297.7252, -1471531.05271, -1352821.469, 335060106.122, 342129865.719, 1033517582.47,
        0.00141986578334, 0.00349711395984, 1.29384273379}},
      {"tumorAntiAngiogenesis_2",
       {-115.475143784, -35.3400711306, -32.5824616402, 19542.4200918, 26128.2148517, 515246.770641,
        0.975070387614, 0.995573135702, 1.01033179561}}};
  for (const auto& [name, values] : cases) {
    const auto a =
        spadix::read_matrix_market<Csr<double>>(exec(), data_path("systems/" + name + ".mtx.gz"));
    const double* expected = values.data();
    for (const Which which : {Which::smallest, Which::largest, Which::nearest}) {
      if (which == Which::nearest && !detail::has_direct_solver()) continue;
      const Found found(detail::describe(a), std::nullopt, 3,
                        {which, which == Which::nearest ? 1.0 : 0.0});
      for (const double w : found.w) EXPECT_NEAR(w / *expected++, 1, 1e-8) << name;
    }
  }
}

}  // namespace
}  // namespace test::eigen_solver
