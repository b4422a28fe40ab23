// A solve, an optimizer and a check report success only when they have had it.
#include <cmath>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using spadix::Krylov;
using spadix::Lbfgs;
using spadix::Preconditioner;
using spadix::SolveOptions;
using testing::HasSubstr;
using Loss = std::function<Expr(const Expr&)>;

std::vector<SolveOptions> every_method() {
  std::vector<SolveOptions> all;
  for (const Krylov method : {Krylov::gmres, Krylov::cg, Krylov::minres, Krylov::bicgstab}) {
    for (const auto kind : {Preconditioner::ilu, Preconditioner::jacobi, Preconditioner::none})
      all.push_back({method, kind});
  }
  return all;
}

/// That of an n x n grid, which is singular.
Mat graph_laplacian(int n) {
  Mat a(n * n, n * n);
  for (int k = 0; k < n * n; ++k) {
    for (const int next : {k % n + 1 < n ? k + 1 : -1, k + n < n * n ? k + n : -1}) {
      if (next < 0) continue;
      a(k, next) = a(next, k) = -1;
      ++a(k, k);
      ++a(next, next);
    }
  }
  return a;
}

/// It looks at nothing but its residual: conjugate gradients in double, to a relative tolerance.
template <class Scalar>
spadix::Solver<Scalar> trusting_solver(const Mat& a, double tolerance, int* calls = nullptr) {
  spadix::Solver<Scalar> solver;
  solver.solve = solver.solve_transposed = [=](const auto&, const auto& b, const auto& result) {
    if (calls != nullptr) ++*calls;
    Mat r(a.rows, 1);
    r.elements = values_of(b);
    Mat x(a.rows, 1);
    Mat p = r;
    const double goal = tolerance * number(norm(r));
    for (int k = 0; k < 1000 && number(norm(r)) > goal; ++k) {
      const Mat before = dot(r, r);
      const Mat step = before / dot(p, matmul(a, p));
      x = x + step * p;
      r = r - step * matmul(a, p);
      p = r + dot(r, r) / before * p;
    }
    set_values(result, x.elements);
  };
  return solver;
}

TEST(Verdict, ASystemWithoutASolutionIsAnError) {
  const Expr A = make<Csr<double>>(graph_laplacian(2));
  const auto b = view_of<double>({1, 0, 0, 0});
  EXPECT_ERROR(evaluated(solve(A, b)),
               "singular, or too nearly so for this precision, and the system has no solution");
  for (const int n : {2, 3, 8}) {
    Mat rhs(n * n, 1);
    rhs(0, 0) = 1;
    for (SolveOptions options : every_method()) {
      options.max_iterations = 500;
      EXPECT_THROW(evaluated(spadix::solve(make<Csr<double>>(graph_laplacian(n)),
                                           make<Dense<double>>(rhs), options)),
                   spadix::Error);
      EXPECT_THROW(
          spadix::evaluate<Dense<float>>(exec(), spadix::solve(make<Csr<float>>(graph_laplacian(n)),
                                                               make<Dense<float>>(rhs), options)),
          spadix::Error);
    }
  }

  // As a factorization whose last pivot is rounding error would.
  spadix::Solver<double> amplifying;
  amplifying.tolerance = 10;
  amplifying.solve = [](const auto&, const auto& rhs, const auto& x) {
    const std::vector<double> all = values_of(rhs);
    fill(x, 3e15 * (all[0] + all[1] + all[2] + all[3]));
  };
  EXPECT_ERROR(evaluated(solve(A, b, amplifying)), "the system has no solution");
  amplifying.tolerance = 1e-3;
  EXPECT_ERROR(evaluated(solve(A, b, amplifying)), "the system has no solution");
  EXPECT_ERROR(spadix::grad(exec(), [&](const Expr& rhs) { return sum(solve(A, rhs) * b); })(
                   view_of<double>({1, 0, 0, -1})),
               "spadix::solve_adjoint");
}

TEST(Verdict, ANearlyConsistentSystemIsAnErrorToo) {
  for (const double excess : {0.003, 0.01}) {
    Mat b(64, 1);
    b(0, 0) = 1 + excess;
    b(37, 0) = -1;
    const Expr x = spadix::solve(make<Csr<float>>(graph_laplacian(8)), make<Dense<float>>(b));
    EXPECT_ERROR(spadix::evaluate<Dense<float>>(exec(), x), "singular");
  }
}

/// The left side of a grid is held at 1, and the right half hangs on it by weak links.
template <class Scalar>
void expect_ones_or_an_error(double link) {
  constexpr int n = 10;
  Mat a = graph_laplacian(n);
  Mat b(n * n, 1);
  for (int k = 0; k < n * n; k += n) {
    b(k, 0) = 1;
    a(k, k) += 1;
    a(k + 4, k + 5) = a(k + 5, k + 4) = -link;
    for (const int end : {k + 4, k + 5}) a(end, end) += link - 1;
  }
  // Its residual is only what passes through the links.
  const Mat guess = generate({n * n, 1}, [](int k, int) { return k % n < 5 ? 1.0 : 0.5; });
  for (const SolveOptions& options : every_method()) {
    const Expr A = make<Csr<Scalar>>(a);
    const Expr B = make<Dense<Scalar>>(b);
    for (const Expr& x : {solve(A, B, options), solve(A, B, options, make<Dense<Scalar>>(guess))}) {
      try {
        EXPECT_THAT(values_of(spadix::evaluate<Dense<Scalar>>(exec(), x)),
                    testing::Each(testing::DoubleNear(1, 0.1)))
            << link << ", method " << int(options.method) << ", preconditioner "
            << int(options.preconditioner);
      } catch (const spadix::Error& error) {
        EXPECT_THAT(error.what(), testing::ContainsRegex("inaccurate|no convergence"));
      }
    }
  }
}

TEST(Verdict, AWeakLinkDoesNotHideWhatLiesBehindIt) {
  for (const double link : {0x1p-13, 0x1p-17}) expect_ones_or_an_error<float>(link);
  for (const double link : {0x1p-30, 0x1p-34, 0x1p-40}) expect_ones_or_an_error<double>(link);
}

template <class Scalar>
void expect_consistent_systems_solve() {
  for (const int n : {2, 3, 10}) {
    const Mat a = graph_laplacian(n);
    const Mat b = matmul(a, Generator(n).matrix(n * n, 1));
    const Expr A = make<Csr<Scalar>>(a);
    const Expr B = make<Dense<Scalar>>(b);
    std::vector<Expr> solutions{solve(A, B, trusting_solver<Scalar>(a, 1e-5))};
    for (const SolveOptions& options : every_method()) solutions.push_back(solve(A, B, options));
    for (const Expr& x : solutions)
      EXPECT_TRUE(
          same(elements_of(spadix::evaluate<Dense<Scalar>>(exec(), matmul(A, x))), b, 1e-4));
  }
}

TEST(Verdict, AConsistentSingularSystemSolves) {
  expect_consistent_systems_solve<float>();
  expect_consistent_systems_solve<double>();
}

TEST(Verdict, APenaltyDoesNotHideTheInterior) {
  constexpr int n = 10;
  int refusals = 0;
  for (const double penalty : {1e3, 1e4, 1e5, 1e6, 1e7}) {
    Mat a = graph_laplacian(n);
    Mat b(n * n, 1);
    for (int k = 0; k < n * n; k += n) {
      a(k, k) += penalty;
      a(k + n - 1, k + n - 1) += penalty;
      b(k + n - 1, 0) = penalty;
    }
    const Mat wanted = generate({n * n, 1}, [](int k, int) { return k % n / 9.0; });
    const Expr A = make<Csr<float>>(a);
    const Expr B = make<Dense<float>>(b);
    std::vector<Expr> solutions{solve(A, B, trusting_solver<float>(a, 1e-5))};
    for (const SolveOptions& options : every_method()) solutions.push_back(solve(A, B, options));
    for (std::size_t k = 0; k < solutions.size(); ++k) {
      try {
        EXPECT_TRUE(
            same(elements_of(spadix::evaluate<Dense<float>>(exec(), solutions[k])), wanted, 0.01))
            << "penalty " << penalty << ", solver " << k;
      } catch (const spadix::Error& error) {
        // Without a preconditioner, BiCGStab can diverge where the condition number is 1 / epsilon.
        EXPECT_THAT(
            error.what(),
            testing::ContainsRegex("estimated relative error|left a relative residual|BiCGStab"));
        ++refusals;
      }
    }
  }
  EXPECT_LT(refusals, 40);
}

TEST(Verdict, TrustsOnlyADiagonalThatDominatesByEnough) {
  const Expr b = make<Dense<double>>(Generator(1).matrix(64, 1));
  for (const auto& [excess, wanted] : {std::pair(1.0, 1), {1e-9, 2}}) {
    Mat a = graph_laplacian(8);
    a(0, 0) += 1;
    for (int k = 0; k < 64; ++k) a(k, k) += excess;
    int calls = 0;
    evaluated(spadix::solve(make<Csr<double>>(a), b, trusting_solver<double>(a, 1e-4, &calls)));
    EXPECT_EQ(calls, wanted);
  }
}

TEST(Verdict, CostsOneMoreSolveAndOnlyInDoubt) {
  Mat a = graph_laplacian(8);
  a(0, 0) += 1;
  const Expr A = make<Csr<double>>(a);
  const Expr b = make<Dense<double>>(Generator(1).matrix(64, 1));
  for (const auto& [tolerance, wanted] : {std::pair(1e-12, 1), {1e-4, 2}}) {
    int calls = 0;
    evaluated(solve(A, b, trusting_solver<double>(a, tolerance, &calls)));
    EXPECT_EQ(calls, wanted);
  }
}

/// An LU of the first matrix that it gets, with two steps of refinement and no verdict of its own.
spadix::Solver<double> factoring_solver() {
  using namespace spadix::detail;
  const auto factor = std::make_shared<std::optional<DirectFactor>>();
  const auto callback = [factor](bool transposed) {
    return [=](const Csr<double>& A, const Dense<const double>& b, const Dense<double>& x) {
      const auto instance = exec();
      const Context ctx = make_context(instance);
      if (!*factor) factor->emplace(ctx, describe(A), false);
      const Expr matrix = transposed ? spadix::transpose(A) : A;
      for (int step = 0; step < 3; ++step) {
        const auto d = spadix::evaluate<Dense<double>>(instance, b - matmul(matrix, x));
        (*factor)->solve(ctx, transposed, describe(d).values, describe(d).values);
        spadix::convert(instance, spadix::evaluate<Dense<double>>(instance, Expr(x) + d), x);
      }
      ctx.fence();
    };
  };
  return {callback(false), callback(true)};
}

using VerdictOnData = WithData;

TEST_F(VerdictOnData, RefusesNoRealSystemThatAnLuSolves) {
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no MUMPS";
  for (const char* name :
       {"494_bus", "bcsstk03", "tumorAntiAngiogenesis_2", "hangGlider_2", "reorientation_1",
        "cage5", "gre__115", "bfwa62", "olm500", "watt_2", "Pd", "west0067", "impcol_a", "bp_1200",
        "rajat19", "west0479", "west0497", "adder_dcop_05", "nnc1374"}) {
    SCOPED_TRACE(name);
    const auto matrix = spadix::read_matrix_market<Csr<double>>(
        exec(), data_path(std::string("systems/") + name + ".mtx.gz"));
    const spadix::Solver<double> direct = factoring_solver();
    const Expr ones = Expr(Vector<double>("zeros", matrix.rows())) + 1;
    const Expr noise =
        expr_of(Generator(1).sample(Form::vector, 1, static_cast<int>(matrix.rows())));
    for (const Expr& A : {Expr(matrix), spadix::transpose(matrix)}) {
      for (const Expr& b : {matmul(A, ones), ones, noise}) {
        const Expr x = solve(A, b, direct);
        EXPECT_NO_THROW(
            EXPECT_LT(evaluated(norm(matmul(A, x) - b) / (norm(A) * norm(x)))[0], 1e-12));
      }
    }
  }
}

Lbfgs::Status minimized(const Loss& f, const Vector<double>& x) {
  Lbfgs lbfgs(exec(), {}, x);
  const auto both = spadix::value_and_grad(exec(), f);
  Lbfgs::Status status = Lbfgs::Status::moving;
  for (int step = 0; step < 5000 && status == Lbfgs::Status::moving; ++step)
    status = lbfgs.step([&] { return both(x); }).status;
  return status;
}

TEST(LbfgsVerdict, IsNotRelativeToASteepStartAtAnyScaleOfTheLoss) {
  for (const double scale : {1.0, 1e-6, 1e-20, 1e20, 1e-170, 1e170}) {
    SCOPED_TRACE(scale);
    for (const double start : {30.0, 100.0}) {
      const auto v = view_of<double>({start});
      EXPECT_EQ(minimized([&](const Expr& p) { return scale * sum(exp(p) - p); }, v),
                Lbfgs::Status::converged);
      EXPECT_NEAR(values_of(v)[0], 0, 1e-6);
    }
    for (const double start : {100.0, -1000.0, 1000.0, 1e4}) {
      const auto x = view_of<double>({start, 1});
      const auto rosenbrock = [&](const Expr& p) {
        const Expr a = slice_columns(p, 0, 1);
        return scale * sum(100 * square(slice_columns(p, 1, 2) - square(a)) + square(1 - a));
      };
      EXPECT_EQ(minimized(rosenbrock, x), Lbfgs::Status::converged);
      EXPECT_TRUE(near(values_of(x), {1, 1}, 1e-4));
    }
  }
}

TEST(CheckVerdict, LengthensItsStepsUntilItCanTell) {
  const auto x = view_of<float>({1e-5, 2e-5});
  const auto check = [&](const Loss& f) { return spadix::check_gradients(exec(), f)(x); };
  const auto wrong = check([](const Expr& a) { return sum(stop_gradient(square(a - 1)) + 0 * a); });
  EXPECT_FALSE(wrong.passed);
  EXPECT_THAT(wrong.report, HasSubstr("FAILED"));
  for (const Loss& f : std::vector<Loss>{[](const Expr& a) { return sum(square(a - 1)); },
                                         [](const Expr& a) { return sum(log(a)); },
                                         [](const Expr& a) { return 3 * a; },
                                         [](const Expr& a) { return 1 + 0 * a; }}) {
    const auto right = check(f);
    EXPECT_TRUE(right.passed) << right.report;
  }
  const auto at_the_least = spadix::check_gradients(
      exec(), [](const Expr& a) { return sum(square(a - 1)); })(view_of<float>({1, 1}));
  EXPECT_TRUE(at_the_least.passed) << at_the_least.report;
}

TEST(CheckVerdict, SaysSoIfItCannotTell) {
  const auto x = view_of<float>({1, 2});
  const auto expect_undecided = [&](const Loss& f, double tolerance = 0) {
    const auto check = spadix::check_gradients(exec(), f, tolerance)(x);
    EXPECT_FALSE(check.passed);
    EXPECT_THAT(check.report, HasSubstr("CANNOT TELL"));
  };
  expect_undecided([](const Expr& a) { return 1e10 + sum(stop_gradient(a)); });
  expect_undecided([](const Expr& a) { return 1e10 + sum(a); });
  expect_undecided([&](const Expr&) { return spadix::sum(x); });
  expect_undecided([](const Expr& a) { return sum(a); }, infinity);
}

TEST(CheckVerdict, InReverseModeAloneNeedsOnlyAnAdjoint) {
  for (const double slope : {2.0, 2.1}) {
    spadix::CustomOp<double> twice("twice");
    twice.forward = [](const auto& instance, const auto& x, const auto& y) {
      spadix::multiply(instance, x[0], 2.0, y);
    };
    twice.adjoint = [=](const auto& instance, const auto&, const auto& dy, const auto& dx) {
      spadix::multiply(instance, dy, slope, dx[0]);
    };
    const Loss f = [&](const Expr& a) { return sin(twice(a)); };
    const auto x = view_of<double>({0.5, 2});
    EXPECT_ERROR((void)spadix::check_gradients(exec(), f)(x), "not set");
    spadix::GradientCheckOptions options;
    options.reverse_only = true;
    const auto check = spadix::check_gradients(exec(), f, options)(x);
    EXPECT_EQ(check.passed, slope == 2) << check.report;
    EXPECT_THAT(check.report, testing::Not(HasSubstr("forward")));
  }
}

}  // namespace
}  // namespace test
