// What dist::solve adds to the methods: set-ups that the ranks share, guesses, and own solvers.
#include "ranks.hpp"

namespace test {
namespace {

using spadix::Krylov;
using spadix::Preconditioner;
using testing::HasSubstr;

class Solves : public testing::Test {
 protected:
  using Column = Kokkos::View<double*>;

  void TearDown() override { EXPECT_EQ(value(dist::sum(1.0)), rank_count()); }

  double value(const Expr& y) const { return spadix::evaluate<double>(world, y); }
  Numbers numbers(const Expr& y) const { return to_host(spadix::evaluate<Column>(world, y)); }
  spadix::SolveOptions with_report(Krylov method, Preconditioner preconditioner) const {
    spadix::SolveOptions options{method, preconditioner, 1e-12};
    options.report = report;
    return options;
  }

  /// Every rank gathers the whole system, and eliminates.
  spadix::Solver<double> gathering(const Matrix& like) {
    const auto eliminate = [this, like](bool transposed, const Csr& rows, const auto& rhs,
                                        const auto& solution) {
      ++calls;
      const Count n = like.rows();
      const auto k = static_cast<Count>(rhs.extent(1));
      const Count width = n + k;
      const Whole local = whole_of(rows);
      const Counts global = to_host(like.global_columns());
      const Numbers given = to_host(rhs);
      Numbers all(n * width);
      for (Count r = 0; r < local.rows; ++r) {
        const Count i = like.first_row() + r;
        for (Count p = local.offsets[r]; p < local.offsets[r + 1]; ++p) {
          const Count j = global[local.columns[p]];
          all[transposed ? j * width + i : i * width + j] = local.values[p];
        }
        std::copy_n(&given[r * k], k, &all[i * width + n]);
      }
      MPI_Allreduce(MPI_IN_PLACE, all.data(), static_cast<int>(all.size()), MPI_DOUBLE, MPI_SUM,
                    MPI_COMM_WORLD);
      for (Count pivot = 0; pivot < n; ++pivot) {
        for (Count i = 0; i < n; ++i) {
          const double factor =
              i == pivot ? 0 : all[i * width + pivot] / all[pivot * width + pivot];
          for (Count j = 0; j < width; ++j) all[i * width + j] -= factor * all[pivot * width + j];
        }
      }
      Numbers result;
      for (Count i = like.first_row(); i < like.first_row() + local.rows; ++i) {
        for (Count j = n; j < width; ++j) result.push_back(all[i * width + j] / all[i * width + i]);
      }
      Kokkos::deep_copy(solution, to_dense(result, local.rows, k));
    };
    spadix::Solver<double> solver;
    solver.solve = [=](const auto&... all) { eliminate(false, all...); };
    solver.solve_transposed = [=](const auto&... all) { eliminate(true, all...); };
    return solver;
  }

  static constexpr Count size = 30;
  World world = everyone();
  Random random = Random(1);
  Whole a = banded(size, 2, true, random);
  Numbers x = random_numbers(size, random);
  Share own = own_share(size, 2);
  Matrix part = a.part(world, own, own);
  Column b = to_view(own.of(a.times(x, 1)));
  std::shared_ptr<spadix::SolveReport> report = std::make_shared<spadix::SolveReport>();
  int calls = 0;
};

TEST_F(Solves, ReportAndStartFromAGuess) {
  for (const auto& [method, name] :
       {std::pair(Krylov::cg, "cg"), std::pair(Krylov::gmres, "gmres"),
        std::pair(Krylov::minres, "minres"), std::pair(Krylov::bicgstab, "bicgstab")}) {
    SCOPED_TRACE(name);
    const auto options = with_report(method, Preconditioner::jacobi);
    EXPECT_TRUE(is_part(numbers(dist::solve(part, b, options)), x, own, 1, 1e-10));
    const Count from_zero = report->iterations;
    EXPECT_EQ(report->method, std::string(name) + "+jacobi");
    EXPECT_EQ(report->setups, 1);
    EXPECT_THAT(report->residual, testing::AllOf(testing::Gt(0), testing::Le(1e-12)));
    EXPECT_GT(report->seconds, 0);
    EXPECT_EQ(value(dist::sum(static_cast<double>(from_zero))), from_zero * rank_count());

    const Column exact = to_view(own.of(x));
    EXPECT_TRUE(
        is_part(numbers(dist::solve(part, b, options, Expr(exact) + 1e-9)), x, own, 1, 1e-10));
    EXPECT_LT(report->iterations, from_zero / 2);
    const auto [dguess] = spadix::grad(world, [&](const Expr& guess) {
      return dist::sum(dist::solve(part, b, options, guess));
    })(exact);
    EXPECT_THAT(to_host(dguess), testing::Each(0));
  }
  const Column longer("guess", own.count + (is_last_rank() ? 1 : 0));
  EXPECT_THAT(error_of([&] { numbers(dist::solve(part, b, {}, longer)); }),
              testing::AllOf(HasSubstr("the guess is a vector of"), HasSubstr(from_last_rank())));
  if (rank_count() == 1) return;
  EXPECT_THAT(error_of([&] {
                numbers(is_last_rank() ? dist::solve(part, b, {}, b) : dist::solve(part, b));
              }),
              HasSubstr("collectives differ"));
}

TEST_F(Solves, TakeManyRightHandSidesInFewAllReduces) {
  const Count width = 20;
  const Numbers xs = random_numbers(size * width, random);
  const Dense bs = to_dense(own.of(a.times(xs, width), width), own.count, width);
  for (const Krylov method : {Krylov::cg, Krylov::gmres, Krylov::minres, Krylov::bicgstab}) {
    const Expr solution = dist::solve(part, bs, with_report(method, Preconditioner::ilu));
    EXPECT_TRUE(is_part(to_host(spadix::evaluate<Dense>(world, solution)), xs, own, width, 1e-10));
  }

  const auto cost = [&](Krylov method, double tolerance, Count columns) {
    auto options = with_report(method, Preconditioner::jacobi);
    options.tolerance = tolerance;
    const Count before = seen().all_reduces;
    spadix::evaluate<Dense>(world,
                            dist::solve(part, spadix::slice_columns(bs, 0, columns), options));
    return std::pair(seen().all_reduces - before, report->iterations);
  };
  for (const Krylov method : {Krylov::cg, Krylov::gmres, Krylov::minres, Krylov::bicgstab}) {
    for (const Count columns : {1, 8}) {
      const auto [few, early] = cost(method, 1e-8, columns);
      const auto [many, late] = cost(method, 1e-11, columns);
      EXPECT_GT(late, early);
      EXPECT_LE(many - few, 2 * (late - early)) << static_cast<int>(method) << ", " << columns;
    }
  }
}

TEST_F(Solves, ShareOneSetUpForEachMatrix) {
  const auto options = with_report(Krylov::gmres, Preconditioner::ilu);
  const auto steps = [&](const Expr& values, Expr u) {
    for (int step = 0; step < 3; ++step) u = dist::solve(part.with_local(values), u, options);
    return dist::norm(u);
  };
  const std::tuple at(part.local(), b);
  spadix::hvp(world, steps)(at, at);
  EXPECT_EQ(report->setups, 1);

  // A pullback goes on with the set-up, whatever has become of the caller's values.
  const Csr values = part.local().with_values(to_view(a.entries(own).of(a.values)));
  const auto [loss, pullback] = spadix::vjp<double>(world, steps)(values, b);
  Kokkos::deep_copy(values.values(), NAN);
  const Numbers db = to_host(std::get<1>(pullback(1.0)));
  EXPECT_EQ(report->setups, 0);
  EXPECT_EQ(db, to_host(std::get<1>(std::apply(spadix::grad(world, steps), at))));
}

TEST_F(Solves, SetUpAgainWhereOnlySomeRanksChangeTheMatrix) {
  own = own_share(size, 0);
  part = a.part(world, own, own);
  Whole changed = a;
  const Count last_first = a.offsets[size * (rank_count() - 1) / rank_count()];
  for (Count p = last_first; p < a.offsets.back(); ++p) changed.values[p] *= 3;
  const Column rhs = to_view(own.of(a.times(changed.times(x, 1), 1)));
  const auto options = with_report(Krylov::gmres, Preconditioner::jacobi);
  const Expr values = part.local();
  const Expr first = dist::solve(part.with_local(values), rhs, options);
  const Expr second =
      dist::solve(part.with_local(is_last_rank() ? 3 * values : values), first, options);
  EXPECT_TRUE(is_part(numbers(second), x, own, 1, 1e-10));
  EXPECT_EQ(report->setups, 2);
}

TEST_F(Solves, WithTheApplicationsSolverHaveEveryDerivative) {
  a = banded(size, 2, false, random);
  const Numbers rhs = random_numbers(2 * size, random);
  const Numbers along = random_numbers(a.offsets.back(), random);
  const auto derivatives = [&](const auto& where, const auto& loss, const Csr& like, Share rows) {
    const std::tuple at(like, to_dense(rows.of(rhs, 2), rows.count, 2));
    const std::tuple v(like.with_values(to_view(a.entries(rows).of(along))), std::get<1>(at));
    const auto [da, db] = std::apply(spadix::grad(where, loss), at);
    const auto [ha, hb] = spadix::hvp(where, loss)(at, v);
    return std::vector<Numbers>{to_host(da.values()), to_host(db), to_host(ha.values()),
                                to_host(hb),
                                Numbers(1, std::get<1>(spadix::jvp<double>(where, loss)(at, v)))};
  };
  const auto expected =
      derivatives(Exec(),
                  [](const Expr& m, const Expr& y) {
                    return sum(cos(solve(m, y, {Krylov::gmres, Preconditioner::ilu, 1e-14})));
                  },
                  a.serial(), {0, size});
  for (int partition = 0; partition < partitions; ++partition) {
    own = own_share(size, partition);
    part = a.part(world, own, own);
    const auto found = derivatives(
        world,
        [&](const Expr& m, const Expr& y) {
          return dist::sum(cos(dist::solve(part.with_local(m), y, gathering(part))));
        },
        part.local(), own);
    for (std::size_t k = 0; k < 4; ++k)
      EXPECT_TRUE(is_part(found[k], expected[k], k % 2 == 0 ? a.entries(own) : own, 1 + k % 2))
          << k;
    EXPECT_TRUE(is_part(found[4], expected[4], {0, 1}));
  }
}

TEST_F(Solves, WithTheApplicationsSolverFailOnAllRanksOrNone) {
  const spadix::Solver<double> good = gathering(part);
  const auto error_with = [&](const spadix::Solver<double>& solver) {
    return error_of([&] {
      spadix::grad(world, [&](const Expr& v) {
        return dist::norm(dist::solve(part, dist::solve(part, v, solver), solver));
      })(b);
    });
  };
  const auto then = [&](const std::function<void(const Dense&)>& on_last_rank) {
    spadix::Solver<double> solver = good;
    solver.solve = [=](const auto& rows, const auto& rhs, const auto& solution) {
      good.solve(rows, rhs, solution);
      if (is_last_rank()) on_last_rank(solution);
    };
    return solver;
  };
  const auto shared = [](const char* text) {
    return testing::AllOf(HasSubstr(text), HasSubstr(from_last_rank()));
  };
  EXPECT_THAT(error_with(then([](const Dense&) { throw std::logic_error("no licence"); })),
              shared("dist::solve: the application's solver failed: no licence"));
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(error_with(then([](const Dense&) { throw 7; })), shared("no std::exception"));
  EXPECT_THAT(error_with(then([&](const Dense&) { value(dist::sum(1.0)); })), shared("running it"));
  EXPECT_THAT(error_with(then([&](const Dense&) { world.together([] {}); })), shared("running it"));

  own = own_share(size, 0);
  part = a.part(world, own, own);
  b = to_view(own.of(x));
  spadix::Solver<double> solver = gathering(part);
  EXPECT_EQ(error_with(solver), "no error");
  solver.solve_transposed = [&](const auto& rows, const auto& rhs, const auto& solution) {
    gathering(part).solve_transposed(rows, rhs, solution);
    if (is_last_rank()) Kokkos::deep_copy(solution, 0.0);
  };
  EXPECT_THAT(error_with(solver), HasSubstr("solve_adjoint: the application's solver left a"));
  solver.solve_transposed = nullptr;
  EXPECT_THAT(error_with(solver), HasSubstr("no solve_transposed"));
  EXPECT_THAT(error_of([&] { numbers(dist::solve(part, b, spadix::Solver<float>())); }),
              HasSubstr("the solver takes float"));
  solver.tolerance = is_last_rank() ? -1 : 1e-3;
  EXPECT_THAT(error_with(solver), shared("tolerance is -1"));
  if (rank_count() == 1) return;
  solver = gathering(part);
  if (is_last_rank()) solver.solve = nullptr;
  EXPECT_THAT(error_with(solver), HasSubstr("collectives differ"));
}

TEST_F(Solves, AreSkippedOnceARankHasFailed) {
  // The last rank has no rows, so no NaN of its could stop the others' callbacks.
  own = my_rank() == 0 ? Share{0, size} : Share{size, 0};
  part = a.part(world, own, own);
  const Csr block(Exec(), 1, 1, to_view<int>({0, 1}), to_view(Counts(1, 0)),
                  to_view(Numbers(1, is_last_rank() ? 0 : 1)));
  const Expr first = dist::solve(part, to_view(own.of(x)), gathering(part));
  const Expr scale =
      solve_triangular(block, sum(first) + to_view(Numbers(1, 1)), spadix::Triangle::lower);
  EXPECT_THAT(error_of([&] { numbers(dist::solve(part, scale * first, gathering(part))); }),
              testing::AllOf(HasSubstr("zero pivot"), HasSubstr(from_last_rank())));
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace test
