#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::Krylov;
using spadix::Preconditioner;
using spadix::SolveOptions;
using testing::ElementsAre;
using Solve = std::function<Expr(const Expr&, const Expr&)>;

/// The five-point Laplacian on n x n points, plus `wind` times a one-sided difference.
template <class Scalar = double>
Coo<Scalar> laplacian(int n, double wind = 0) {
  Sample s{Form::coo, n * n, n * n, {}, {}, {}, {}};
  for (int k = 0; k < n * n; ++k) {
    s.add(k, k, 4 + wind);
    if (k % n > 0) s.add(k, k - 1, -1 - wind);
    if (k % n < n - 1) s.add(k, k + 1, -1);
    if (k >= n) s.add(k, k - n, -1);
    if (k + n < n * n) s.add(k, k + n, -1);
  }
  return make<Coo<Scalar>>(s);
}

Solve with_options(const SolveOptions& options) {
  return [options](const Expr& a, const Expr& b) { return solve(a, b, options); };
}

/// A misfit through a solve with two right-hand sides.
struct System {
  explicit System(const Coo<double>& matrix) : A(spadix::coalesce(exec(), matrix)) {
    const int n = static_cast<int>(A.rows());
    Generator random(1);
    b = spadix::evaluate<Dense<double>>(
        exec(), spadix::matmul(A, make<Dense<double>>(random.matrix(n, 2))));
    target = make<Dense<double>>(random.matrix(n, 2));
    // D A + A D for a random diagonal D keeps a symmetric matrix so, and well posed.
    const Expr d = expr_of(random.sample(Form::vector, 1, n));
    direction = values(A * (d + as_column(d)), A);
  }

  auto value_and_grad(const Solve& solver, double h = 0) const {
    const auto moved =
        A.with_values(spadix::evaluate<Vector<double>>(exec(), A.values() + h * direction));
    return spadix::value_and_grad(exec(), [&](const Expr& a, const Expr& rhs) {
      return mse(solver(a, rhs), target);
    })(moved, b);
  }

  double taylor_order(const Solve& solver) const {
    const auto at_zero = value_and_grad(solver);
    const double slope = evaluated(dot(std::get<1>(at_zero).values(), direction))[0];
    const auto remainder = [&](double h) {
      return std::abs(std::get<0>(value_and_grad(solver, h)) - std::get<0>(at_zero) - h * slope);
    };
    return std::log2(remainder(2e-3) / remainder(1e-3));
  }

  Coo<double> A;
  Dense<double> b;
  Dense<double> target;
  Expr direction;
};

void expect_right_adjoints(const Coo<double>& A, const std::vector<SolveOptions>& all) {
  const System system(A);
  for (const SolveOptions& options : all) {
    SCOPED_TRACE(testing::Message() << "method " << int(options.method) << ", preconditioner "
                                    << int(options.preconditioner));
    EXPECT_NEAR(system.taylor_order(with_options(options)), 2, 0.1);
    if (!spadix::detail::has_direct_solver()) continue;
    const spadix::Direct direct{std::make_shared<spadix::SolveReport>()};
    const auto [loss, dA, db] = system.value_and_grad(with_options(options));
    const auto [exact, exact_dA, exact_db] =
        system.value_and_grad([&](const Expr& a, const Expr& b) { return solve(a, b, direct); });
    EXPECT_EQ(direct.report->setups, 1);
    EXPECT_NEAR(loss / exact, 1, 1e-7);
    EXPECT_LT(evaluated(norm(Expr(dA) - exact_dA) / spadix::norm(exact_dA))[0], 1e-6);
    EXPECT_LT(evaluated(norm(Expr(db) - exact_db) / spadix::norm(exact_db))[0], 1e-6);
  }
}

TEST(Solve, HasTheRightAdjointOnALaplacianWithEveryMethod) {
  std::vector<SolveOptions> all;
  for (const Krylov method : {Krylov::cg, Krylov::gmres}) {
    for (const Preconditioner p :
         {Preconditioner::ilu, Preconditioner::jacobi, Preconditioner::none})
      all.push_back({method, p, 0, 10'000, 20});
  }
  expect_right_adjoints(laplacian(24), all);
  expect_right_adjoints(laplacian(24, 3), {{}});
}

using SolveOnData = WithData;

TEST_F(SolveOnData, HasTheRightAdjointOnAStiffnessMatrix) {
  expect_right_adjoints(
      spadix::read_matrix_market<Coo<double>>(exec(), data_path("matrices/bcsstk16.mtx.gz")),
      {{}, {Krylov::cg, Preconditioner::jacobi}});
}

TEST_F(SolveOnData, HasTheRightAdjointOnANonsymmetricMatrix) {
  const auto A =
      spadix::read_matrix_market<Coo<double>>(exec(), data_path("matrices/cage11.mtx.gz"));
  EXPECT_NEAR(System(A).taylor_order(with_options({})), 2, 0.1);
}

TEST(Solve, IluIsExactWithoutFillAndOtherwiseSavesIterations) {
  Generator random(2);
  const Expr b = expr_of(random.sample(Form::vector, 1, 900));
  Mat full = random.matrix(30, 30);
  for (int k = 0; k < 30; ++k) full(k, k) += 10;
  const Mat rhs = random.matrix(30, 1);
  EXPECT_TRUE(near(evaluated(solve(expr_of(sample_of(Form::hybrid, full)), make<Dense<double>>(rhs),
                                   {Krylov::gmres, Preconditioner::ilu, 0, 1})),
                   solve(full, rhs).elements, 1e-12));
  EXPECT_EQ(evaluated(solve(laplacian(30), b, {Krylov::cg, Preconditioner::ilu, 0, 50})).size(),
            900U);
  EXPECT_ERROR(evaluated(solve(laplacian(30), b, {Krylov::cg, Preconditioner::jacobi, 0, 50})),
               "no convergence");
}

TEST(Solve, ReachesWhatFloatAllowsAtAnyScale) {
  const auto A = laplacian<float>(100);
  const Vector<float> zeros("zeros", 10'000);
  const auto exact =
      evaluated(solve(laplacian(100), Expr(Vector<double>("zeros", 10'000)) + 1, {Krylov::cg}));
  for (const Krylov method : {Krylov::cg, Krylov::gmres}) {
    for (const double scale : {1e-30, 1.0, 1e30}) {
      EXPECT_TRUE(near(values_of(spadix::evaluate<Vector<float>>(
                           exec(), solve(A, Expr(zeros) + scale, {method}) / scale)),
                       exact, 1e-4));
    }
  }
  EXPECT_EQ(spadix::evaluate<float>(exec(), norm(spadix::solve(A, zeros))), 0);
}

TEST(Solve, IsNotMisledByPenaltiesOnTheBoundary) {
  constexpr int n = 20;
  Sample s = sample_from(laplacian(n));
  std::vector<double> b(s.rows);
  for (int k = 0; k < s.rows; ++k) {
    if (k >= n && k < s.rows - n && k % n != 0 && k % n != n - 1) continue;
    s.add(k, k, 1e30);
    b[k] = 1e30;
  }
  for (const Krylov method : {Krylov::cg, Krylov::gmres}) {
    EXPECT_TRUE(near(evaluated(solve(expr_of(s), view_of<double>(b), {method})),
                     std::vector<double>(b.size(), 1), 1e-8));
  }
  spadix::Solver<double> boundary_only;
  boundary_only.solve = [](const auto&, const auto& rhs, const auto& x) {
    spadix::multiply(exec(), rhs, 1e-30, x);
  };
  EXPECT_ERROR(evaluated(solve(expr_of(s), view_of<double>(b), boundary_only)),
               "left a relative residual");
  EXPECT_ERROR(evaluated(solve(expr_of(s), Expr(view_of<double>(b)) * not_a_number, boundary_only)),
               "the right-hand side holds NaN");
}

TEST(Solve, FailsLoudlyWithTheIterationsAndTheResidual) {
  const auto run = [](const Mat& a, const Mat& b, const SolveOptions& options) {
    return evaluated(solve(expr_of(sample_of(Form::csr, a)), make<Dense<double>>(b), options));
  };
  const Mat b{{1}, {2}};
  const SolveOptions plain{Krylov::gmres, Preconditioner::none};
  EXPECT_THAT(
      [&] {
        evaluated(solve(laplacian(20), Expr(Vector<double>("b", 400)) + 1,
                        {Krylov::gmres, Preconditioner::none, 0, 7}));
      },
      testing::ThrowsMessage<spadix::Error>(testing::ContainsRegex(
          "spadix::solve: no convergence.* 7 iterations, relative residual 0.[0-9]")));
  EXPECT_ERROR(run({{0, 1}, {1, 0}}, b, {}), "ILU has a zero pivot in row 0");
  EXPECT_ERROR(run({{1, 1}, {1, 1}}, b, {}), "ILU has a zero pivot in row 1");
  EXPECT_ERROR(run({{1, 1}, {1, 0}}, b, {Krylov::gmres, Preconditioner::jacobi}),
               "Jacobi has a zero pivot in row 1");
  EXPECT_TRUE(near(run({{0, 1}, {1, 0}}, b, plain), {2, 1}, 1e-14));
  EXPECT_ERROR(run({{1, 0}, {0, 0}}, {{0}, {1}}, plain),
               "breakdown: the matrix is singular (GMRES, right-hand side 0, 0 iterations, "
               "relative residual 1)");
  EXPECT_ERROR(run({{1, 1}, {1, 1}}, b, plain), "iterations, relative residual");
  EXPECT_ERROR(run({{1, 0}, {0, -1}}, b, {Krylov::cg, Preconditioner::none}),
               "the matrix is not positive definite");
  EXPECT_ERROR(run({{1, not_a_number}, {0, 1}}, b, {}), "the matrix holds NaN");
  EXPECT_ERROR(run({{1, 0}, {0, 1}}, {{1, 1}, {1, infinity}}, {}),
               "holds NaN or infinity (GMRES, right-hand side 1");
  EXPECT_ERROR(run(Mat{{1e-200}}, Mat{{1e200}}, {}), "the solution overflows double");
  EXPECT_ERROR(run({{1, 0}}, b, {}), "A is 1 x 2 and b is 2 x 1");
  EXPECT_ERROR(run({{1}}, Mat{{1}}, {Krylov::gmres, Preconditioner::ilu, -1}), "tolerance is -1");

  // The forward solve has nothing to do, and the adjoint one cannot finish.
  const auto f = [](const Expr& rhs) {
    return sum(solve(laplacian(20), rhs, {Krylov::cg, Preconditioner::none, 0, 3}));
  };
  EXPECT_ERROR(spadix::grad(exec(), f)(Vector<double>("b", 400)),
               "spadix::solve_adjoint: no convergence");
}

TEST(Solve, TakesOneMoreSolveForAllTheGradientsAndAllocatesNothingAgain) {
  const auto A = laplacian(10, 1);
  const auto b = make<Vector<double>>(Generator(3).sample(Form::vector, 1, 100));
  const auto f = spadix::value_and_grad(
      exec(), [](const Expr& a, const Expr& rhs) { return norm(solve(a, rhs, {})); });
  f(A, b);
  const Recorder recorder;
  f(A, b);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
  EXPECT_THAT(recorder.kernels, testing::Contains("spadix::sddmm::entries").Times(1));

  int calls = 0;
  spadix::Solver<double> counted;
  counted.solve = [&](const auto& a, const auto& rhs, const auto& x) {
    ++calls, spadix::solve(exec(), a, rhs, x);
  };
  const auto g = [&](const Expr& a, const Expr& rhs) { return norm(solve(a, rhs, counted)); };
  EXPECT_ERROR(spadix::grad(exec(), g)(A, b), "has no solve_transposed callback");
  counted.solve_transposed = counted.solve;
  calls = 0;
  EXPECT_ERROR(spadix::grad(exec(), g)(A, b),
               "solve_adjoint: the application's solver left a relative residual");
  EXPECT_EQ(calls, 2);
  EXPECT_ERROR(spadix::evaluate<float>(exec(), g(laplacian<float>(2), Vector<float>("b", 4))),
               "the solver takes double");
}

TEST(SolveTriangular, SolvesManyRightHandSidesOnWideAndNarrowLevels) {
  Generator random(4);
  for (const Coo<double>& A :
       {laplacian(12, 2), make<Coo<double>>(random.sample(Form::coo, 144, 144, 0.02))}) {
    const Mat B = random.matrix(144, 37);
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
      EXPECT_TRUE(near(
          evaluated(solve_triangular(spadix::transpose(A), make<Left<double>>(B), triangle,
                                     Diagonal::unit)),
          solve_triangular(transpose(elements_of(A)), B, triangle, Diagonal::unit).elements, 1e-9));
    }
  }
}

TEST(SolveTriangular, NamesAZeroPivotAndIgnoresTheOtherTriangle) {
  const auto b = view_of<double>({1, 3});
  const auto x = view_of<double>({7, 7});
  const auto A = make<Csr<double>>(Mat{{1, not_a_number}, {2, 0}});
  EXPECT_ERROR(spadix::solve_triangular(exec(), A, b, Triangle::lower, x),
               "the diagonal entry of row 1 is absent, zero or NaN");
  EXPECT_ERROR(spadix::solve_triangular(exec(), A, b, Triangle::upper, Diagonal::unit, x),
               "the solution holds NaN");
  EXPECT_THAT(values_of(x), ElementsAre(7, 7));
  spadix::solve_triangular(exec(), A, b, Triangle::lower, Diagonal::unit, x);
  EXPECT_THAT(values_of(x), ElementsAre(1, 1));
}

}  // namespace
}  // namespace test
