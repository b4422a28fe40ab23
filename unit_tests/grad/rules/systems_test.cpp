// dirichlet and block_matrix, beyond their rows in the op table.
#include <spadix/grad/solve.hpp>
#include <spadix/grad/transforms.hpp>

#include "grad/table/system_ops.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace own_systems {

int dirichlet(const spadix::Expr& /*a*/, const spadix::Expr& /*b*/,
              const Kokkos::View<const int*>& /*rows*/, const spadix::Expr& /*values*/) {
  return 1;
}
int block_matrix(const std::vector<test::Exprs>& /*blocks*/) { return 2; }

using namespace spadix;

TEST(Systems, LeaveUsersTheirOwnFunctions) {
  const Expr x = 1;
  EXPECT_EQ(dirichlet(x, x, Kokkos::View<int*>(), 0), 1);
  const test::Exprs row{x, x};
  EXPECT_EQ(block_matrix(std::vector{row, row}), 2);
}

}  // namespace own_systems

namespace test {
namespace {

using testing::Each;
using testing::ElementsAre;

/// Springs of this stiffness between n points in a row, so that the matrix is singular.
Mat springs(int n, double stiffness = 1) {
  Mat a(n, n);
  for (int i = 1; i < n; ++i) {
    a(i, i) += stiffness;
    a(i - 1, i - 1) += stiffness;
    a(i, i - 1) = a(i - 1, i) = -stiffness;
  }
  return a;
}

Expr solved(const std::pair<Expr, Expr>& system, const spadix::SolveOptions& options = {}) {
  return solve(system.first, system.second, options);
}

TEST(Dirichlet, GivesALineBetweenFixedEndsAtAnyScale) {
  const Vector<double> b("b", 5);
  for (const double stiffness : {1.0, -1.0, 2e11, 1e-12}) {
    for (const Form form : matrix_forms) {
      const Expr A = expr_of(sample_of(form, springs(5, stiffness)));
      const auto system = dirichlet(A, b, view_of<long>({4, 0}), view_of<double>({9, 1}));
      EXPECT_EQ(evaluated(diagonal(system.first)), evaluated(diagonal(A)));
      EXPECT_TRUE(near(evaluated(solved(system)), {1, 3, 5, 7, 9}, 1e-9));
    }
  }
}

TEST(Dirichlet, TakesEachShapeOfValues) {
  Generator random(1);
  const Sample A = random.sample(Form::coo, 5, 5, 0.6, Tidiness::messy);
  const Sample vector = random.sample(Form::vector, 1, 5);
  const Sample columns = random.sample(Form::hybrid, 5, 2, 0.7);
  const Function f = FUNCTION(dirichlet(transpose(x[0]), x[1], ints({3, 1, 3, 0}), x[2]).second);
  for (const Sample& b : {vector, columns}) {
    check(f, {A, b, random.sample(Form::number, 1, 1)});
    check(f, {A, b, random.sample(Form::vector, 1, 4)});
    check(f, {A, b, random.sample(Form::csr, 4, b.form == Form::vector ? 1 : 2, 0.8)});
  }
}

TEST(Dirichlet, HasDerivativesThroughASolve) {
  Generator random(2);
  check(Function("solved",
                 [](const auto& x) {
                   const auto [A, b] = dirichlet(x[0], x[1], ints({0, 3}), x[2]);
                   return solve(A, b, {spadix::Krylov::gmres});
                 }),
        {sample_of(Form::csr, springs(4, 3)), random.sample(Form::vector, 1, 4),
         random.sample(Form::vector, 1, 2)});
}

TEST(Dirichlet, TakesTheLastValueOfARowThatIsListedTwice) {
  const auto A = make<Csr<double>>(springs(3));
  const auto f = [&](const Expr& values) {
    return sum(solved(dirichlet(A, Vector<double>("b", 3), view_of<int>({2, 0, 2}), values)));
  };
  const auto [total, slopes] = spadix::value_and_grad(exec(), f)(view_of<double>({100, 1, 3}));
  EXPECT_NEAR(total, 6, 1e-9);
  EXPECT_TRUE(near(values_of(slopes), {0, 1.5, 1.5}, 1e-9));
}

TEST(Dirichlet, FillsInADiagonalThatIsZeroOrAbsent) {
  const auto A = make<Coo<double>>(Mat{{4, -3, 0}, {-3, 0, 0}, {0, 0, 0}});
  const auto [fixed, b] = dirichlet(A, view_of<double>({1, 1, 1}), view_of<int>({1, 2}), 2);
  EXPECT_THAT(evaluated(fixed), ElementsAre(4, 0, 0, 0, 3, 0, 0, 0, 1));
  EXPECT_THAT(evaluated(b), ElementsAre(7, 6, 2));
}

TEST(Dirichlet, FixesNoneOrAllAndIgnoresWhatItReplaces) {
  const Mat a{{2, 1}, {not_a_number, 4}};
  const auto A = make<Csr<double>>(a);
  const auto b = view_of<double>({5, infinity});
  EXPECT_EQ(evaluated(dirichlet(A, b, Vector<int>("none", 0), 1).second), values_of(b));
  const auto one = dirichlet(A, b, view_of<int>({1}), 3);
  EXPECT_THAT(evaluated(one.first), ElementsAre(2, 0, 0, 4));
  EXPECT_THAT(evaluated(one.second), ElementsAre(2, 12));
  const auto all = dirichlet(A, b, view_of<int>({0, 1}), 3);
  EXPECT_EQ(evaluated(all.first), evaluated(one.first));
  EXPECT_THAT(evaluated(all.second), ElementsAre(6, 12));
}

TEST(Dirichlet, KeepsSymmetryBitForBit) {
  const Expr half = expr_of(Generator(3).sample(Form::coo, 40, 40, 0.2, Tidiness::messy)) / 3;
  const Expr A = dirichlet(half + transpose(half), sum(half, 0), picks(12, 40), 0.1).first;
  const Sample own = entries_of(A);
  const Sample mirrored = entries_of(transpose(A));
  EXPECT_EQ(own.columns, mirrored.columns);
  EXPECT_EQ(own.values, mirrored.values);
}

TEST(Dirichlet, HasOnePatternWhateverTheRows) {
  for (const Mat& a : {springs(3), Mat{{0, 1, 0}, {1, 0, 1}, {0, 1, 0}}}) {
    const auto A = make<Csr<double>>(a);
    const auto pattern = [&](int row) {
      const Expr fixed = dirichlet(A, Vector<double>("b", 3), view_of<int>({row}), 0).first;
      return spadix::evaluate<Csr<double>>(exec(), fixed).pattern();
    };
    EXPECT_TRUE(pattern(0) == pattern(2));
    EXPECT_EQ(pattern(1) == A.pattern(), a.at(0, 0) != 0);
  }
}

TEST(Dirichlet, NamesWhatDoesNotFit) {
  const auto A = make<Csr<double>>(springs(3));
  const Vector<double> b("b", 3);
  const auto rows = view_of<int>({0, 2});
  EXPECT_ERROR(dirichlet(A, Vector<double>("b", 2), rows, 0), "A is 3 x 3 and b is a vector of 2");
  EXPECT_ERROR(dirichlet(slice_columns(A, 0, 2), b, rows, 0), "A must be square");
  EXPECT_ERROR(dirichlet(A, 0, rows, 0), "b is a scalar");
  EXPECT_ERROR(dirichlet(A, b, picks(2, 1, 0, 3), 0), "the rows are 2 x 1 but must be a vector");
  EXPECT_ERROR(dirichlet(A, b, rows, b), "must be a scalar, a vector of 2 or 2 x 1");
  EXPECT_ERROR(dirichlet(A, b, rows, view_of<float>({1, 2})), "holds float");

  const auto f = spadix::value_and_grad(
      exec(), [&](const Expr& v) { return sum(solved(dirichlet(A, b, rows, v))); });
  EXPECT_NEAR(std::get<0>(f(view_of<double>({0, 2}))), 3, 1e-9);
  for (const double bad : {3, -1}) {
    set_values(rows, {0, bad});
    EXPECT_ERROR(f(view_of<double>({0, 2})), "spadix::dirichlet: ");
  }
  set_values(rows, {0, 1});
  EXPECT_NEAR(std::get<0>(f(view_of<double>({0, 2}))), 4, 1e-9);
}

TEST(BlockMatrix, PlacesBlocksOfEveryShape) {
  Generator random(4);
  const std::vector blocks{random.sample(Form::csr, 2, 3, 0.7),
                           random.sample(Form::hybrid, 3, 3, 0.7),
                           random.sample(Form::strided, 1, 2)};
  check(FUNCTION(block_matrix({{0, 0, x[0]}, {transpose(x[0]), x[1], 0}, {x[2], 0, 0}})), blocks);
  check(FUNCTION(block_matrix({{x[0]}, {matmul(x[1], x[1])}, {x[0]}})), blocks, {Mode::value});
  check(FUNCTION(block_matrix({{x[2]}})), blocks, {Mode::value});
}

TEST(BlockMatrix, HasOnePatternEvenForManyCopiesOfABlock) {
  const auto A = make<Csr<double>>(Mat{{1, 2}, {0, 3}});
  std::vector blocks(100, Exprs(100, 0));
  for (std::size_t k = 0; k < 100; ++k) blocks[k][k] = blocks[k][(k + 1) % 100] = A;
  const auto first = spadix::evaluate<Csr<double>>(exec(), block_matrix(blocks));
  EXPECT_EQ(first.nnz(), 600);
  EXPECT_THAT(evaluated(sum(first, 0) * (sum(first, 0) - 12)), Each(-20));  // 2 and 10 by turns
  EXPECT_TRUE(spadix::evaluate<Csr<double>>(exec(), block_matrix(blocks)).pattern() ==
              first.pattern());
}

TEST(BlockMatrix, NamesWhatDoesNotFit) {
  const Expr A = make<Csr<double>>(springs(3));
  const Expr B = make<Dense<double>>(Mat{{1, 2, 3}});
  EXPECT_ERROR(block_matrix(std::vector<Exprs>()), "there are no blocks");
  EXPECT_ERROR(block_matrix({{A, transpose(B)}, {B}}), "row 0 has 2 blocks but row 1 has 1");
  EXPECT_ERROR(block_matrix({{A, B}}), "block (0, 0) is 3 x 3 and block (0, 1) is 1 x 3");
  EXPECT_ERROR(block_matrix({{A}, {transpose(B)}}), "the same number of columns");
  EXPECT_ERROR(block_matrix({{A, 0}, {B, 0}}), "column 1 of the blocks is all 0");
  EXPECT_ERROR(block_matrix({{0, 0}, {A, A}}), "row 0 of the blocks is all 0");
  EXPECT_ERROR(block_matrix({{A, A}, {A, 1}}), "block (1, 1) is a scalar");
  EXPECT_ERROR(block_matrix({{A, sum(A, 0)}}), "write as_column(v)");
  EXPECT_ERROR(block_matrix({{A, make<Csr<float>>(springs(3))}}), "holds float");
  const Vector<int> none("none", 0);
  const Expr wide = Coo<double>(exec(), 1, 2'000'000'000, none, none, Vector<double>("none", 0));
  EXPECT_ERROR(block_matrix({{wide, wide}}), "spadix::block_matrix: ");
}

TEST(Systems, AllocateNothingInASteadyLoop) {
  const auto A = make<Coo<double>>(springs(4));
  const auto B = make<Dense<double>>(Mat{{1, 2, 0, 1}});
  const auto b = make<Dense<double>>(Generator(5).matrix(5, 2));
  const auto rows = view_of<int>({4, 0, 4});
  const auto v = view_of<double>({1, 2, 3});
  const auto f = spadix::value_and_grad<Csr<double>>(
      exec(), [&](const Expr& a, const Expr& border, const Expr& load, const Expr& values) {
        const Expr whole = block_matrix({{a, transpose(border)}, {border, 0}});
        const auto [fixed, rhs] = dirichlet(whole, load, rows, values);
        return std::pair(norm(matmul(fixed, rhs)), fixed);
      });
  const auto pattern = std::get<1>(f(A, B, b, v)).pattern();
  const Recorder steady;
  for (int step = 0; step < 3; ++step) EXPECT_TRUE(std::get<1>(f(A, B, b, v)).pattern() == pattern);
  EXPECT_THAT(steady.allocations, testing::IsEmpty());
}

}  // namespace
}  // namespace test
