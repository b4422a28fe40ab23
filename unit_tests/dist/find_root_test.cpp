// derivatives_test.cpp compares roots with those of one process, in every mode.
#include <numeric>

#include "ranks.hpp"

namespace test {
namespace {

class Roots : public testing::Test {
 protected:
  using Values = Kokkos::View<double*>;
  using Residual = std::function<Expr(const Expr&)>;

  void TearDown() override {
    EXPECT_EQ(spadix::evaluate<double>(world, dist::sum(1.0)), rank_count());
  }

  Expr cubic(const Expr& u) const { return dist::matmul(part, u) + u * u * u - load; }
  Numbers root_of(const Residual& f, const dist::MatrixExpr& near,
                  const spadix::RootOptions& options = {}) const {
    return to_host(spadix::evaluate<Values>(world, dist::find_root(f, zeros, near, options)));
  }
  std::string error_for(const Residual& f, const spadix::RootOptions& options = {}) const {
    return error_of([&] { root_of(f, part, options); });
  }
  std::string gradient_error(const Residual& loss) const {
    return error_of([&] { spadix::grad(world, loss)(load); });
  }
  static auto says(const std::string& text) { return testing::HasSubstr(text); }
  static auto says_of_last(const char* text) {
    return testing::AllOf(says(text), testing::EndsWith(from_last_rank()));
  }
  Kokkos::View<Count*> own_columns() const {
    const auto first = a.columns.begin() + a.entries(own).first;
    return to_view(Counts(first, first + a.entries(own).count));
  }
  /// The load for which `cubic` has the root `solution`.
  Numbers whole_load() const {
    Numbers all = a.times(solution, 1);
    for (std::size_t k = 0; k < all.size(); ++k) all[k] += std::pow(solution[k], 3);
    return all;
  }

  World world = everyone();
  Random random = Random(1);
  Whole a = banded(24, 1, false, random);
  Share own = own_share(24, 0);
  Matrix part = a.part(world, own, own);
  Numbers solution = random_numbers(24, random);
  Values load = to_view(own.of(whole_load()));
  Values zeros = to_view(Numbers(own.count, 0));
  Residual plain = [this](const Expr& u) { return cubic(u); };
};

TEST_F(Roots, DoNotDependOnTheScaleOfTheResidualOrOfTheMatrix) {
  for (const double factor : {1e-20, 1e20}) {
    EXPECT_TRUE(is_part(root_of([&](const Expr& u) { return factor * cubic(u); }, part), solution,
                        own, 1, 1e-9));
    EXPECT_TRUE(is_part(root_of(plain, part.with_local(factor * Expr(part.local()))), solution, own,
                        1, 1e-9));
  }
}

TEST_F(Roots, GiveASmallColumnAndItsGradientAsManyDigitsAsALargeOne) {
  const auto loss_in = [&](double large, double small) {
    const Expr units = spadix::reshape(to_view(Numbers{large, small}), {1, 2});
    const Residual loss = [&](const Expr& p) {
      const Residual f = [&](const Expr& u) {
        return dist::matmul(part, u) + u * square(u / units) - as_column(p) * units;
      };
      const Expr u = dist::find_root(f, spadix::as_column(zeros) * units, part, {},
                                     {spadix::Krylov::gmres, spadix::Preconditioner::jacobi});
      return dist::sum(square(u / units));
    };
    return spadix::value_and_grad(world, loss)(load);
  };
  const auto [expected, expected_slopes] = loss_in(1, 1);
  const auto [value, slopes] = loss_in(1e5, 1e-9);
  EXPECT_NEAR(value, expected, 1e-8);
  EXPECT_THAT(to_host(slopes),
              testing::Pointwise(testing::DoubleNear(1e-7), to_host(expected_slopes)));
}

TEST_F(Roots, ReportAlikeOnAllRanksAndSetAFixedMatrixUpOnce) {
  spadix::RootOptions options;
  options.report = std::make_shared<spadix::RootReport>();
  root_of(plain, part, options);
  const spadix::RootReport report = *options.report;
  EXPECT_GT(report.iterations, 2);
  EXPECT_LT(report.iterations, 12);
  EXPECT_GT(report.linear_iterations, report.iterations);
  EXPECT_EQ(report.setups, 1);
  const auto count = static_cast<double>(report.linear_iterations);
  EXPECT_EQ(spadix::evaluate<double>(world, dist::sum(count)), count * rank_count());

  const auto near = [&](const Expr& u) {
    return part.with_local(Expr(part.local()) * as_column(1 + 1.5 * u * u));
  };
  const auto u = spadix::evaluate<Values>(world, dist::find_root(plain, zeros, near, options));
  EXPECT_TRUE(is_part(to_host(u), solution, own, 1, 1e-9));
  EXPECT_GE(options.report->setups, options.report->iterations);
}

TEST_F(Roots, OnTheScheduleOfAGpuAllocateNothingInASteadyLoop) {
  const dist::Communicator teams(
      spadix::detail::Scheduled<Exec>{Exec(), spadix::detail::Schedule::teams}, MPI_COMM_WORLD);
  const Matrix there(teams, own.count, own.count, part.local().row_offsets(), own_columns(),
                     part.local().values());
  const auto f = spadix::value_and_grad(teams, Residual([&](const Expr& b) {
                                          const Residual residual = [&](const Expr& u) {
                                            return dist::matmul(there, u) + u * u * u - b;
                                          };
                                          return dist::sum(dist::find_root(residual, zeros, there));
                                        }));
  for (int call = 0; call < 3; ++call) f(load);
  const Count before = seen().allocations;
  EXPECT_NEAR(std::get<0>(f(load)), std::accumulate(solution.begin(), solution.end(), 0.0), 1e-9);
  EXPECT_EQ(seen().allocations, before);
}

TEST_F(Roots, InFloat) {
  const auto narrow = [](const Numbers& items) {
    return to_view(std::vector<float>(items.begin(), items.end()));
  };
  const auto small = part.local();
  const dist::Matrix<float> single(world, own.count, own.count, small.row_offsets(), own_columns(),
                                   narrow(to_host(small.values())));
  const auto loss = [](const dist::MatrixExpr& matrix) -> Residual {
    return [matrix](const Expr& b) {
      const Residual f = [&](const Expr& u) { return dist::matmul(matrix, u) + u * u * u - b; };
      return dist::norm(dist::find_root(f, b, matrix));
    };
  };
  const auto [value, gradient] = spadix::value_and_grad(world, loss(single))(narrow(to_host(load)));
  const auto [exact, expected] = spadix::value_and_grad(world, loss(part))(load);
  EXPECT_NEAR(value, exact, 1e-4);
  const auto found = to_host(gradient);
  EXPECT_TRUE(is_part({found.begin(), found.end()}, to_host(expected), {0, own.count}, 1, 1e-3));
}

TEST_F(Roots, HoldSolvesAndOtherRoots) {
  const Residual fixed_point = [&](const Expr& u) {
    return u - dist::solve(part, load - u * u * u, {{}, spadix::Preconditioner::ilu, 1e-14});
  };
  EXPECT_TRUE(is_part(root_of(fixed_point, part), solution, own, 1, 1e-8));
  const Residual inverse = [&](const Expr& u) {
    return dist::find_root([&](const Expr& v) { return cubic(v) - u; }, zeros, part) -
           to_view(own.of(solution));
  };
  const auto u = spadix::evaluate<Values>(world, dist::find_root(inverse, load, part, {1e-7}));
  EXPECT_THAT(to_host(u), testing::Each(testing::DoubleNear(0, 1e-5)));
}

TEST_F(Roots, ShortenAStepThatLeavesTheDomainOnOneRank) {
  const Values start = to_view(Numbers(own.count, is_last_rank() ? 20 : 1.5));
  const auto u = spadix::evaluate<Values>(
      world, dist::find_root([](const Expr& v) { return log(v); }, start, part));
  EXPECT_THAT(to_host(u), testing::Each(testing::DoubleNear(1, 1e-8)));
}

TEST_F(Roots, ThatAreNotFoundThrowOnAllRanks) {
  EXPECT_THAT(error_for(plain, {0, 1}),
              testing::AllOf(says("dist::find_root"), says("1 iteration"), says("residual")));
  const double gap = is_last_rank() ? 1 : -1;
  EXPECT_THAT(error_for([&](const Expr& u) { return square(u - 0.5) + gap; }), says("residual"));
  EXPECT_THAT(error_for([&](const Expr& u) { return cubic(u) + sqrt(u - gap); }), says("NaN"));
  EXPECT_THAT(gradient_error([&](const Expr& b) {
                const Residual flat = [&](const Expr& u) { return u * u * u - (b - load); };
                return dist::sum(dist::find_root(flat, zeros, part));
              }),
              says("singular"));
  EXPECT_THAT(error_of([&] { root_of(plain, part.with_local((1 - gap) * Expr(part.local()))); }),
              says("preconditioning matrix"));
}

TEST_F(Roots, TellAllRanksOfAFailureOnOne) {
  const Csr block(Exec(), 1, 1, to_view<int>({0, 1}), to_view(Counts(1, 0)),
                  to_view(Numbers(1, is_last_rank() ? 0 : 1)));
  const auto failing = [&](const Expr& v) {
    return v + 0.1 * solve_triangular(block, slice_columns(v, 0, 1), spadix::Triangle::lower);
  };
  // Within the residual, between two of its collectives, and with more to come after the root.
  EXPECT_THAT(gradient_error([&](const Expr& b) {
                const Residual f = [&](const Expr& u) {
                  return dist::matmul(part, failing(dist::matmul(part, u))) - b;
                };
                return dist::norm(dist::solve(part, dist::find_root(f, zeros, part)));
              }),
              says_of_last("zero pivot"));
  // Before the root.
  EXPECT_THAT(
      gradient_error([&](const Expr& b) {
        const Expr c = failing(b);
        return dist::sum(dist::find_root([&](const Expr& u) { return cubic(u) - c; }, zeros, part));
      }),
      says_of_last("zero pivot"));
}

TEST_F(Roots, RefuseWrongShapesAndRanksThatDisagree) {
  const Values longer = to_view(Numbers(own.count + (is_last_rank() ? 1 : 0), 1));
  const Residual same = [](const Expr& u) { return u - 1; };
  EXPECT_THAT(
      error_of([&] { spadix::evaluate<Values>(world, dist::find_root(same, longer, part)); }),
      says_of_last("the start is a vector of"));
  EXPECT_THAT(gradient_error([&](const Expr& b) {
                const Residual f = [&](const Expr& u) { return sum(u - b) + longer; };
                return dist::sum(dist::find_root(f, zeros, part));
              }),
              says_of_last("residual"));
  EXPECT_THAT(
      error_of([&] { spadix::evaluate<Values>(Exec(), dist::find_root(same, zeros, part)); }),
      says("give it the dist::Communicator"));
  if (rank_count() == 1) return;
  EXPECT_THAT(error_for(plain, {0, 50 + my_rank()}), says("collectives differ"));
  EXPECT_THAT(error_for([&](const Expr& u) { return is_last_rank() ? u - load : cubic(u); }),
              says("collectives differ"));
}

TEST_F(Roots, RefuseAReplicatedValueThatMeetsTheUnknownDirectly) {
  const auto error_with = [&](const std::function<Expr(const Expr&, const Expr&)>& term) {
    return error_of([&] {
      spadix::grad(world, [&](const Expr& p) {
        return dist::sum(
            dist::find_root([&](const Expr& u) { return cubic(u) + term(u, p); }, zeros, part));
      })(0.01);
    });
  };
  EXPECT_THAT(error_with([](const Expr& u, const Expr& p) { return p * u; }),
              says("dist::replicate"));
  EXPECT_THAT(error_with([](const Expr& u, const Expr& p) { return p * dist::sum(u); }),
              says("dist::replicate"));
  EXPECT_EQ(
      error_with([](const Expr& u, const Expr& p) { return dist::replicate(p * dist::sum(u)); }),
      "no error");
}

TEST_F(Roots, OfOneProcessRefuseCollectivesButNotLocalResiduals) {
  EXPECT_THAT(error_of([&] { spadix::evaluate<Values>(world, spadix::find_root(plain, zeros)); }),
              says("dist::find_root"));
  const Residual local = [&](const Expr& u) { return 2 * u - dist::matmul(part, load); };
  const auto u = spadix::evaluate<Values>(world, spadix::find_root(local, zeros));
  EXPECT_LT(spadix::evaluate<double>(world, dist::norm(local(u))), 1e-9);
}

}  // namespace
}  // namespace test
