// Batches of systems, through every solver.
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/system_matrices.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::Krylov;
using spadix::Preconditioner;
using spadix::SolveOptions;
using Reals = std::vector<double>;
using BatchSolve = std::function<Expr(const Expr&, const Expr&)>;

template <class Scalar = double>
Expr tensor(const Reals& list, int members, int rows) {
  return reshape(Expr(view_of<Scalar>(list)), {members, rows, -1});
}

Reals all_elements(const Expr& x) { return evaluated(reshape(x, {-1})); }

/// Members that differ in their diagonals, and by `growth` in size.
struct Ensemble {
  Ensemble(const systems::System& first, int count, double growth = 1) : members(count, first) {
    for (int m = 0; m < count; ++m) {
      systems::System& s = members[m];
      for (int i = 0; i < s.rows; ++i) {
        for (auto p = s.offsets[i]; p < s.offsets[i + 1]; ++p)
          s.values[p] *= std::pow(growth, m % 5) * (s.columns[p] == i ? 1 + 0.01 * (m % 7) : 1);
      }
    }
  }

  int size() const { return static_cast<int>(members.size()); }
  int rows() const { return members[0].rows; }

  template <class Scalar = double>
  Expr values() const {
    Reals all;
    for (const auto& s : members) all.insert(all.end(), s.values.begin(), s.values.end());
    return reshape(Expr(view_of<Scalar>(all)), {size(), -1});
  }
  template <class Scalar = double>
  Expr matrices() const {
    return with_values(matrix_of<Scalar>(members[0]), values<Scalar>());
  }

  /// Of one vector for each member.
  Reals times(const Reals& x, bool transposed = false) const {
    Reals y;
    auto own = x.begin();
    for (const auto& s : members) {
      const Reals product = s.times(Reals(own, own + s.rows), transposed);
      y.insert(y.end(), product.begin(), product.end());
      own += s.rows;
    }
    return y;
  }

  std::vector<systems::System> members;
};

template <class Options>
BatchSolve with_options(const Options& options) {
  return [options](const Expr& a, const Expr& b) { return solve(a, b, options); };
}

void expect_each_solved(const Ensemble& all, const BatchSolve& by) {
  const Reals x = systems::noise(all.size() * all.rows());
  for (const bool transposed : {true, false}) {
    const Expr a = transposed ? transpose(all.matrices()) : all.matrices();
    EXPECT_TRUE(near(all_elements(by(a, tensor(all.times(x, transposed), all.size(), all.rows()))),
                     x, 1e-6));
  }
}

void expect_differences_agree(const std::function<Expr(const Exprs&)>& function, const Exprs& x) {
  const auto check = spadix::detail::compare_with_differences(
      spadix::detail::workspace_for_check(spadix::detail::make_context(exec()), {}), function, x,
      {});
  EXPECT_TRUE(check.passed) << check.report;
}

const BatchSolve by_lower_triangle = [](const Expr& a, const Expr& b) {
  return solve_triangular(a, b, spadix::Triangle::lower);
};

TEST(BatchSolves, SolveEachMemberWhateverItsSize) {
  const auto report = std::make_shared<spadix::SolveReport>();
  const Ensemble flows(systems::convection(5, 0.5), 11, 1e8);
  const Ensemble plates(systems::diffusion(2, 5), 11, 1e-8);
  expect_each_solved(flows, with_options(spadix::Automatic{0, report}));
  EXPECT_EQ(report->setups, 11);
  EXPECT_LT(report->residual, 1e-10);
  for (const auto preconditioner :
       {Preconditioner::ilu, Preconditioner::jacobi, Preconditioner::amg, Preconditioner::none}) {
    for (const Krylov method : {Krylov::gmres, Krylov::bicgstab, Krylov::cg, Krylov::minres}) {
      SolveOptions options{method, preconditioner};
      options.report = report;
      expect_each_solved(method == Krylov::cg || method == Krylov::minres ? plates : flows,
                         with_options(options));
      EXPECT_THAT(report->setups,
                  testing::AllOf(testing::Ge(11), testing::Le(13)));  // a few again, alone
      EXPECT_LE(report->residual, 1e-10);
    }
  }
  expect_each_solved(Ensemble(systems::diffusion(2, 46), 2), with_options(spadix::Automatic{}));
}

TEST(BatchSolves, TakeTheShapesOfMatmul) {
  const auto a = make<Csr<double>>(Mat{{1, 0}, {1, 1}});
  const Expr batch = with_values(a, make<Dense<double>>(Mat{{1, 1, 2}, {2, -2, 4}}));
  const Expr dense = tensor({1, 0, 1, 2, 2, 0, -2, 4}, 2, 2);
  const Expr vector = view_of<double>({2, 6});
  const Expr matrix = make<Csr<double>>(Mat{{2, 0}, {6, 4}});
  for (const BatchSolve& by : {with_options(spadix::Automatic{}), by_lower_triangle}) {
    for (const Expr& each : {batch, dense}) {
      EXPECT_EQ(by(each, vector).rank(), 2);
      EXPECT_TRUE(near(all_elements(by(each, vector)), {2, 2, 1, 2}, 1e-9));
      EXPECT_TRUE(near(all_elements(by(each, matrix)), {2, 0, 2, 2, 1, 0, 2, 1}, 1e-9));
      EXPECT_TRUE(near(all_elements(by(each, tensor({2, 6}, 1, 2))), {2, 2, 1, 2}, 1e-9));
    }
    EXPECT_TRUE(near(all_elements(by(a, dense)), {1, 0, 0, 2, 2, 0, -4, 4}, 1e-9));
    EXPECT_ERROR(by(batch, tensor(Reals(6), 3, 2)), "2 x 2 x 2 and 3 x 2 x 1");
    EXPECT_ERROR(by(batch, tensor(Reals(6), 2, 3)), "A is 2 x 2 x 2 and b is 2 x 3 x 1");
    const Batch<double> none("none", 0, 2, 2);
    EXPECT_EQ(spadix::evaluate<Batch<double>>(exec(), by(a, none) + by(none, matrix)).extent(0),
              0U);
  }

  SolveOptions options;
  options.report = std::make_shared<spadix::SolveReport>();
  const Expr answer = make<Dense<double>>(Mat{{2, 2}, {1, 2}});
  EXPECT_TRUE(near(all_elements(solve(batch, vector, options, answer)), {2, 2, 1, 2}, 1e-9));
  EXPECT_EQ(options.report->iterations, 0);
  EXPECT_TRUE(near(all_elements(solve(batch, vector, options, vector)), {2, 2, 1, 2}, 1e-9));
  const Expr three = tensor(Reals(12), 3, 2);
  EXPECT_ERROR(solve(three, sum(three, 2)),
               "For a vector in each member, write reshape(b, {3, 2, 1})");
  SolveOptions multigrid{Krylov::gmres, spadix::Preconditioner::amg};
  multigrid.near_null_space = Batch<double>("vectors", 2, 2, 1);
  EXPECT_ERROR(all_elements(solve(batch, vector, multigrid)), "near_null_space is 2 x 2 x 1, but");
  EXPECT_ERROR(solve(batch, vector, options, dense), "the guess is 2 x 2 x 2");
  all_elements(solve(a, dense, options));
  EXPECT_EQ(options.report->setups, 1);
}

TEST(BatchSolves, HaveRightDerivativesAndShareTheirSetUps) {
  const Ensemble all(systems::convection(2, 0.5), 3, 1.5);
  const auto pattern = matrix_of<double>(all.members[0]);
  const Exprs x{all.values(), pattern, tensor(systems::noise(24), 3, 4),
                view_of<double>(systems::noise(4))};
  const spadix::Automatic options{0, std::make_shared<spadix::SolveReport>()};
  for (const BatchSolve& by : {with_options(options), by_lower_triangle}) {
    expect_differences_agree(
        [&](const Exprs& y) {
          const Expr a = with_values(pattern, y[0]);
          return by(transpose(a), by(y[1], y[2])) * sum(by(a, y[3]));
        },
        x);
  }
  spadix::grad(exec(), [&](const Expr& v) {
    return sum(square(solve(with_values(pattern, v), x[2], options)));
  })(spadix::evaluate<Dense<double>>(exec(), x[0]));
  EXPECT_EQ(options.report->setups, 3);
}

TEST(BatchSolves, NameTheMemberThatFails) {
  const Ensemble sound(systems::diffusion(2, 4), 5);
  const Expr b = view_of<double>(Reals(16, 1));
  Ensemble singular = sound;
  singular.members[3] =
      systems::diffusion(2, 4, systems::Coefficient::smooth, systems::Boundary::neumann);
  EXPECT_ERROR(all_elements(solve(singular.matrices(), b)),
               "solve: member 3: the matrix is singular");
  EXPECT_ERROR(all_elements(solve(singular.matrices(), b, {Krylov::cg})), "solve: member 3: ");
  EXPECT_ERROR(spadix::evaluate<Dense<float>>(
                   exec(), solve(singular.matrices<float>(), view_of<float>(Reals(16, 1)))),
               "solve: member 3: the matrix is singular");
  // With a solution, it is no error.
  const Reals x = systems::noise(80);
  const Reals found = all_elements(solve(singular.matrices(), tensor(singular.times(x), 5, 16)));
  EXPECT_TRUE(near(singular.times(found), singular.times(x), 1e-8));

  Ensemble broken = sound;
  broken.members[2].values[0] = 0;
  EXPECT_ERROR(all_elements(by_lower_triangle(broken.matrices(), b)),
               "member 2: zero pivot: the diagonal entry of row 0");
  broken.members[2].values[0] = not_a_number;
  EXPECT_ERROR(all_elements(solve(broken.matrices(), b)), "member 2: the matrix holds NaN");
  Reals sides(160, 0);
  sides[4 * 32 + 1] = infinity;
  EXPECT_ERROR(all_elements(by_lower_triangle(sound.matrices(), tensor(sides, 5, 16))),
               "member 4: the solution holds");
  for (const BatchSolve& by : {with_options(spadix::Automatic{}), with_options(SolveOptions{})}) {
    EXPECT_THAT(
        [&] { all_elements(by(matrix_of<double>(sound.members[0]), tensor(sides, 5, 16))); },
        testing::ThrowsMessage<spadix::Error>(
            testing::ContainsRegex("member 4: the right-hand side holds .*right-hand side 1")));
  }
  sides[4 * 32 + 1] = 1;
  EXPECT_THAT(
      [&] { all_elements(solve(matrix_of<double>(singular.members[3]), tensor(sides, 5, 16))); },
      testing::ThrowsMessage<spadix::Error>(
          testing::ContainsRegex("member 4: .*right-hand side 1 does")));

  // However small its b, a slow member does not hide among the others.
  Ensemble easy = sound;
  for (const int m : {0, 2, 3, 4}) {
    systems::System& s = easy.members[m];
    for (double& value : s.values) value = value > 0 ? 1 : 0;
  }
  SolveOptions hasty{Krylov::cg, Preconditioner::none};
  hasty.max_iterations = 3;
  Reals uneven = x;
  for (int i = 16; i < 32; ++i) uneven[i] *= 1e-20;
  EXPECT_ERROR(all_elements(solve(easy.matrices(), tensor(uneven, 5, 16), hasty)),
               "member 1: no convergence");
}

TEST(BatchSolves, SolveManySmallSystemsTogether) {
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no direct solver";
  const Ensemble all(systems::diffusion(2, 4), 300, 3);
  const Reals x = systems::noise(300 * 16);
  const Expr b = tensor<float>(all.times(x), 300, 16);
  for (const BatchSolve& by :
       {with_options(spadix::Automatic{}), with_options(SolveOptions{Krylov::cg})}) {
    const Expr solution = reshape(by(all.matrices<float>(), b), {-1});
    const Recorder recorder;
    const auto found = spadix::evaluate<Vector<float>>(exec(), solution);
    EXPECT_LT(recorder.kernels.size(), 1000U);
    EXPECT_TRUE(near(values_of(found), x, 1e-3));
  }
}

TEST(BatchSolves, KeepAFactorizationForEachMember) {
  for (const auto preconditioner : {Preconditioner::ilu, Preconditioner::amg}) {
    expect_each_solved(
        Ensemble(systems::convection(4, 0.5), 3, 2), [&](const Expr& a, const Expr& b) {
          auto kept = spadix::factorize(exec(), 3 * a, {Krylov::gmres, preconditioner});
          kept.update(a);
          return solve(kept, b);
        });
  }
  Ensemble all(systems::convection(2, 0.5), 3);
  auto kept = spadix::factorize(exec(), all.matrices());
  expect_differences_agree([&](const Exprs& x) { return square(solve(kept, x[0])); },
                           {view_of<double>(systems::noise(4))});
  EXPECT_ERROR(kept.update(matrix_of<double>(all.members[0])), "A is 4 x 4, but was 3 x 4 x 4");
  all.members[1].values[0] = infinity;
  EXPECT_ERROR(kept.update(all.matrices()), "member 1: the matrix holds NaN or infinity");
}

TEST(BatchSolves, CallTheUsersSolverForEachMember) {
  int calls = 0;
  spadix::Solver<double> mine;
  mine.solve = [&](const Csr<double>& a, const Dense<const double>& b, const Dense<double>& x) {
    Reals found = values_of(b);
    for (double& element : found) element /= values_of(a)[0];
    set_values(x, found);
    ++calls;
  };
  const auto identity = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  const Expr b = tensor({2, 4, 8, 12}, 2, 2);
  const auto batch = [&](const Mat& values) {
    return with_values(identity, make<Dense<double>>(values));
  };
  EXPECT_EQ(all_elements(solve(batch({{2, 2}, {4, 4}}), b, mine)), (Reals{1, 2, 2, 3}));
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(all_elements(solve(identity, b, mine)), (Reals{2, 4, 8, 12}));
  EXPECT_EQ(calls, 3);
  EXPECT_ERROR(all_elements(solve(batch({{2, 2}, {4, 5}}), b, mine)),
               "member 1: the application's solver");
}

TEST(BatchSolves, FixUnknownsInEachMember) {
  const Ensemble all(systems::convection(2, 0.5), 3, 1.5);
  const auto pattern = matrix_of<double>(all.members[0]);
  const auto rows = view_of<int>({3, 0, 3});
  const auto solution = [&](const Expr& a, const Expr& b, const Expr& values) {
    const auto [fixed, sides] = spadix::dirichlet(a, b, rows, values);
    return solve(fixed, sides);
  };
  const Reals b = systems::noise(4);
  const Reals values = systems::noise(9, 2);
  const Reals found =
      all_elements(solution(all.matrices(), view_of<double>(b), tensor(values, 3, 3)));
  const Reals products = all.times(found);
  for (std::size_t m = 0; m < 3; ++m) {
    EXPECT_TRUE(near({found[4 * m], products[4 * m + 1], products[4 * m + 2], found[4 * m + 3]},
                     {values[3 * m + 1], b[1], b[2], values[3 * m + 2]}, 1e-9));
  }
  expect_differences_agree(
      [&](const Exprs& x) {
        return solution(with_values(pattern, x[0]), x[1], 0.5) * solution(x[2], x[1], x[3]) +
               solution(x[2], x[4], sum(x[3]));
      },
      {all.values(), view_of<double>(b), pattern, tensor(values, 3, 3),
       tensor(systems::noise(12), 3, 4)});
  EXPECT_ERROR(solution(all.matrices(), view_of<double>(b), tensor(Reals(6), 2, 3)),
               "do not broadcast");
}

}  // namespace
}  // namespace test
