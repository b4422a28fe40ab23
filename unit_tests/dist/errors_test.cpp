// The last rank alone does something wrong. All must throw the same error, and stay in step.
#include <filesystem>
#include <numeric>

#include "ranks.hpp"

namespace test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Vector = Kokkos::View<double*>;
using Function = std::function<Expr(const Expr&)>;

class Errors : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(value(dist::sum(1.0)), rank_count()); }

  double value(const Expr& y) const { return spadix::evaluate<double>(world, y); }
  std::string gradient_error(const Function& f) const {
    return error_of([&] { spadix::value_and_grad(world, f)(x); });
  }
  static auto shared(const char* text) {
    return AllOf(HasSubstr(text), HasSubstr(from_last_rank()));
  }

  World world = everyone();
  Random random = Random(1);
  Whole a = banded(24, 1, true, random);
  Share own = own_share(24, 0);
  Matrix part = a.part(world, own, own);
  Vector x = to_view(random_numbers(own.count, random));
  Vector longer = to_view(Numbers(own.count + (is_last_rank() ? 1 : 0), 1));
};

TEST_F(Errors, InConstruction) {
  const auto error_for = [&](Count rows, const Counts& offsets, const Counts& columns,
                             Count values) {
    return error_of([&] {
      if (!is_last_rank())
        return Matrix(world, 0, 2, to_view(Counts(1, 0)), to_view(Counts()), Vector());
      return Matrix(world, rows, 2, to_view(offsets), to_view(columns), Vector("values", values));
    });
  };
  EXPECT_EQ(error_for(1, {0, 2}, {0, 1}, 2), "no error");
  EXPECT_THAT(error_for(-1, {0, 2}, {0, 1}, 2), shared("the shape is -1 x 2"));
  EXPECT_THAT(error_for(2, {0, 2}, {0, 1}, 2), shared("row_offsets"));
  EXPECT_THAT(error_for(2, {0, 3, 2}, {0, 1}, 2), shared("row_offsets"));
  EXPECT_THAT(error_for(1, {0, 2}, {0, -1}, 2), shared("columns[1] is -1"));
  EXPECT_THAT(error_for(1, {0, 2}, {Count{1} << 32, 1}, 2), shared("columns[0] is 4294967296"));
  EXPECT_THAT(error_for(1, {0, 2}, {0, 1}, 3), shared("3 values for 2 entries"));
  EXPECT_THAT(error_of([&] { dist::matmul(Matrix(), x); }), HasSubstr("default-constructed"));
}

TEST_F(Errors, InTheShapesOfDistributedOps) {
  const auto error_for = [&](const Expr& y) { return error_of([&] { value(dist::sum(y)); }); };
  EXPECT_THAT(error_for(dist::matmul(part, longer)), shared("dist::matmul: x is a vector of"));
  EXPECT_THAT(error_for(dist::transposed_matmul(part, longer)), shared("of A's rows"));
  EXPECT_THAT(error_for(dist::sddmm(part, x, longer)), shared("dist::sddmm: v is"));
  EXPECT_THAT(error_for(dist::sddmm(part, x, Dense("v", own.count, is_last_rank() ? 2 : 1))),
              shared("same number of columns"));
  EXPECT_THAT(error_for(dist::with_halo(part, longer)), shared("dist::with_halo"));
  EXPECT_THAT(error_for(dist::solve(part, longer)), shared("dist::solve: b is"));
  EXPECT_THAT(error_for(dist::dot(x, longer)), shared("dist::dot"));
  EXPECT_THAT(error_for(dist::matmul(is_last_rank() ? part.with_local(x) : part, x)),
              shared("with_local was given"));
  EXPECT_THAT(error_for(dist::matmul(a.part(everyone(), own, own), x)),
              HasSubstr("another dist::Communicator"));
  EXPECT_THAT(error_of([&] { spadix::evaluate<double>(Exec(), dist::sum(x)); }),
              HasSubstr("give it the dist::Communicator"));
}

TEST_F(Errors, InTheFunction) {
  const Function mismatched = [&](const Expr& v) {
    return dist::sum(dist::matmul(part, v) + longer);
  };
  const auto cause = shared("do not broadcast");
  EXPECT_THAT(gradient_error(mismatched), cause);
  EXPECT_THAT(error_of([&] { spadix::jvp(world, mismatched)(std::tuple(x), std::tuple(x)); }),
              cause);
  EXPECT_THAT(error_of([&] { spadix::hvp(world, mismatched)(std::tuple(x), std::tuple(x)); }),
              cause);
  EXPECT_THAT(error_of([&] { spadix::vjp(world, mismatched)(x); }), cause);
  EXPECT_THAT(error_of([&] { world.together([&] { value(mismatched(x)); }); }), cause);

  const Function product = [&](const Expr& v) { return dist::matmul(part, v); };
  EXPECT_THAT(error_of([&] { std::get<1>(spadix::vjp(world, product)(x))(longer); }),
              shared("the cotangent is"));
  EXPECT_THAT(gradient_error([&](const Expr& v) {
                if (is_last_rank()) throw std::logic_error("the application's own");
                return dist::sum(v);
              }),
              shared("the application's own"));
}

TEST_F(Errors, BetweenTwoCollectives) {
  // A local solve finds a zero pivot. The rank's NaN then breaks the distributed solve too.
  const Csr block(Exec(), 1, 1, to_view<int>({0, 1}), to_view(Counts(1, 0)),
                  to_view(Numbers(1, is_last_rank() ? 0 : 1)));
  EXPECT_THAT(gradient_error([&](const Expr& v) {
                const Expr y = dist::matmul(part, v);
                const Expr scale =
                    solve_triangular(block, slice_columns(y, 0, 1), spadix::Triangle::lower);
                return dist::norm(dist::solve(part, dist::matmul(part, y * scale)));
              }),
              shared("zero pivot"));
}

TEST_F(Errors, FromTheGuard) {
  spadix::Options options;
  options.max_dense_bytes = 1;
  const Expr wide = Vector("wide", is_last_rank() ? 5000 : 1);
  const Expr y = dist::sum(dist::matmul(part, x) * sum(exp(as_column(wide) + wide)));
  EXPECT_THAT(error_of([&] { spadix::evaluate<double>(world, y, options); }),
              shared("refusing to allocate"));
}

TEST_F(Errors, FromTheGuardAtACollectiveOrFromTheLastConversion) {
  const auto one_entry = [](Count extent) {
    return spadix::Coo<double>(Exec(), extent, extent, to_view(Counts(1, 0)), to_view(Counts(1, 0)),
                               to_view(Numbers(1, 1)));
  };
  EXPECT_THAT(error_of([&] { value(sum(dist::sum_over_ranks(one_entry(4'000'000)))); }),
              HasSubstr("refusing to allocate"));
  // One whole row for each of 50,000 entries is 800 TB.
  Counts rows(is_last_rank() ? 50'000 : 0);
  std::iota(rows.begin(), rows.end(), 0);
  const spadix::Coo<double> wide(Exec(), 50'000, 2'000'000'000, to_view(rows), to_view(rows),
                                 Vector("values", rows.size()));
  EXPECT_THAT(error_of([&] { spadix::evaluate<spadix::Hybrid<double>>(world, Expr(wide) * 2); }),
              shared("cannot allocate"));
}

TEST_F(Errors, BetweenTwoStepsOfLbfgs) {
  const auto f = spadix::value_and_grad(world, [](const Expr& v) { return dist::sum(cos(v)); });
  spadix::Lbfgs lbfgs(world, {}, x);
  const auto step = [&] { return lbfgs.step([&] { return f(x); }).loss; };
  const double first = step();
  EXPECT_THAT(error_of([&] {
                world.together([&] {
                  if (is_last_rank()) throw std::logic_error("the application's own");
                  step();
                });
              }),
              shared("the application's own"));
  EXPECT_LT(step(), first);
}

TEST_F(Errors, OfEmptyObjectsAndWrongKinds) {
  // NOLINTBEGIN(bugprone-use-after-move, performance-move-const-arg)
  const World other_world = std::move(world);  // which leaves it usable, as TearDown checks
  const Matrix other_part = std::move(part);
  for (const Matrix& none : {Matrix(), part}) {
    const std::vector<std::function<void()>> calls{[&] { dist::matmul(none, x); },
                                                   [&] { dist::transposed_matmul(none, x); },
                                                   [&] { dist::sddmm(none, x, x); },
                                                   [&] { dist::with_halo(none, x); },
                                                   [&] { dist::solve(none.with_local(x), x); },
                                                   [&] { none.first_col(); },
                                                   [&] { none.global_columns(); },
                                                   [&] { dist::sum(Expr()); },
                                                   [&] { dist::dot(x, Expr()); },
                                                   [&] { dist::norm(Expr()); },
                                                   [&] { dist::sum_over_ranks(Expr()); },
                                                   [&] { dist::replicate(Expr()); }};
    for (const auto& call : calls) EXPECT_THAT(error_of(call), HasSubstr("default-constructed"));
  }
  // NOLINTEND(bugprone-use-after-move, performance-move-const-arg)
  EXPECT_EQ(other_world.rank(), my_rank());
  EXPECT_EQ(other_part.first_col(), own.first);
  EXPECT_THAT(error_of([&] { dist::matmul(other_part, 1.0); }), HasSubstr("x is a scalar"));
  EXPECT_THAT(error_of([&] { spadix::check_gradients(world, dist::sum); }),
              HasSubstr("not a communicator"));
  const auto strided = Kokkos::subview(Dense("values", 1, 2), Kokkos::ALL, 0);
  EXPECT_THAT(error_of([&] {
                Matrix(world, 1, 1, to_view<int>({0, 1}), to_view(Counts(1, 0)), strided);
              }),
              HasSubstr("must be contiguous"));
}

TEST_F(Errors, InASolve) {
  using spadix::Krylov;
  using spadix::Preconditioner;
  const auto error_for = [&](double last_entry, const spadix::SolveOptions& options) {
    Whole changed = a;
    changed.values.back() = last_entry;
    const Matrix matrix = changed.part(world, own, own);
    return gradient_error(
        [&](const Expr& b) { return dist::norm(dist::solve(matrix, b, options)); });
  };
  EXPECT_THAT(error_for(NAN, {}), HasSubstr("the matrix holds NaN"));
  EXPECT_THAT(error_for(0, {Krylov::cg, Preconditioner::jacobi}),
              HasSubstr("zero pivot in row 23"));
  EXPECT_THAT(error_for(-50, {Krylov::cg, Preconditioner::none}),
              HasSubstr("not positive definite"));
  EXPECT_THAT(error_for(2, {Krylov::cg, Preconditioner::none, 0, 2}), HasSubstr("no convergence"));
  EXPECT_THAT(error_for(2, {Krylov::cg, Preconditioner::none, is_last_rank() ? -1.0 : 0.0}),
              shared("tolerance is -1"));
  if (rank_count() == 1) return;
  EXPECT_THAT(error_for(2, {Krylov::cg, Preconditioner::none, is_last_rank() ? 1e-3 : 0}),
              shared("collectives differ"));
  const Matrix skewed = a.part(world, own, own_share(24, 1));
  EXPECT_THAT(error_of([&] { value(dist::sum(dist::solve(skewed, x))); }),
              HasSubstr("as many of each"));
}

TEST_F(Errors, WhenTheRanksDoDifferentThings) {
  if (rank_count() == 1) GTEST_SKIP() << "it takes two ranks";
  EXPECT_THAT(
      gradient_error(
          [&](const Expr& v) { return dist::sum(is_last_rank() ? v : dist::matmul(part, v)); }),
      shared("after 0 alike, rank 0 has dist::spmm with matrix 1 and 1 columns in double and"));
  EXPECT_THAT(error_of([&] { value(sum(dist::sum_over_ranks(longer))); }),
              shared("has dist::sum of 1 x "));
  const Matrix twin = a.part(world, own, own);
  EXPECT_THAT(error_of([&] { value(dist::sum(dist::matmul(is_last_rank() ? twin : part, x))); }),
              shared("with matrix 2"));
  EXPECT_THAT(error_of([&] { is_last_rank() ? world.together([] {}) : void(value(dist::sum(x))); }),
              HasSubstr("in different calls"));
  // A local conversion is not collective, and nor is it to explain.
  EXPECT_EQ(value(dist::sum(is_last_rank() ? spadix::to_csr(x) : x)), value(dist::sum(x)));
  if (is_last_rank()) {
    EXPECT_THAT(spadix::explain(world, dist::sum(spadix::to_csr(x))), HasSubstr("dist::sum"));
    EXPECT_THAT(spadix::explain(world, dist::matmul(part, x)), HasSubstr("dist::spmm"));
  }
}

TEST_F(Errors, WhenTheLossDiffersBetweenTheRanks) {
  if (rank_count() == 1) GTEST_SKIP() << "it takes two ranks";
  const Vector data = to_view(Numbers(own.count, my_rank()));
  for (const Function& f : std::vector<Function>{
           [](const Expr& v) { return dist::sum(square(v)) / (1 + my_rank()); },
           [&](const Expr& v) { return dist::sum(square(v)) + spadix::sum(data); },
           [&](const Expr& v) { return mse(v, data); },
           [](const Expr& v) { return dist::sum(v) + (is_last_rank() ? NAN : 0); }}) {
    const auto differs = HasSubstr("the loss differs between the ranks");
    EXPECT_THAT(gradient_error(f), differs);
    EXPECT_THAT(error_of([&] { spadix::grad(world, f)(x); }), differs);
    EXPECT_THAT(error_of([&] { spadix::hvp(world, f)(std::tuple(x), std::tuple(x)); }), differs);
  }
  // A rank may still differentiate its own energy on the way to a loss.
  EXPECT_EQ(gradient_error([&](const Expr& v) {
              return dist::sum(square(std::get<0>(
                  spadix::grad(world, [&](const Expr& u) { return mse(u, data); })(v))));
            }),
            "no error");
}

TEST_F(Errors, WhenRanksSaveToOnePath) {
  if (rank_count() == 1) GTEST_SKIP() << "it takes two ranks";
  const spadix::Sgd sgd(world, {0.1, 0.5}, x);
  const std::string name = "shared state of " + std::to_string(rank_count());
  EXPECT_THAT(error_of([&] { sgd.save(is_last_rank() ? "./" + name : name); }),
              HasSubstr("give each rank a path of its own"));
  EXPECT_FALSE(std::filesystem::exists(name));
}

TEST_F(Errors, WhenASystemHasNoSolution) {
  Whole singular{4,
                 4,
                 {0, 3, 6, 9, 12},
                 {0, 1, 2, 0, 1, 3, 0, 2, 3, 1, 2, 3},
                 {2, -1, -1, -1, 2, -1, -1, 2, -1, -1, -1, 2}};
  const Share rows = own_share(4, 0);
  const Matrix matrix = singular.part(world, rows, rows);
  const auto length = [&](const Numbers& b) {
    return value(dist::norm(dist::solve(matrix, to_view(rows.of(b)))));
  };
  EXPECT_THAT(error_of([&] { length({1, 0, 0, 0}); }), HasSubstr("spadix::dist::solve"));
  EXPECT_EQ(error_of([&] { length({1, 0, 0, -1}); }), "no error");
}

TEST_F(Errors, NoneFromANormAtTheEndsOfTheRange) {
  for (const double size : {1e-200, 1e200}) {
    const Vector same = to_view(Numbers(own.count, size));
    const auto [length, gradient] = spadix::value_and_grad(world, dist::norm)(same);
    EXPECT_NEAR(length / size, std::sqrt(24), 1e-13);
    EXPECT_THAT(to_host(gradient), testing::Each(testing::DoubleNear(1 / std::sqrt(24), 1e-13)));
  }
  const Vector zeros("zeros", own.count);
  const auto [product] = spadix::hvp(world, [](const Expr& v) {
    return square(dist::norm(v)) / 2;
  })(std::tuple(zeros), std::tuple(x));
  EXPECT_EQ(to_host(product), to_host(x));
}

TEST_F(Errors, WhereAReplicatedValueMeetsALocalOne) {
  const auto between = [](const std::string& same, const std::string& other) {
    return HasSubstr(same + " is the same on all ranks and " + other + " is not");
  };
  EXPECT_THAT(gradient_error([](const Expr& v) { return dist::sum(v / dist::norm(v)); }),
              between("the result of dist::sum", "an operand of dist::sum"));
  EXPECT_THAT(gradient_error([&](const Expr& v) { return sum(dist::matmul(part, v)); }),
              between("the loss", "the result of dist::spmm"));
  EXPECT_THAT(gradient_error([](const Expr& v) { return dist::sum(v) + sum(square(v)); }),
              HasSubstr("would be wrong"));
  EXPECT_THAT(gradient_error([](const Expr& v) { return dist::sum(dist::replicate(v) * v); }),
              between("an operand of dist::replicate", "an operand of dist::sum"));
  const Function scaled = [&](const Expr& number) { return dist::sum(number * x); };
  EXPECT_THAT(error_of([&] { spadix::grad(world, scaled)(2.0); }),
              between("a number as an argument", "an operand of dist::sum"));
  EXPECT_EQ(
      gradient_error([](const Expr& v) { return dist::sum(v / stop_gradient(dist::norm(v))); }),
      "no error");
}

}  // namespace
}  // namespace test
