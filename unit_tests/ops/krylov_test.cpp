// The Krylov methods and the incomplete factorization, against dense arithmetic.
#include <algorithm>
#include <cmath>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/spadix.hpp>
#include <utility>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/systems.hpp"
#include "support/tools.hpp"

namespace test::krylov {
namespace {

namespace detail = spadix::detail;
using spadix::Krylov;
using spadix::Preconditioner;
using spadix::SolveOptions;
using systems::System;

constexpr Krylov methods[] = {Krylov::gmres, Krylov::cg, Krylov::minres, Krylov::bicgstab};
constexpr Preconditioner kinds[] = {Preconditioner::ilu, Preconditioner::jacobi,
                                    Preconditioner::none};

std::string name_of(const SolveOptions& options) {
  return detail::join("method ", int(options.method), ", preconditioner ",
                      int(options.preconditioner));
}

Sample entries_of(const System& system) {
  Sample s{Form::coo, system.rows, system.rows, {}, {}, {}, {}};
  for (int i = 0; i < system.rows; ++i) {
    for (auto p = system.offsets[i]; p < system.offsets[i + 1]; ++p)
      s.add(i, system.columns[p], system.values[p]);
  }
  return s;
}

Mat dense_of(const System& system) { return entries_of(system).dense(); }

/// Counts the numbers that would pass between ranks.
struct CountingSpace final : detail::VectorSpace {
  using VectorSpace::VectorSpace;
  void add_shares(const detail::Array& /*sums*/) const override { ++reductions; }
  void maximize_shares(std::vector<double>& /*peaks*/) const override { ++reductions; }

  mutable int reductions = 0;
};

/// One set-up, for a matrix and its transpose.
template <class Scalar = double>
struct Bench {
  Bench(const Sample& entries, const SolveOptions& its_options)
      : options(its_options),
        a(detail::describe(spadix::evaluate<Csr<Scalar>>(exec(), make<Coo<Scalar>>(entries)))),
        space(ctx, a.values.type, a.rows()) {
    const detail::SparseOperator product(ctx, a);
    preconditioner = make_preconditioner("solve", {space, product}, a, options);
  }
  Bench(const System& system, const SolveOptions& its_options)
      : Bench(entries_of(system), its_options) {}
  Bench(const Mat& matrix, const SolveOptions& its_options)
      : Bench(sample_of(Form::coo, matrix), its_options) {}

  Mat solve(const Mat& b, const Mat* guess = nullptr, bool transposed = false) {
    const detail::SparseOperator product(ctx, transposed ? a.transposed() : a);
    const detail::LinearSystem system(space, product);
    detail::KrylovSolver solver("solve", system, *preconditioner, transposed, options);
    solver.gives_up = gives_up;
    const auto x = make<Left<Scalar>>(guess != nullptr ? *guess : b * not_a_number);
    const detail::Array result = detail::describe(x).values;
    reached = solver.solve(detail::describe(make<Dense<Scalar>>(b)).values,
                           guess != nullptr ? std::optional(result) : std::nullopt, result);
    return elements_of(x);
  }

  Mat preconditioned(const Mat& r, bool transposed) const {
    const auto z = make<Dense<Scalar>>(r * not_a_number);
    preconditioner->apply(ctx, transposed, detail::describe(make<Dense<Scalar>>(r)).values,
                          detail::describe(z).values);
    return elements_of(z);
  }

  detail::Context ctx = detail::make_context(exec()).with_pool();
  SolveOptions options;
  detail::Operand a;
  CountingSpace space;
  std::shared_ptr<const detail::Preconditioning> preconditioner;
  std::function<bool(std::int64_t, double)> gives_up;
  detail::Convergence reached;
};

Mat column_of(const Mat& a, int j) {
  return generate({a.rows, 1}, [&](int i, int) { return a.at(i, j); });
}

template <class Scalar>
void expect_every_method_solves(double tolerance) {
  const Mat a = dense_of(systems::diffusion(2, 7));
  const Mat b = Generator(1).matrix(49, 3);
  const Mat wanted = solve(a, b);
  for (const Krylov method : methods) {
    for (const Preconditioner kind : {kinds[0], kinds[1], kinds[2], Preconditioner::amg}) {
      SCOPED_TRACE(name_of({method, kind}));
      Bench<Scalar> bench(a, {method, kind});
      const Mat x = bench.solve(b);
      EXPECT_TRUE(same(x, wanted, tolerance));
      EXPECT_LE(bench.reached.iterations, 60);
      EXPECT_LE(bench.reached.residual, tolerance);
      EXPECT_EQ(bench.solve(b).elements, x.elements);
    }
  }
}

TEST(KrylovMethods, AllSolveAPositiveDefiniteSystemAndRepeat) {
  expect_every_method_solves<float>(1e-3);
  expect_every_method_solves<double>(1e-8);
}

TEST(KrylovMethods, OneSetUpServesTheTranspose) {
  const Mat a = dense_of(systems::convection(8, 3));
  const Mat b = Generator(2).matrix(64, 2);
  for (const Krylov method : {Krylov::gmres, Krylov::bicgstab}) {
    for (const Preconditioner kind : kinds) {
      SCOPED_TRACE(name_of({method, kind}));
      Bench bench(a, {method, kind});
      EXPECT_TRUE(same(bench.solve(b), solve(a, b), 1e-7));
      EXPECT_TRUE(same(bench.solve(b, nullptr, true), solve(transpose(a), b), 1e-7));
    }
  }
}

TEST(KrylovMethods, MinresSolvesIndefiniteSystems) {
  const Mat helmholtz = dense_of(systems::helmholtz(9, 5));
  const Mat stokes = dense_of(systems::stokes(5));
  for (const Mat& a : {helmholtz, -helmholtz, stokes}) {
    const Mat b = Generator(3).matrix(a.rows, 2);
    EXPECT_ERROR(Bench(a, {Krylov::cg, Preconditioner::none}).solve(b), "Use Krylov::minres");
    for (const Preconditioner kind : kinds) {
      if (a.rows == stokes.rows && kind == Preconditioner::jacobi) continue;
      EXPECT_TRUE(same(Bench(a, {Krylov::minres, kind}).solve(b), solve(a, b), 1e-7)) << int(kind);
    }
  }
  EXPECT_ERROR(Bench(stokes, {Krylov::minres, Preconditioner::jacobi}), "Jacobi has a zero pivot");
}

TEST(KrylovMethods, EndWithinAsManyStepsAsThereAreEigenvalues) {
  const Mat a = generate({30, 30}, [](int i, int j) { return i == j ? 1 + i % 5 : 0; });
  const Mat b = Generator(4).matrix(30, 1);
  for (const Krylov method : methods) {
    Bench bench(a, {method, Preconditioner::none});
    EXPECT_TRUE(same(bench.solve(b), solve(a, b), 1e-10));
    EXPECT_EQ(bench.reached.iterations, 5) << int(method);
  }
}

TEST(KrylovMethods, GmresKeepsALongBasisOrthogonal) {
  // A weighted cycle: the residual stalls until the basis is the whole space.
  constexpr int n = 70;
  const Mat a = generate({n, n}, [](int i, int j) {
    return j == (i + 1) % n ? 1 + i / 100.0 : i == j ? 0.1 : 0;
  });
  const Mat b = Generator(5).matrix(n, 2);
  EXPECT_TRUE(same(Bench(a, {Krylov::gmres, Preconditioner::none, 1e-13, n, n}).solve(b),
                   solve(a, b), 1e-11));
}

TEST(KrylovMethods, GmresProjectsAgainWhereASubtractionCancels) {
  // Each product is little but a multiple of the vector of ones.
  constexpr int n = 24;
  const Mat a = generate({n, n}, [](int i, int j) { return j == 0 ? 1e11 : i == j ? 1 + i : 0; });
  const Mat b = Generator(5).matrix(n, 2);
  EXPECT_TRUE(
      same(Bench(a, {Krylov::gmres, Preconditioner::none, 1e-4, n}).solve(b), solve(a, b), 1e-3));
}

TEST(KrylovMethods, NameTheirBreakdowns) {
  const Mat first{{1}, {0}};
  EXPECT_ERROR(Bench(Mat{{0, 1}, {-1, 0}}, {Krylov::bicgstab, Preconditioner::none}).solve(first),
               "orthogonal to its product with the matrix (BiCGStab, right-hand side 0, 0 "
               "iterations, relative residual 1). Use Krylov::gmres");
  EXPECT_ERROR(Bench(Mat{{0, 0}, {0, 1}}, {Krylov::minres, Preconditioner::none})
                   .solve({{0, 0, 1}, {1, 0, 0}}),
               "the matrix is singular (MINRES, right-hand side 2");
  EXPECT_ERROR(
      Bench(Mat{{1, 9}, {-9, 1}}, {Krylov::minres, Preconditioner::none, 0, 20}).solve(first),
      "Check that the matrix is symmetric");
  // After one step the residual is orthogonal to the first, so BiCGStab has to start again.
  const Mat a{{2, 0, 0}, {1, 3, 1}, {1, -1, 4}};
  const Mat b{{1}, {0}, {0}};
  EXPECT_TRUE(same(Bench(a, {Krylov::bicgstab, Preconditioner::none}).solve(b), solve(a, b), 1e-9));
}

TEST(KrylovMethods, GiveUpWhenAsked) {
  for (const Krylov method : methods) {
    for (const int restart : {2, 5}) {
      Bench bench(systems::diffusion(2, 8), {method, Preconditioner::none, 0, 100, restart});
      std::vector<std::int64_t> asked;
      bench.gives_up = [&](std::int64_t iterations, double /*residual*/) {
        asked.push_back(iterations);
        return iterations == 5;
      };
      EXPECT_ERROR(bench.solve(Generator(1).matrix(64, 2)), "5 iterations");
      EXPECT_THAT(asked, testing::ElementsAre(1, 2, 3, 4, 5));
    }
  }
}

TEST(KrylovMethods, ADivergingBicgstabDoesNotCallTheMatrixSingular) {
  // Whether it diverges here is up to rounding, but it usually does.
  const System a = systems::diffusion(2, 16, systems::Coefficient::inclusions);
  for (const Preconditioner kind : {Preconditioner::ilu, Preconditioner::none}) {
    try {
      Bench<float>(a, {Krylov::bicgstab, kind, 0, 400}).solve(Generator(1).matrix(a.rows, 1));
    } catch (const spadix::Error& error) {
      EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("singular")));
    }
  }
}

TEST(KrylovGuess, SavesIterationsOrIsDropped) {
  const Mat a = dense_of(systems::diffusion(2, 8));
  const Mat b = 1e5 * Generator(6).matrix(64, 2);
  const Mat wanted = solve(a, b);
  for (const Krylov method : methods) {
    SCOPED_TRACE(int(method));
    Bench bench(a, {method});
    const auto iterations_from = [&](const Mat& guess) {
      EXPECT_TRUE(same(bench.solve(b, &guess), wanted, 1e-7));
      return bench.reached.iterations;
    };
    const auto cold = iterations_from(0 * b);
    EXPECT_EQ(iterations_from(wanted), 0);
    EXPECT_THAT(iterations_from(wanted * (1 + 1e-7)),
                testing::AllOf(testing::Gt(0), testing::Lt(cold)));
    for (const double bad : {1e300, infinity, not_a_number}) {
      Mat guess = wanted;
      guess(5, 1) = bad;
      EXPECT_LE(iterations_from(guess), cold);
    }
    EXPECT_EQ(bench.solve(0 * b, &wanted).elements, (0 * b).elements);
  }
}

TEST(KrylovPanels, EachColumnHasItsOwnScaleAndItsOwnEnd) {
  Mat a = dense_of(systems::diffusion(2, 6));
  const Mat noise = Generator(7).matrix(36, 19);
  for (const double penalty : {0.0, 1e12}) {
    a(0, 0) += penalty;
    const Mat b = generate(noise, [&](int i, int j) {
      return j == 4 ? 0 : j == 7 ? a.at(i, 0) : noise.at(i, j) * std::pow(1e10, j - 9);
    });
    const Mat wanted = solve(a, b);
    for (const Krylov method : methods) {
      const Mat x = Bench(a, {method, Preconditioner::jacobi, 0, 1000, 20}).solve(b);
      for (int j = 0; j < b.cols; ++j) {
        const Mat own = column_of(wanted, j);
        EXPECT_LE(number(norm(column_of(x, j) - own)), 1e-7 * number(norm(own)))
            << "method " << int(method) << ", column " << j;
      }
    }
  }
}

TEST(KrylovPanels, LongColumnsSpanSeveralSlices) {
  const System system = systems::helmholtz(70, 1.5);  // definite, and well conditioned
  Mat b(system.rows, 3);
  b.elements = systems::noise(3 * system.rows);
  const Mat x = Bench(system, {Krylov::minres, Preconditioner::ilu}).solve(b);
  for (int j = 0; j < 3; ++j)
    EXPECT_LT(system.residual(column_of(b, j).elements, column_of(x, j).elements), 1e-10);
}

TEST(KrylovCosts, AnIterationWaitsOnceAndReducesTwiceForAllTheColumns) {
  const System system = systems::diffusion(2, 12);
  for (const Krylov method : methods) {
    for (const auto& [kind, width] :
         {std::pair(Preconditioner::ilu, 1), {Preconditioner::jacobi, 5}}) {
      SCOPED_TRACE(name_of({method, kind}));
      const Mat b = Generator(8).matrix(system.rows, width);
      Bench bench(system, {method, kind, 1e-14});
      const auto costs_of = [&](int iterations) {
        bench.options.max_iterations = iterations;
        EXPECT_ERROR(bench.solve(b), "no convergence");
        bench.space.reductions = 0;
        const Recorder recorder;
        EXPECT_ERROR(bench.solve(b), "no convergence");
        const auto& events = recorder.timeline;
        const auto count = [](const auto& all, const char* one) {
          return std::count(all.begin(), all.end(), one);
        };
        // A download is a region around the copy and its fence.
        return std::vector<std::int64_t>{count(events, "download") + count(events, "upload"),
                                         count(events, "fence"), count(events, "allocate"),
                                         bench.space.reductions,
                                         count(recorder.kernels, "spadix::spmm::rows")};
      };
      std::vector<std::int64_t> more = costs_of(4);
      const std::vector<std::int64_t> fewer = costs_of(1);
      for (std::size_t k = 0; k < more.size(); ++k) more[k] -= fewer[k];
      EXPECT_THAT(more, testing::ElementsAre(3, 3, 0, 6, method == Krylov::bicgstab ? 6 : 3));
    }
  }
}

TEST(KrylovCostsLarge, OrdinaryDiffusionNeedsNoSecondSolve) {
  struct Counted final : detail::Preconditioning {
    void apply(const detail::Context& ctx, bool transposed, const detail::Array& r,
               const detail::Array& z) const override {
      ++calls;
      inner->apply(ctx, transposed, r, z);
    }
    std::shared_ptr<const detail::Preconditioning> inner;
    mutable int calls = 0;
  };
  for (const auto coefficient : {systems::Coefficient::smooth, systems::Coefficient::inclusions}) {
    const System system = systems::diffusion(2, 128, coefficient);
    Bench bench(system, {Krylov::cg, Preconditioner::amg, 1e-8});
    const auto counted = std::make_shared<Counted>();
    counted->inner = std::exchange(bench.preconditioner, counted);
    bench.solve(generate({system.rows, 1}, [](int, int) { return 1; }));
    EXPECT_EQ(counted->calls, bench.reached.iterations);
  }
}

/// L U of the textbook's ILU(0), on the entries of `a` that are not 0 and its diagonal.
Mat incomplete_product(const Mat& a) {
  Mat f = a;
  for (int i = 0; i < a.rows; ++i) {
    for (int k = 0; k < i; ++k) {
      if (a.at(i, k) == 0) continue;
      f(i, k) /= f(k, k);
      for (int j = k + 1; j < a.rows; ++j)
        f(i, j) -= i == j || a.at(i, j) != 0 ? f(i, k) * f(k, j) : 0;
    }
  }
  return matmul(generate(f, [&](int i, int j) { return j < i ? f.at(i, j) : i == j; }),
                generate(f, [&](int i, int j) { return j >= i ? f.at(i, j) : 0; }));
}

TEST(IncompleteLu, IsTheTextbooksAndSoIsItsTranspose) {
  Generator random(9);
  constexpr int n = 90;
  const Mat noise = random.matrix(n, n);
  const Mat scattered = generate(noise, [&](int i, int j) {
    const bool is_stored = i == 0 || i == n - 1 || j == 0 || (7 * i + 3 * j * j) % 41 < 3;
    return i == j ? 9 : is_stored ? noise.at(i, j) : 0;
  });
  for (const Mat& a :
       {scattered, dense_of(systems::stokes(4)), dense_of(systems::convection(6, 2))}) {
    const Bench bench(a, {});
    const Mat m = incomplete_product(a);
    for (const int width : {1, 7}) {
      const Mat r = random.matrix(a.rows, width);
      EXPECT_TRUE(same(bench.preconditioned(r, false), solve(m, r), 1e-10));
      EXPECT_TRUE(same(bench.preconditioned(r, true), solve(transpose(m), r), 1e-10));
    }
  }
}

TEST(IncompleteLu, ShiftsUntilItIsPositiveDefinite) {
  const Mat a{{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}};
  const Mat b{{7}, {-2}, {-3}, {8}};
  for (const Krylov method : methods)
    EXPECT_TRUE(near(Bench(a, {method}).solve(b).elements, {1, 2, 3, 4}, 1e-9));
  const Mat shifted = generate(a, [&](int i, int j) { return a.at(i, j) * (i == j ? 1.25 : 1); });
  EXPECT_TRUE(same(Bench(a, {Krylov::cg}).preconditioned(b, false),
                   solve(incomplete_product(shifted), b), 1e-12));
}

TEST(IncompleteLu, ShiftsPastAZeroPivotButNotAZeroDiagonal) {
  const Mat a{{1, 1, 0}, {1, 1, 1}, {0, 1, 1}};
  const Mat b{{3}, {6}, {5}};
  for (const Krylov method : {Krylov::gmres, Krylov::minres, Krylov::bicgstab})
    EXPECT_TRUE(near(Bench(a, {method}).solve(b).elements, {1, 2, 3}, 1e-8));
  EXPECT_ERROR(Bench(Mat{{0, 1}, {1, 1}}, {}), "ILU has a zero pivot in row 0");
  EXPECT_ERROR(Bench(Mat{{1, 1}, {1, 1}}, {}).solve({{1}, {2}}),
               "without a shift, ILU has a zero pivot in row 1");
}

TEST(IncompleteLu, ShiftsWhereItsSolvesWouldLoseEveryDigit) {
  const System system = systems::convection(24, 100);
  Mat b(system.rows, 1);
  b.elements = systems::noise(system.rows);
  Mat back = b;
  back.elements = system.times(Bench<float>(system, {}).preconditioned(b, false).elements);
  EXPECT_LT(number(norm(back)), 1e3 * number(norm(b)));
}

}  // namespace
}  // namespace test::krylov
