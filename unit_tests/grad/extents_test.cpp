// With 2e9 rows or columns, memory follows the entries, or the refusal comes before the allocation.
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

constexpr int vast = 2'000'000'000;
constexpr int stored_count = 1000;
constexpr std::int64_t few_bytes = 4'000'000;
using OfMatrix = std::function<Expr(const Expr&)>;

/// Entry k is 2, in row and column k times the steps.
Sample spaced(Form form, int rows, int cols, int row_step, int col_step) {
  Sample sample{form, rows, cols, {}, {}, {}, {}};
  for (int k = 0; k < stored_count; ++k) sample.add(k * row_step, k * col_step, 2);
  return sample;
}

TEST(VastExtents, TheProductOfAWideMatrixWithItsTransposeIsSmall) {
  const Expr A = make<Csr<double>>(spaced(Form::csr, stored_count, 1'000'000'000, 1, 999'999));
  const Recorder recorder;
  EXPECT_EQ(values_of(spadix::evaluate<Csr<double>>(exec(), matmul(A, transpose(A)))),
            std::vector<double>(stored_count, 4));
  EXPECT_EQ(entries_of(matmul(transpose(A), A)).columns.back(), 999 * 999'999);
  EXPECT_LT(recorder.peak_bytes, few_bytes);
}

TEST(VastExtents, SparseResultsAndTheirDerivativesFollowTheEntries) {
  const std::vector<OfMatrix> functions{
      [](const Expr& a) { return matmul(a, a); },
      [](const Expr& a) { return matmul(matmul(transpose(a), a), transpose(a)); },
      [](const Expr& a) { return a * matmul(a, transpose(a)); },
      [](const Expr& a) { return a * (2 * matmul(a, a)); },
      [](const Expr& a) { return a + transpose(a) * a; },
      [](const Expr& a) { return a * stored::softmax(a, 0) + a * stored::log_softmax(a, 1); },
      [](const Expr& a) { return square(a) / as_column(sum(a, 1) + 1) * rsqrt(sum(a, 0) + 1); },
      [](const Expr& a) { return sum(diagonal(a)); },
      [](const Expr& a) { return sum(diagonal(matmul(a, a))); },
      [](const Expr& a) {
        return norm(a) + stored::max(a) + stored::mean(a) + sum(a + 0 * to_dense(a));
      },
      [](const Expr& a) {
        return take_rows(a, ints({0, 5, 0}));
      },
      [](const Expr& a) {
        return take_rows(sum(a, 1), ints({0, 5}));
      },
      [](const Expr& a) {
        return gather(matmul(a, a), 1, Ints{2, 1, 2, {0, 1}});
      },
      [](const Expr& a) {
        return scatter_add(a, 0, Ints{2, 1, 1, {0}}, 1);
      },
      [](const Expr& a) {
        return concat_columns(slice_columns(a, 0, 7), slice_columns(a, 7, a.extent(1)));
      },
      [](const Expr& a) { return dropout(to_csr(to_dense(a)), 0.5, 1) * 0 + where(a > 0, a, 0); }};
  // With the entries side by side, the same function must give the same numbers.
  const auto small = make<Coo<double>>(spaced(Form::coo, stored_count, stored_count, 1, 1));
  const auto large = make<Coo<double>>(spaced(Form::coo, vast, vast, 1'999'999, 1'999'999));
  for (std::size_t k = 0; k < functions.size(); ++k) {
    SCOPED_TRACE(k);
    const OfMatrix loss = [&](const Expr& a) { return sum(square(functions[k](a))); };
    const auto numbers = [&](const Coo<double>& A) {
      const auto [value, gradient] = spadix::value_and_grad(exec(), loss)(A);
      const auto [curvature] = spadix::hvp(exec(), loss)(std::tuple(A), std::tuple(A));
      return std::vector{value, values_of(gradient)[0], values_of(curvature)[0]};
    };
    const Recorder recorder;
    const std::vector<double> found = numbers(large);
    EXPECT_LT(recorder.peak_bytes, few_bytes);
    const bool reads_row_5 = k == 10 || k == 11;
    const std::vector<double> wanted = numbers(small);
    EXPECT_TRUE(reads_row_5 ? near({found[1], found[2]}, {wanted[1], wanted[2]}, 1e-12)
                            : near(found, wanted, 1e-12));
  }
}

TEST(VastExtents, ARefusalComesBeforeTheAllocation) {
  const Expr A = make<Coo<double>>(spaced(Form::coo, vast, vast, 1'999'999, 1'999'999));
  const Expr column = slice_columns(A, 0, 1);
  const Recorder recorder;
  for (const Expr& x :
       {diagonal(A), diagonal(exp(A)), sum(A, 0), norm(A, 1), stored::max(A, 0), stored::mean(A, 1),
        softmax(A), sum(to_hybrid(A)), sum(to_csr(exp(A))),
        concat_columns(column, to_dense(column)), solve(A, column),
        solve_triangular(A, column, Triangle::lower), solve(exp(A), column),
        matmul(A, to_dense(column)), take_rows(exp(A), ints({1})),
        stored::matmul(A, to_dense(column), Reduce::max), column + transpose(column),
        take_rows(concat_columns(exp(column), exp(slice_columns(A, 1, vast))), ints({1})),
        embedding_bag(A, ints({1}), ints({0, 1}))}) {
    EXPECT_ERROR(evaluated(x), "refusing to allocate");
  }

  EXPECT_LT(recorder.peak_bytes, few_bytes);
}

}  // namespace
}  // namespace test
