// Complex systems, through every solver.
#include <spadix/grad/find_root.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/system_matrices.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

using spadix::Krylov;
using spadix::Preconditioner;
using spadix::SolveOptions;
using Number = std::complex<double>;
using SolveBy = std::function<Expr(const Expr&, const Expr&)>;

constexpr Number unit_i{0, 1};

/// A real system's pattern, with complex values.
struct ComplexSystem {
  ComplexSystem(systems::System given, const std::function<Number(int, int, double)>& value)
      : real(std::move(given)) {
    for (int i = 0; i < real.rows; ++i) {
      for (auto p = real.offsets[i]; p < real.offsets[i + 1]; ++p)
        values.push_back(value(i, real.columns[p], real.values[p]));
    }
  }

  template <class Real = double>
  Expr matrix() const {
    return matrix_of<Real>(real).with_values(
        filled(Vector<Kokkos::complex<Real>>("values", values.size()), values));
  }

  ComplexList times(const ComplexList& x, bool transposed = false) const {
    const std::size_t k = x.size() / real.rows;
    ComplexList y(x.size());
    for (int i = 0; i < real.rows; ++i) {
      for (auto p = real.offsets[i]; p < real.offsets[i + 1]; ++p) {
        const int j = real.columns[p];
        for (std::size_t c = 0; c < k; ++c)
          y[(transposed ? j : i) * k + c] += values[p] * x[(transposed ? i : j) * k + c];
      }
    }
    return y;
  }

  systems::System real;
  ComplexList values;
};

ComplexList complex_noise(int count, unsigned seed = 1) {
  const std::vector<double> parts = systems::noise(2 * count, seed);
  ComplexList list(count);
  for (std::size_t k = 0; k < list.size(); ++k) list[k] = {parts[2 * k], parts[2 * k + 1]};
  return list;
}

Expr complex_columns(const ComplexList& list, int rows) {
  return filled(Dense<Complex>("b", rows, list.size() / rows), list);
}

ComplexList complex_solution(const Expr& x) {
  return x.rank() == 3 ? list_of(spadix::evaluate<Batch<Complex>>(exec(), x))
                       : list_of(spadix::evaluate<Dense<Complex>>(exec(), x));
}

double distance_between(const ComplexList& x, const ComplexList& y) {
  double sum = x.size() == y.size() ? 0 : infinity;
  for (std::size_t k = 0; k < std::min(x.size(), y.size()); ++k) sum += std::norm(x[k] - y[k]);
  return std::sqrt(sum / static_cast<double>(x.size()));
}

/// With the matrix and with its transpose.
void expect_solves(const ComplexSystem& s, const SolveBy& by, int columns = 3) {
  const ComplexList x = complex_noise(s.real.rows * columns);
  for (const bool transposed : {true, false}) {
    const Expr b = complex_columns(s.times(x, transposed), s.real.rows);
    const Expr a = transposed ? transpose(s.matrix()) : s.matrix();
    EXPECT_LT(distance_between(complex_solution(by(a, b)), x), 1e-6) << transposed;
  }
}

template <class Options>
SolveBy solving_by(const Options& options) {
  return [options](const Expr& a, const Expr& b) { return solve(a, b, options); };
}

ComplexSystem hermitian(int side) {
  return {systems::diffusion(2, side),
          [](int i, int j, double value) { return value * std::polar(1.0, 0.002 * (i - j)); }};
}

/// Each row has another phase, and the first one's diagonal entry is imaginary.
ComplexSystem turned_flow(int side) {
  return {systems::convection(side, 0.5), [](int i, int j, double value) {
            return value * unit_i * (i == 0 ? 1 : std::polar(1.0, 0.01 * i + 0.1 * (j > i)));
          }};
}

ComplexSystem damped_waves(int side) {
  return {systems::helmholtz(side),
          [](int i, int j, double value) { return Number(value, i == j ? -0.02 : 0); }};
}

/// Real and imaginary parts are arguments of their own, so each direction is checked apart.
void expect_right_derivatives(const std::function<Expr(const Exprs&)>& function, const Exprs& x) {
  const auto parts = [&](const Exprs& y) {
    const Expr z = function(y);
    return spadix::real(z) + 0.7 * spadix::imag(z) + spadix::real(z) * spadix::imag(z);
  };
  const auto check = spadix::detail::compare_with_differences(
      spadix::detail::workspace_for_check(spadix::detail::make_context(exec()), {}), parts, x, {});
  EXPECT_TRUE(check.passed) << check.report;
}

/// The parts of an unsymmetric 3 x 3 matrix and of two right-hand sides.
Exprs small_parts() {
  return {make<Csr<double>>(Mat{{4, 1, 0}, {-1, 0.5, 2}, {1, 0, 3}}),
          make<Csr<double>>(Mat{{1, -2, 0}, {0.5, 5, 1}, {-1, 0, 2}}),
          make<Dense<double>>(Mat{{1, 2}, {0.5, -1}, {3, 1}}),
          make<Dense<double>>(Mat{{-1, 1}, {2, 0.5}, {1, -2}})};
}

TEST(ComplexSolves, GiveTheKnownAnswerAndGradients) {
  const auto a = make<Csr<double>>(Mat{{1, 1}, {0, 1}})
                     .with_values(filled(Vector<Complex>("v", 3), {unit_i, 1, {1, 1}}));
  const auto b = filled(Vector<Complex>("b", 2), {1, {0, 2}});
  const spadix::Automatic options{0, std::make_shared<spadix::SolveReport>()};
  const SolveBy upper = [](const Expr& m, const Expr& r) {
    return solve_triangular(m, r, spadix::Triangle::upper);
  };
  for (const SolveBy& by : {solving_by(options), solving_by(SolveOptions{}), upper}) {
    const auto [loss, dv, db] = spadix::value_and_grad(exec(), [&](const Expr& m, const Expr& r) {
      const Expr x = by(m, r);
      return real(dot(x, x));
    })(a, b);
    EXPECT_NEAR(loss, 3, 1e-12);
    EXPECT_LT(distance_between(list_of(db), {{0, -2}, {-1, 3}}), 1e-12);
    EXPECT_LT(distance_between(list_of(dv), {{0, -2}, {2, 2}, {-2, -4}}), 1e-12);
    EXPECT_EQ(options.report->setups, 1);
    EXPECT_LT(distance_between(complex_solution(by(a, b)), {-1, {1, 1}}), 1e-12);
  }
}

TEST(ComplexSolves, HaveRightDerivativesInBothDirections) {
  using spadix::make_complex;
  const SolveBy lower = [](const Expr& a, const Expr& b) {
    return solve_triangular(a, b, spadix::Triangle::lower);
  };
  const SolveBy unit = [](const Expr& a, const Expr& b) {
    return solve_triangular(a, b, spadix::Triangle::upper, spadix::Diagonal::unit);
  };
  for (const SolveBy& by : {solving_by(spadix::Automatic{}), lower, unit}) {
    expect_right_derivatives(
        [&](const Exprs& x) {
          const Expr a = make_complex(x[0], x[1]);
          const Expr b = make_complex(x[2], x[3]);
          return by(a, b) + by(transpose(a), by(x[0], b)) + by(spadix::conj(a), x[2]);
        },
        small_parts());
  }
}

TEST(ComplexSolves, TakeEveryMethodAndPreconditioner) {
  for (const auto preconditioner :
       {Preconditioner::ilu, Preconditioner::jacobi, Preconditioner::amg, Preconditioner::none}) {
    SCOPED_TRACE(static_cast<int>(preconditioner));
    for (const Krylov method : {Krylov::cg, Krylov::minres})
      expect_solves(hermitian(12), solving_by(SolveOptions{method, preconditioner}));
    for (const Krylov method : {Krylov::gmres, Krylov::bicgstab})
      expect_solves(turned_flow(12), solving_by(SolveOptions{method, preconditioner}));
  }
}

TEST(ComplexSolves, HaveTheComplexPreconditionersAndKrylovSpaces) {
  const auto iterations = [](const ComplexSystem& s, Krylov method, Preconditioner preconditioner) {
    SolveOptions options{method, preconditioner};
    options.report = std::make_shared<spadix::SolveReport>();
    expect_solves(s, solving_by(options));
    return options.report->iterations;
  };
  const auto chain = [](Number shift, double others) {
    std::vector<systems::Entry> entries;
    for (int i = 0; i < 30; ++i) {
      for (int j = std::max(i - 1, 0); j < std::min(i + 2, 30); ++j) entries.push_back({i, j, 1});
    }
    return ComplexSystem(systems::from_entries(30, entries), [=](int i, int j, double) {
      return i == j ? shift * std::pow(unit_i, i) : others * Number(1, j - i);
    });
  };
  EXPECT_EQ(iterations(chain(4, 0), Krylov::gmres, Preconditioner::jacobi), 1);
  EXPECT_EQ(iterations(chain(4, 1), Krylov::gmres, Preconditioner::ilu), 1);
  // Every other diagonal entry is zero or absent, and the pivots there are imaginary or oblique.
  for (const bool is_stored : {true, false}) {
    std::vector<systems::Entry> entries;
    for (int i = 0; i < 30; ++i) {
      for (int j = std::max(i - 1, 0); j < std::min(i + 2, 30); ++j)
        if (i != j || i % 2 == 0 || is_stored) entries.push_back({i, j, 1});
    }
    const ComplexSystem saddle(systems::from_entries(30, entries), [](int i, int j, double) {
      return i != j ? 1 : i % 2 == 1 ? 0 : Number(i % 4, 4);
    });
    EXPECT_EQ(iterations(saddle, Krylov::gmres, Preconditioner::ilu), 1) << is_stored;
  }
  // Four eigenvalues, to which the real form would add their conjugates.
  EXPECT_EQ(iterations(chain({2, 1}, 0), Krylov::gmres, Preconditioner::none), 4);
  EXPECT_LE(iterations(chain({2, 1}, 0), Krylov::bicgstab, Preconditioner::none), 5);
}

TEST(ComplexSolves, GiveMultigridComplexVectorsAndKeepItsAggregates) {
  const ComplexSystem s(systems::diffusion(2, 30), [](int i, int j, double value) {
    return value * std::polar(1.0, i * i - j * j + 0.0);
  });
  ComplexList lowest(s.real.rows);
  for (int i = 0; i < s.real.rows; ++i) lowest[i] = std::polar(1.0, i * i + 0.0);
  SolveOptions options{Krylov::cg, Preconditioner::amg};
  options.report = std::make_shared<spadix::SolveReport>();
  options.near_null_space = filled(Vector<Complex>("lowest", lowest.size()), lowest);
  expect_solves(s, solving_by(options));
  EXPECT_LT(options.report->iterations, 20);
  EXPECT_ERROR(
      evaluated(solve(matrix_of<double>(s.real), view_of<double>(systems::noise(900)), options)),
      "near_null_space is complex, but the matrix is real");

  expect_solves(turned_flow(15), [](const Expr& a, const Expr& b) {
    auto kept = spadix::factorize(exec(), 2 * a, {Krylov::gmres, Preconditioner::amg});
    kept.update(a);
    return solve(kept, b);
  });
}

TEST(ComplexSolves, ChooseAMethodThatSuitsTheMatrix) {
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no direct solver";
  const spadix::Automatic options{0, std::make_shared<spadix::SolveReport>()};
  const auto method = [&](const ComplexSystem& s, int columns = 1) {
    expect_solves(s, solving_by(options), columns);
    return options.report->method;
  };
  EXPECT_EQ(method(hermitian(10)), "cholesky");
  EXPECT_EQ(method(hermitian(60)), "cg+amg");
  EXPECT_EQ(method(turned_flow(10)), "lu");
  EXPECT_EQ(method(damped_waves(90)), spadix::detail::has_complex_factors() ? "ldlt" : "lu");
  expect_solves(damped_waves(10), solving_by(spadix::Direct{}), 20);
  // Negative definite, and so solved as its negative.
  EXPECT_EQ(
      method({systems::diffusion(2, 5),
              [](int i, int j, double value) { return -value * std::polar(1.0, 0.0 + i - j); }}),
      "cholesky");
}

TEST(ComplexSolves, WorkInFloatAndFromAGuess) {
  const ComplexSystem s = turned_flow(8);
  const ComplexList x = complex_noise(s.real.rows);
  using Single = Vector<Kokkos::complex<float>>;
  for (const SolveBy& by : {solving_by(spadix::Automatic{}), solving_by(SolveOptions{})}) {
    const Expr found = by(s.matrix<float>(), filled(Single("b", x.size()), s.times(x)));
    EXPECT_LT(distance_between(list_of(spadix::evaluate<Single>(exec(), found)), x), 1e-3);
  }
  SolveOptions options;
  options.report = std::make_shared<spadix::SolveReport>();
  const Expr b = complex_columns(s.times(x, true), 64);
  const Expr guess = complex_columns(x, 64);
  EXPECT_LT(distance_between(complex_solution(solve(transpose(s.matrix()), b, options, guess)), x),
            1e-12);
  EXPECT_EQ(options.report->iterations, 0);
  EXPECT_ERROR(solve(matrix_of<double>(s.real), real(b), options, guess), "the guess is complex");
}

TEST(ComplexSolves, CallTheUsersSolverWithComplexViews) {
  // Cramer's rule for a full 2 x 2.
  const auto cramer = [](bool transposed) {
    return [=](const Csr<Complex>& matrix, const Dense<const Complex>& b, const Dense<Complex>& x) {
      ComplexList a = list_of(matrix);
      if (transposed) std::swap(a[1], a[2]);
      const ComplexList r = list_of(b);
      const Number determinant = a[0] * a[3] - a[1] * a[2];
      filled(x, {(r[0] * a[3] - r[1] * a[1]) / determinant,
                 (r[1] * a[0] - r[0] * a[2]) / determinant});
    };
  };
  const spadix::Solver<Complex> mine{cramer(false), cramer(true)};
  const Exprs parts{make<Csr<double>>(Mat{{4, 1}, {-1, 3}}),
                    make<Csr<double>>(Mat{{1, 2}, {1, -1}}), view_of<double>({1, 2}),
                    view_of<double>({-1, 3})};
  expect_right_derivatives(
      [&](const Exprs& x) {
        const Expr a = spadix::make_complex(x[0], x[1]);
        const Expr b = spadix::make_complex(x[2], x[3]);
        return solve(a, b, mine) + solve(transpose(a), solve(x[0], b, mine), mine);
      },
      parts);
  const Expr a = spadix::make_complex(parts[0], parts[1]);
  EXPECT_ERROR(complex_solution(solve(a, parts[2], spadix::Solver<double>{})),
               "hold Kokkos::complex<double> but the solver takes double");
  EXPECT_ERROR(complex_solution(solve(a, parts[2], spadix::Solver<Complex>{cramer(true), nullptr})),
               "left a relative residual");
}

TEST(ComplexSolves, FixUnknowns) {
  const auto rows = view_of<int>({1});
  const auto solution = [&](const Expr& a, const Expr& b, const Expr& values) {
    const auto [fixed, sides] = spadix::dirichlet(a, b, rows, values);
    return solve(fixed, sides);
  };
  const Exprs x = small_parts();
  const Expr b = spadix::make_complex(x[2], x[3]);
  const Expr hollow = make<Csr<double>>(Mat{{2, 1, 0}, {1, 0, 1}, {0, 1, 2}});
  for (const Expr& a : {spadix::make_complex(x[0], x[1]), spadix::make_complex(0, x[1]),
                        spadix::make_complex(hollow, hollow), x[0]}) {
    const Expr found = solution(a, b, Complex(2, -1));
    ComplexList left = complex_solution(matmul(a, found) - b);
    left[2] = complex_solution(found)[2] - Number(2, -1);
    left[3] = complex_solution(found)[3] - Number(2, -1);
    EXPECT_LT(distance_between(left, ComplexList(6)), 1e-12);
  }
  expect_right_derivatives(
      [&](const Exprs& y) {
        const Expr value = spadix::make_complex(sum(y[2]), sum(y[3]));
        return solution(spadix::make_complex(y[0], y[1]), y[2], value) +
               solution(y[0], y[3], value);
      },
      x);
}

TEST(ComplexSolves, TakeBatches) {
  const ComplexSystem s = turned_flow(3);
  const ComplexList x = complex_noise(2 * 9 * 2);
  const Number factor{0.5, 2};
  ComplexList values = s.values;
  for (const Number value : s.values) values.push_back(factor * value);
  const auto pattern = matrix_of<double>(s.real);
  const Expr batch = with_values(pattern, complex_columns(values, 2));
  const Expr known = filled(Batch<Complex>("x", 2, 9, 2), x);
  const SolveBy kept = [](const Expr& a, const Expr& b) {
    return solve(spadix::factorize(exec(), a), b);
  };
  for (const SolveBy& by : {solving_by(spadix::Automatic{}), solving_by(SolveOptions{}), kept}) {
    for (const Expr& a :
         {batch, transpose(batch), s.matrix(), spadix::real(batch) + pattern, Expr(pattern)})
      EXPECT_LT(distance_between(complex_solution(by(a, matmul(a, known))), x), 1e-8);
  }
  const Exprs parts{real(complex_columns(values, 2)), imag(complex_columns(values, 2)), real(known),
                    imag(known)};
  expect_right_derivatives(
      [&](const Exprs& y) {
        const Expr a = with_values(pattern, spadix::make_complex(y[0], y[1]));
        const Expr b = solve(pattern, spadix::make_complex(y[2], y[3]));
        return solve(a, b) + solve_triangular(transpose(a), b, spadix::Triangle::lower);
      },
      parts);
}

TEST(ComplexSolves, SayWhatIsWrongInTheCallersTerms) {
  const auto fails = [](const Expr& x) { complex_solution(x); };
  const Expr b = complex_columns(complex_noise(9), 9);
  EXPECT_ERROR(fails(solve(damped_waves(3).matrix(), b, {Krylov::cg})),
               "CG needs a Hermitian matrix, but this one is complex symmetric");
  EXPECT_ERROR(fails(solve(turned_flow(3).matrix(), b, {Krylov::minres})),
               "MINRES needs a Hermitian matrix, but this one differs");
  const ComplexSystem gap(systems::convection(3, 0.5), [](int i, int j, double value) {
    return i == 5 ? 0 : Number(value, i == j);
  });
  for (const auto preconditioner :
       {Preconditioner::ilu, Preconditioner::jacobi, Preconditioner::amg})
    EXPECT_ERROR(fails(solve(gap.matrix(), b, {Krylov::gmres, preconditioner})),
                 "zero pivot in row 5");
  EXPECT_ERROR(fails(solve_triangular(gap.matrix(), b, spadix::Triangle::lower)), "entry of row 5");
  EXPECT_ERROR(fails(solve(gap.matrix(), b)), "singular");
  const Expr second = make<Dense<double>>(Mat{{0, 1}, {0, 1}});
  EXPECT_ERROR(
      fails(solve(make<Csr<double>>(Mat{{1, -1}, {-1, 1}}), spadix::make_complex(0, second))),
      "right-hand side 1 does not");
}

using ComplexSolvesWithData = WithData;

TEST_F(ComplexSolvesWithData, ReachASmallBackwardError) {
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "this build has no direct solver";
  const auto largest = [](const ComplexList& list) {
    double most = 0;
    for (const Number z : list) most = std::max(most, std::abs(z));
    return most;
  };
  for (const char* name : {"systems/young1c.mtx.gz", "systems/w156.mtx.gz"}) {
    const auto given = spadix::read_matrix_market<Csr<Complex>>(exec(), data_path(name));
    const auto n = static_cast<int>(given.rows());
    const Expr b = complex_columns(complex_noise(n), n);
    for (const Expr& a : {Expr(given), transpose(Expr(given))}) {
      const ComplexList x = complex_solution(solve(a, b));
      const double residual = largest(complex_solution(matmul(a, complex_columns(x, n)) - b));
      EXPECT_LT(residual / (largest(list_of(given)) * largest(x) + 1), 1e-14) << name;
    }
  }
}

TEST(ComplexRoots, AreThoseOfOneRealSystem) {
  const ComplexSystem s(systems::convection(2, 1), [](int i, int j, double value) {
    return value + (i == j ? unit_i : Number{});
  });
  const Expr b = complex_columns(complex_noise(8), 4);
  // A Kerr medium's term is not analytic.
  const auto residual = [&](const Expr& u, const Expr& rhs) {
    return matmul(s.matrix(), u) + u * conj(u) * u - rhs;
  };
  const std::function<Expr(const Expr&)> root = [&](const Expr& rhs) {
    return spadix::find_root([&](const Expr& u) { return residual(u, rhs); }, 0 * b, {},
                             spadix::Automatic{1e-13});
  };
  EXPECT_LT(distance_between(complex_solution(residual(root(b), b)), ComplexList(8)), 1e-13);
  const auto check =
      spadix::check_gradients(exec(), root)(spadix::evaluate<Dense<Complex>>(exec(), b));
  EXPECT_TRUE(check.passed) << check.report;
  EXPECT_ERROR(spadix::find_root([&](const Expr& u) { return u - b; }, real(b)), "make_complex");
  EXPECT_ERROR(spadix::find_root([](const Expr& u) { return abs(u); }, b), "too few equations");
}

}  // namespace
}  // namespace test
