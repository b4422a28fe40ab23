#include <cmath>
#include <numeric>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/solvers/level_matrix.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/multigrid.hpp>
#include <spadix/spadix.hpp>

#include "support/system_matrices.hpp"
#include "support/tools.hpp"

namespace test::multigrid {
namespace {

namespace detail = spadix::detail;
using spadix::Krylov;
using spadix::SolveOptions;
using systems::Coefficient;
using systems::Entry;
using systems::noise;
using systems::System;
using Numbers = std::vector<double>;

SolveOptions amg(Krylov method = Krylov::cg) { return {method, spadix::Preconditioner::amg}; }

template <class View = Dense<double>>
View columns_of(const Numbers& by_rows, int cols) {
  View view("columns", by_rows.size() / cols, cols);
  set_values(view, by_rows);
  return view;
}

/// Each value becomes change(row, column, value).
template <class Change>
System changed(System a, const Change& change) {
  for (int i = 0; i < a.rows; ++i) {
    for (auto p = a.offsets[i]; p < a.offsets[i + 1]; ++p)
      a.values[p] = change(i, a.columns[p], a.values[p]);
  }
  return a;
}

System scaled(const System& a, double factor) {
  return changed(a, [&](int, int, double value) { return factor * value; });
}

std::vector<Entry> entries_in(const System& a) {
  std::vector<Entry> entries;
  changed(a, [&](int i, int j, double value) {
    entries.push_back({i, j, value});
    return value;
  });
  return entries;
}

void add_spring(std::vector<Entry>& entries, int i, int j, double stiffness = 1) {
  entries.insert(entries.end(),
                 {{i, i, stiffness}, {i, j, -stiffness}, {j, i, -stiffness}, {j, j, stiffness}});
}

double inner(const Numbers& u, const Numbers& v) {
  return std::inner_product(u.begin(), u.end(), v.begin(), 0.0);
}

struct Cycle {
  Cycle(const System& a, const SolveOptions& options) : cycle(ctx, operand(a), options) {}
  Cycle(const System& a, const Cycle& before) : cycle(ctx, operand(a), before.cycle) {}

  detail::Operand operand(const System& a) const {
    return detail::in_row_order(ctx, detail::describe(matrix_of(a)));
  }
  Numbers operator()(const Numbers& r, bool transposed = false, int cols = 1) const {
    const auto z = columns_of(Numbers(r.size(), not_a_number), cols);
    cycle.apply(ctx, transposed, detail::describe(columns_of(r, cols)).values,
                detail::describe(z).values);
    ctx.fence();
    return values_of(z);
  }
  /// The entries of all levels over those of the finest.
  double complexity() const {
    double entries = 0;
    for (const auto& size : cycle.sizes()) entries += static_cast<double>(size.entries);
    return entries / static_cast<double>(cycle.sizes()[0].entries);
  }

  detail::Context ctx = detail::make_context(exec());
  detail::Multigrid cycle;
};

/// Solves a system that has a solution, and checks the residual on the host.
template <class Scalar = double>
std::int64_t iterations(const System& a, SolveOptions options = amg(), bool transposed = false) {
  options.tolerance = std::is_same_v<Scalar, float> ? 1e-5 : 1e-8;
  options.report = std::make_shared<spadix::SolveReport>();
  const Numbers b = a.times(noise(a.rows), transposed);
  const spadix::Expr matrix = matrix_of<Scalar>(a);
  const auto x = spadix::evaluate<Vector<Scalar>>(
      exec(), spadix::solve(transposed ? transpose(matrix) : matrix, view_of<Scalar>(b), options));
  EXPECT_LT(a.residual(b, values_of(x), transposed), 2 * options.tolerance);
  return options.report->iterations;
}

SolveOptions for_body(const systems::Elasticity& body) {
  SolveOptions options = amg();
  options.block_size = body.motions == 6 ? 3 : 2;
  options.near_null_space = columns_of(body.rigid_motions, body.motions);
  return options;
}

TEST(Multigrid, InvertsATinyMatrix) {
  // The second needs pivots off the diagonal.
  for (const System& a :
       {systems::from_entries(1, {{0, 0, -4}}),
        systems::from_entries(
            3, {{0, 0, 1}, {0, 1, 1}, {1, 0, 1}, {1, 1, 1}, {1, 2, 2}, {2, 1, 3}, {2, 2, 1e-9}}),
        systems::convection(9, 20), systems::helmholtz(10, 5)}) {
    const Cycle inverse(a, amg(Krylov::gmres));
    const Numbers b = noise(a.rows);
    EXPECT_LT(a.residual(b, inverse(b)), 1e-11) << a.rows;
    EXPECT_LT(a.residual(b, inverse(b, true), true), 1e-11) << a.rows;
  }
  EXPECT_TRUE(Cycle(System{}, amg())({}).empty());
}

TEST(Multigrid, IsSymmetricAndPositiveDefiniteForSuchAMatrix) {
  const systems::Elasticity plate = systems::elasticity(12, 6);
  SolveOptions options = for_body(plate);
  options.method = Krylov::minres;
  for (const auto& [a, chosen] :
       {std::pair(systems::diffusion(2, 13, Coefficient::inclusions), amg(Krylov::gmres)),
        std::pair(systems::diffusion(2, 13, Coefficient::smooth, systems::Boundary::neumann),
                  amg(Krylov::minres)),
        std::pair(plate.stiffness, options)}) {
    const std::size_t n = a.rows;
    Numbers m(n * n);
    for (std::size_t i = 0; i < n; ++i) m[i * n + i] = 1;
    const Cycle cycle(a, chosen);
    ASSERT_GT(cycle.cycle.sizes().size(), 1U);
    m = cycle(m, false, a.rows);
    double skew = 0;
    for (std::size_t k = 0; k < n * n; ++k)
      skew = std::max(skew, std::abs(m[k] - m[k % n * n + k / n]));
    EXPECT_LT(skew, 1e-9 * *std::max_element(m.begin(), m.end()));
    for (std::size_t k = 0; k < n; ++k) {
      ASSERT_GT(m[k * n + k], 0) << "pivot " << k;
      for (std::size_t i = k + 1; i < n; ++i) {
        for (std::size_t j = k + 1; j < n; ++j)
          m[i * n + j] -= m[i * n + k] * m[k * n + j] / m[k * n + k];
      }
    }
  }
}

TEST(Multigrid, AppliesItsTranspose) {
  std::vector<Entry> one_way = entries_in(systems::convection(40, 0.5));
  for (int i = 0; i < 1500; i += 7) one_way.push_back({i, i + 83, -0.01});
  for (const System& a : {systems::convection(40, 10, systems::Differences::upwind),
                          systems::from_entries(1600, one_way),
                          changed(systems::diffusion(2, 40),
                                  [](int i, int, double v) { return i % 3 == 0 ? -v : v; })}) {
    const Cycle cycle(a, amg(Krylov::gmres));
    const Numbers u = noise(a.rows, 1);
    const Numbers v = noise(a.rows, 2);
    const double expected = inner(u, cycle(v));
    EXPECT_NEAR(inner(cycle(u, true), v), expected, 1e-11 * std::abs(expected));
    EXPECT_GT(std::abs(inner(cycle(u), v) - expected), 1e-3 * std::abs(expected));
    EXPECT_LT(iterations(a, amg(Krylov::gmres), true), 35);
    EXPECT_LT(iterations(a, amg(Krylov::bicgstab)), 35);
  }
}

TEST(Multigrid, TakesColumnsOfAnySizeTogether) {
  const systems::Elasticity cube = systems::elasticity(5, 4, 4);
  const Numbers sizes{1, 1e-200, 0, -1e200, 3, 1e-30, -2, 1e50};
  for (const auto& [a, options] :
       {std::pair(systems::diffusion(2, 31), amg()), std::pair(cube.stiffness, for_body(cube))}) {
    const Cycle cycle(a, options);
    const Numbers r = noise(a.rows);
    const Numbers z = cycle(r);
    for (const int cols : {4, 8}) {  // a CPU takes the second side by side
      Numbers all;
      for (const double element : r) {
        for (int j = 0; j < cols; ++j) all.push_back(element * sizes[j]);
      }
      all = cycle(all, false, cols);
      for (std::size_t k = 0; k < all.size(); ++k)
        ASSERT_NEAR(all[k], z[k / cols] * sizes[k % cols], 1e-4 * std::abs(sizes[k % cols])) << k;
    }
  }
}

TEST(Multigrid, RepeatsBitForBit) {
  const System a = systems::diffusion(3, 18, Coefficient::inclusions);
  EXPECT_EQ(Cycle(a, amg())(noise(a.rows)), Cycle(a, amg())(noise(a.rows)));
}

TEST(Multigrid, NeedsFewIterationsOnDiffusion) {
  for (const Coefficient coefficient : {Coefficient::smooth, Coefficient::inclusions}) {
    for (const System& a :
         {systems::diffusion(2, 70, coefficient), systems::diffusion(3, 16, coefficient)}) {
      EXPECT_LT(iterations(a), 16);
      EXPECT_LT(Cycle(a, amg()).complexity(), 1.9);
    }
  }
  EXPECT_LT(iterations(systems::anisotropic(60, 1e-3)), 14);
}

TEST(Multigrid, CoarsensAStencilWhoseEntriesAreAllSmall) {
  // Trilinear elements: the largest entry beside the diagonal is a sixteenth of it.
  constexpr int side = 14;
  std::vector<Entry> entries;
  for (int k = 0; k < 27 * side * side * side; ++k) {
    const int i = k / 27;
    int j = 0;
    int moves = 0;
    for (int step = 1, digit = 1; digit < 27 && j >= 0; step *= side, digit *= 3) {
      const int move = k % 27 / digit % 3 - 1;
      const int place = i / step % side + move;
      j = place < 0 || place >= side ? -1 : j + place * step;
      moves += std::abs(move);
    }
    if (j >= 0) entries.push_back({i, j, moves == 0 ? 32.0 : moves == 1 ? 0.0 : moves - 4.0});
  }
  const System a = systems::from_entries(side * side * side, entries);
  EXPECT_GT(Cycle(a, amg()).cycle.sizes().size(), 1U);
  EXPECT_LT(iterations(a), 11);
}

TEST(Multigrid, FollowsTheRigidMotionsOfABody) {
  const systems::Elasticity beam = systems::elasticity(24, 2, 2);
  SolveOptions options = for_body(beam);
  const auto with_motions = iterations(beam.stiffness, options);
  EXPECT_LT(with_motions, 22);
  options.near_null_space = columns_of<Left<float>>(beam.rigid_motions, 6);
  EXPECT_NEAR(iterations(beam.stiffness, options), with_motions, 1);
  options.near_null_space = {};
  EXPECT_GT(iterations(beam.stiffness, options), with_motions + 10);
}

TEST(Multigrid, TakesMotionsThatAreDependentOrAboutAFarPoint) {
  const systems::Elasticity plate = systems::elasticity(30, 10);
  SolveOptions options = for_body(plate);
  const auto usual = iterations(plate.stiffness, options);
  Numbers motions;
  for (int i = 0; i < plate.stiffness.rows; ++i) {
    const double* own = &plate.rigid_motions[3 * std::size_t(i)];
    motions.insert(motions.end(), {1e100 * own[0], own[0], own[1], own[2] + 1e4 * own[1]});
  }
  options.near_null_space = columns_of(motions, 4);
  EXPECT_LE(iterations(plate.stiffness, options), usual + 3);
}

TEST(Multigrid, FollowsOneVectorOfBothSigns) {
  const System plain = systems::diffusion(2, 50);
  Numbers vector = noise(plain.rows);
  for (double& element : vector) element = std::copysign(std::exp(3 * element), element);
  SolveOptions options = amg();
  options.near_null_space = view_of<double>(vector);
  const System a =
      changed(plain, [&](int i, int j, double value) { return value / (vector[i] * vector[j]); });
  EXPECT_LE(iterations(a, options), iterations(plain) + 2);
}

TEST(Multigrid, LeavesFixedUnknownsToTheSmoother) {
  const System a = systems::diffusion(2, 50, Coefficient::smooth, systems::Boundary::neumann);
  const auto is_fixed = [](int i) { return i < 50 || i % 97 == 0; };
  const auto eliminate = [&](int i, int j, double value) {
    return !is_fixed(i) && !is_fixed(j) ? value : i == j ? 1 : 0;
  };
  EXPECT_LT(iterations(changed(a, eliminate)), 14);
  const auto clear_rows = [&](int i, int j, double v) { return !is_fixed(i) ? v : i == j ? 1 : 0; };
  EXPECT_LT(iterations(changed(a, clear_rows), amg(Krylov::gmres)), 22);
  for (const double penalty : {1e10, 1e30}) {
    const auto penalize = [&](int i, int j, double v) {
      return i == j && is_fixed(i) ? penalty : v;
    };
    EXPECT_LT(iterations(changed(a, penalize)), 16);
  }
  // Here a node may have one of its two unknowns fixed.
  const systems::Elasticity plate = systems::elasticity(30, 10);
  EXPECT_LT(iterations(changed(plate.stiffness, eliminate), for_body(plate)), 22);
}

TEST(Multigrid, OnlySmoothsWhereNothingCanBeAggregated) {
  const System mesh = systems::anisotropic(30, 1);
  for (const double beside : {0.0, -0.01, 0.5}) {
    const System a = changed(mesh, [&](int i, int j, double v) { return i == j ? v : beside; });
    EXPECT_EQ(Cycle(a, amg()).cycle.sizes().size(), 1U);
    EXPECT_LT(iterations(a), 9);
  }
  // With so many vectors, no level would be smaller than this one.
  SolveOptions options = amg();
  options.near_null_space = columns_of(noise(mesh.rows * 20), 20);
  EXPECT_EQ(Cycle(mesh, options).cycle.sizes().size(), 1U);
  EXPECT_LT(iterations(mesh, options), 45);
}

TEST(Multigrid, SolvesSingularSystemsThatHaveASolution) {
  const System a = systems::diffusion(2, 60, Coefficient::smooth, systems::Boundary::neumann);
  EXPECT_LT(iterations(a), 14);
  EXPECT_LT(iterations(a, amg(Krylov::gmres)), 14);
  EXPECT_LT(iterations<float>(a), 10);
  // Each of these chains shrinks to one unknown, whose diagonal entry is rounding alone.
  std::vector<Entry> entries = entries_in(systems::diffusion(2, 30));
  for (int i = 900; i < 3900; ++i) {
    if (i % 6 != 0) add_spring(entries, i - 1, i, 1 + 0.1 * (i % 7));
  }
  EXPECT_LT(iterations(systems::from_entries(3900, entries)), 14);
  EXPECT_ERROR(spadix::evaluate<Vector<double>>(
                   exec(), spadix::solve(matrix_of(a), view_of<double>(Numbers(a.rows, 1)), amg())),
               "spadix::solve");
}

TEST(Multigrid, StaysSparseOnHubsAndRandomGraphs) {
  constexpr int n = 50 * 50;
  std::vector<Entry> hub = entries_in(systems::diffusion(2, 50));
  std::vector<Entry> graph;
  const Numbers ends = noise(4 * n);
  for (int i = 1; i < n; ++i) add_spring(hub, 0, i, 0.01);
  for (int k = 0; k < 4 * n; ++k) add_spring(graph, k / 4, static_cast<int>((ends[k] + 1) / 2 * n));
  graph.push_back({0, 0, 1});
  for (const auto& entries : {hub, graph}) {
    const System a = systems::from_entries(n, entries);
    EXPECT_LT(Cycle(a, amg()).complexity(), 2.5);
    EXPECT_LT(iterations(a), 20);
  }
}

TEST(Multigrid, DoesNotCareForTheMatrixsSizeOrSign) {
  const System a = systems::diffusion(2, 40);
  const auto usual = iterations(a);
  const auto in_float = iterations<float>(a);
  EXPECT_LT(in_float, usual);
  for (const double factor : {1e-30, 1e30}) {
    EXPECT_NEAR(iterations(scaled(a, factor)), usual, 1);
    EXPECT_NEAR(iterations<float>(scaled(a, factor)), in_float, 1);
  }
  const Numbers r = noise(a.rows);
  const double energy = inner(r, Cycle(a, amg())(r));
  for (const double factor : {0x1p-960, 0x1p960})
    EXPECT_NEAR(factor * inner(r, Cycle(scaled(a, factor), amg())(r)), energy, 1e-6 * energy);
  EXPECT_NEAR(iterations(scaled(a, -1), amg(Krylov::gmres)), usual, 1);
  EXPECT_NEAR(iterations(scaled(a, -1), amg(Krylov::minres)), usual, 2);
}

TEST(Multigrid, TurnsToDoubleWhereAFloatWouldLoseAStiffRegion) {
  const System mild = systems::diffusion(2, 64, Coefficient::inclusions);
  std::vector<Entry> entries;
  for (const Entry& entry : entries_in(mild)) {
    if (entry.row < entry.column)
      add_spring(entries, entry.row, entry.column, entry.value < -10 ? 1e9 : 1);
  }
  for (int i = 0; i < 64; ++i) entries.push_back({i, i, 1});
  const System a = systems::from_entries(mild.rows, entries);
  const Cycle cycle(a, amg());
  // The energy of a preconditioned vector is at most that of the exact solution.
  const Numbers r(a.rows, 1);
  const Numbers z = cycle(r);
  EXPECT_NEAR(inner(z, a.times(z)) / inner(z, r), 0.75, 0.25);
}

TEST(Multigrid, KeepsItsAggregatesForNewValues) {
  const System before = systems::diffusion(2, 50, Coefficient::constant);
  const System after = systems::diffusion(2, 50);
  const Numbers r = noise(after.rows);
  auto K = spadix::factorize(exec(), matrix_of(before), amg());
  const Recorder recorder;
  K.update(matrix_of(after));
  using testing::Contains;
  EXPECT_THAT(recorder.kernels, Contains("spadix::amg::smooth"));
  EXPECT_THAT(recorder.kernels, testing::Not(Contains("spadix::amg::roots")));
  const auto x = spadix::evaluate<Vector<double>>(exec(), spadix::solve(K, view_of<double>(r)));
  EXPECT_LT(after.residual(r, values_of(x)), 1e-9);

  const Cycle first(before, amg());
  const Numbers z = first(r);
  EXPECT_EQ(Cycle(before, Cycle(after, first))(r), z);
  const Numbers updated = Cycle(after, first)(r);
  EXPECT_NEAR(inner(updated, after.times(updated)) / inner(updated, r), 0.8, 0.2);
  EXPECT_THROW(Cycle(scaled(after, 0), first), detail::SolveFailure);
  EXPECT_ERROR(Cycle(systems::diffusion(2, 3), first), "has 9 rows");
  EXPECT_EQ(first(r), z);
}

TEST(Multigrid, AggregatesAfreshWhereNewValuesNeedWhatTheOldDidNot) {
  const System after = systems::diffusion(2, 50, Coefficient::constant);
  const Numbers r = noise(after.rows);
  const Cycle fresh(after, amg());
  const System half_fixed = changed(after, [](int i, int j, double value) {
    return i % 50 < 25 || j % 50 < 25 ? (i == j ? 1 : 0) : value;
  });
  EXPECT_EQ(Cycle(after, Cycle(half_fixed, amg()))(r), fresh(r));
  const Numbers ones(after.rows, 1);
  // After a short time step, it is the coarse levels that lack aggregates.
  for (const double mass : {5, 12}) {
    const System before =
        changed(after, [&](int i, int j, double v) { return i == j ? v + mass : v; });
    const Numbers z = Cycle(after, Cycle(before, amg()))(ones);
    EXPECT_GT(inner(z, ones), 0.5 * inner(fresh(ones), ones));
  }
}

TEST(Multigrid, NamesWhatIsWrongWithItsInput) {
  const System a = systems::diffusion(2, 12);
  const auto with_entry = [&](int row, int column, double value) {
    return changed(a, [&](int i, int j, double v) { return i == row && j == column ? value : v; });
  };
  EXPECT_ERROR(Cycle(with_entry(7, 7, 0), amg()), "row 7 is absent or zero, so it needs");
  EXPECT_THROW(Cycle(systems::stokes(4), amg(Krylov::minres)), detail::SolveFailure);
  for (const double bad : {not_a_number, infinity}) {
    EXPECT_ERROR(Cycle(with_entry(7, 7, bad), amg()), "holds NaN or infinity");
    EXPECT_ERROR(Cycle(with_entry(7, 8, bad), amg(Krylov::gmres)), "holds NaN or infinity");
  }
  SolveOptions options = amg();
  for (const int block : {0, -1, 5, 72}) {
    options.block_size = block;
    EXPECT_ERROR(iterations(a, options), "block_size is " + std::to_string(block));
  }
  const auto with_vectors = [&](const auto& vectors) {
    options = amg();
    options.near_null_space = vectors;
    iterations(a, options);
  };
  EXPECT_ERROR(with_vectors(view_of<double>(noise(5))), "a vector of 5, but must have");
  EXPECT_ERROR(with_vectors(columns_of(noise(288), 144)), "is 2 x 144, but must have");
  EXPECT_ERROR(with_vectors(columns_of(noise(144 * 65), 65)), "65 vectors, but multigrid takes");
  EXPECT_ERROR(with_vectors(Dense<double>("none", 144, 0)), "a column for each vector");
  EXPECT_ERROR(with_vectors(matrix_of(a)), "must be a dense view");
  EXPECT_ERROR(with_vectors(view_of<double>(Numbers(144))), "vector 0 of near_null_space is zero");
  Numbers vectors = noise(288);
  vectors[101] = not_a_number;
  EXPECT_ERROR(with_vectors(columns_of(vectors, 2)), "vector 1 of near_null_space holds NaN");
}

template <class Scalar>
void check_level_matrix(const System& a, bool transposed, bool for_one_column) {
  const detail::Context ctx = detail::make_context(exec());
  const auto array = [](const auto& view) { return detail::describe(view).values; };
  const auto column = [](const Numbers& numbers) { return columns_of<Dense<Scalar>>(numbers, 1); };
  Numbers scales = noise(a.rows, 1);
  for (double& scale : scales) scale += 2;
  const Numbers x = noise(a.rows, 2);
  const Numbers u = noise(a.rows, 3);
  const detail::Array factors = array(columns_of(scales, 1));
  const detail::Operand matrix = detail::describe(matrix_of(a));
  const detail::LevelMatrix level(ctx, detail::scalar_type_of<Scalar>(),
                                  transposed ? matrix.transposed() : matrix, {factors, transposed},
                                  {factors}, for_one_column);
  const auto y = column(u);
  const detail::Array in = array(column(x));
  const detail::Array out = array(y);
  level.update(ctx, -2, in, {3, &out}, {5, &in}, out);
  ctx.fence();
  Numbers expected = x;
  for (int i = 0; i < a.rows; ++i) expected[i] *= scales[i];
  expected = a.times(expected, transposed);
  for (int i = 0; i < a.rows; ++i)
    expected[i] = -2 * expected[i] * (transposed ? 1 / scales[i] : scales[i]) + 3 * u[i] + 5 * x[i];
  EXPECT_TRUE(near(values_of(y), expected, sizeof(Scalar) == 4 ? 1e-4 : 1e-12)) << a.rows;
}

TEST(Multigrid, MultipliesStencilsAndRaggedRows) {
  std::vector<Entry> ragged;
  std::vector<Entry> hub{{1, 1, 1}};
  const Numbers random = noise(5000);
  for (int k = 0; k < 300; ++k) {
    if (k / 3 % 25 < 14)
      ragged.push_back({k / 3, static_cast<int>((random[k] + 1) * 50), random[k]});
  }
  for (int j = 0; j < 5000; ++j) hub.push_back({0, j, random[j] / 100});
  for (const System& a : {systems::convection(21, 1), systems::from_entries(101, ragged),
                          systems::from_entries(5000, hub), systems::from_entries(3, {})}) {
    for (const bool transposed : {false, true}) {
      for (const bool for_one_column :
           {false, detail::make_context(exec()).schedule() == detail::Schedule::tiles}) {
        check_level_matrix<float>(a, transposed, for_one_column);
        check_level_matrix<double>(a, transposed, for_one_column);
      }
    }
  }
}

TEST(MultigridLarge, NeedsFewIterationsOnManyLevels) {
  // A CPU's threads meet at a seam in this many rows. A host is slow to mimic a GPU.
  const int side = uses_teams() ? 150 : 560;
  const System a = systems::diffusion(2, side, Coefficient::inclusions);
  EXPECT_LT(iterations(a), 16);
  const Cycle cycle(a, amg(Krylov::minres));
  EXPECT_LT(cycle.complexity(), 1.5);
  // Here some levels are visited twice.
  const Numbers u = noise(a.rows, 1);
  const Numbers v = noise(a.rows, 2);
  const Numbers z = cycle(u);
  EXPECT_NEAR(inner(v, z), inner(u, cycle(v)), 1e-9 * inner(u, z));
}

}  // namespace
}  // namespace test::multigrid
