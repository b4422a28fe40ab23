// Float sums of any length keep a relative error under 1e-5, for terms of one sign.
#include <numeric>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using Floats = Dense<float>;

Expr filled(std::int64_t rows, std::int64_t cols, double value) {
  return spadix::evaluate<Floats>(exec(), Expr(Floats("zeros", rows, cols)) + value);
}

Vector<int> ramp(int count) {
  std::vector<int> items(count);
  std::iota(items.begin(), items.end(), 0);
  return view_of<int>(items);
}

/// Every element, and twice, since a result must repeat.
void expect_all(const Expr& x, double expected) {
  const std::vector<double> found = values_of(spadix::evaluate<Floats>(exec(), x));
  ASSERT_FALSE(found.empty());
  EXPECT_THAT(found, testing::Each(testing::DoubleNear(expected, 1e-5 * expected)));
  EXPECT_EQ(values_of(spadix::evaluate<Floats>(exec(), x)), found);
}

TEST(LongSumsLarge, OverTenMillionRepeatsAndThirtyMillionEntries) {
  const auto tenths = [](int count) {
    return spadix::evaluate<Vector<float>>(exec(), filled(count, 1, 0.1));
  };
  const Vector<int> zeros("zeros", 10'000'000);
  const Coo<float> repeats(exec(), 1, 1, zeros, zeros, tenths(10'000'000));
  EXPECT_NEAR(values_of(spadix::to_dense(exec(), repeats))[0], 1e6, 1);

  constexpr int n = 30'000'000;
  const Csr<float> row(exec(), 1, n, view_of<int>({0, n}), ramp(n), tenths(n));
  expect_all(matmul(row, filled(n, 2, 1)), 3e6);
}

/// The length of a sum, and its terms after a first of 1. In the worst cases, each of those, or a
/// chain of them, is just too small to add to 1.
using LongSums = testing::TestWithParam<std::tuple<int, float>>;

TEST_P(LongSums, InEveryKernelThatAdds) {
  const int n = std::get<0>(GetParam());
  std::vector<double> terms(n, std::get<1>(GetParam()));
  terms[0] = 1;
  const double total = std::accumulate(terms.begin(), terms.end(), 0.0);
  const Vector<float> v = view_of<float>(terms);
  const Vector<int> zeros("zeros", n);
  const Expr csr = Csr<float>(exec(), 1, n, view_of<int>({0, n}), ramp(n), v);
  const Expr column = Coo<float>(exec(), n, 1, ramp(n), zeros, v);
  const Expr dense = transpose(spadix::as_column(v));
  const Expr sparse_ones =
      Coo<float>(exec(), n, 1, ramp(n), zeros, view_of<float>(std::vector<double>(n, 1)));
  const Expr one = make<Csr<float>>(Mat{{1}});

  for (const Expr& row : {csr, transpose(column), to_hybrid(csr), dense}) {
    for (const int width : {1, 2, 19, 70}) expect_all(matmul(row, filled(n, width, 1)), total);
    expect_all(sum(row), total);
    expect_all(sum(row, 1), total);
    expect_all(sum(transpose(row) * filled(1, 3, 1), 0), total);
    expect_all(matmul(row, sparse_ones), total);
    expect_all(norm(sqrt(row)), std::sqrt(total));
    expect_all(stored::max(stored::softmax(stored::map(row, [](const Expr& x) { return log(x); }))),
               terms[0] / total);
  }
  expect_all(one * matmul(dense, filled(n, 1, 1)), total);
  expect_all(one * matmul(filled(1, n, 1), transpose(dense)), total);
  expect_all(Coo<float>(exec(), 1, 1, zeros, zeros, v), total);
  expect_all(Hybrid<float>(exec(), 1, zeros,
                           spadix::evaluate<Floats>(exec(), transpose(dense) * filled(1, 2, 1))),
             total);
  expect_all(spadix::scatter_add(Vector<float>("zero", 1), 0, zeros, v), total);
  expect_all(embedding_bag(filled(1, 2, 1), zeros, view_of<int>({0, n}), Reduce::sum, v), total);
  expect_all(
      -take_rows(solve_triangular(Coo<float>(exec(), n + 1, n + 1,
                                             view_of<int>(std::vector<int>(n, n)), ramp(n), v),
                                  concat_columns(sum(filled(1, n, 1), 0), Vector<float>("zero", 1)),
                                  Triangle::lower, Diagonal::unit),
                 ints({n})),
      total);

  // In the adjoints, the terms are the cotangent's.
  const auto slope = [&](const Expr& at, const std::function<Expr(const Expr&)>& f) {
    return std::get<0>(
        spadix::grad(exec(), [&](const Expr& x) { return sum(f(x) * transpose(dense)); })(at));
  };
  expect_all(slope(filled(1, 3, 1), [&](const Expr& x) { return take_rows(x, zeros); }), total);
  expect_all(slope(filled(1, 3, 1),
                   [&](const Expr& x) { return stored::matmul(sparse_ones, x, Reduce::max); }),
             total);
  expect_all(slope(one, [&](const Expr& x) { return matmul(sparse_ones, x); }), total);
  expect_all(
      slope(one, [&](const Expr& x) { return transpose(matmul(x, transpose(sparse_ones))); }),
      total);
  const Expr first_column =
      Coo<float>(exec(), n, 50, ramp(n), zeros, view_of<float>(std::vector<double>(n, 1)));
  expect_all(sum(slope(filled(1, 50, 1),
                       [&](const Expr& x) { return first_column * matmul(sparse_ones, x); })),
             total);

  // Both adjoints of a product in one pass, beside other columns that are as long.
  constexpr int width = 128;
  if (n > 100'000) return;
  const auto A = spadix::evaluate<Csr<float>>(exec(), column * filled(1, 4, 1));
  const Floats dX("dX", 4, width);
  spadix::spmm_adjoint(exec(), A, Floats("X", 4, width),
                       spadix::evaluate<Floats>(exec(), filled(n, width, 1)),
                       A.with_values(Vector<float>("dA", A.nnz())), dX);
  expect_all(dX, total);
}

INSTANTIATE_TEST_SUITE_P(Lengths, LongSums,
                         testing::Combine(testing::Values(250, 4'000, 150'000),
                                          testing::Values(0.1F, 0x1p-24F, 0x1p-31F)));

TEST(LongSumsByColumns, InTheTransposeOfATallMatrix) {
  constexpr int rows = 200'000;
  constexpr int cols = 100;
  Sample sample{Form::csr, rows, cols, {}, {}, {}, {}};
  std::vector<double> totals(cols);
  Generator random(1);
  for (int i = 0; i < rows; ++i) {
    const int j = i % 3 == 0 ? 7 : random.below(cols);
    sample.add(i, j, totals[j] == 0 ? 1 : 0x1p-24);
    totals[j] += sample.values.back();
  }
  const Expr A = make<Csr<float>>(sample);
  for (const int width : {1, 8}) {
    const Expr X = filled(rows, width, 1);
    const Recorder recorder;
    expect_all(matmul(transpose(A), X) / spadix::as_column(view_of<float>(totals)), 1);
    if (!uses_teams() && !spadix::detail::has_device) {
      EXPECT_THAT(recorder.kernels, testing::Contains("spadix::spmm::columns"));
    }
  }
}

}  // namespace
}  // namespace test
