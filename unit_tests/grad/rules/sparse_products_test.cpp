#include <numeric>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using testing::ElementsAre;

TEST(SparseProduct, HasSortedColumnsForTheNextOp) {
  for (const Form form : {Form::csr, Form::coo}) {
    const Expr product = matmul(expr_of(sample_of(form, Mat{{1, 1}})),
                                expr_of({form, 2, 3, {0, 1}, {2, 0}, {5, 7}, {}}));
    const Sample total = entries_of(product + expr_of({form, 1, 3, {0}, {0}, {1}, {}}));
    EXPECT_THAT(total.columns, ElementsAre(0, 2));
    EXPECT_THAT(total.values, ElementsAre(8, 5));
  }
}

TEST(SparseProduct, DoesNotReadABroadcastCotangentAsContiguous) {
  const auto gradients = pulled_back(
      FUNCTION(sum(matmul(x[0], x[1]))).on_exprs,
      {make<Csr<double>>(Mat{{2, 0}, {0, 3}}), make<Coo<double>>(Mat{{5, 0}, {0, 7}})}, 1);
  EXPECT_THAT(gradients, ElementsAre(ElementsAre(5, 7), ElementsAre(2, 3)));
}

TEST(SparseProduct, MatchesTheOracleOnLongRowsAndInSeveralBatches) {
  Generator random(1);
  check(FUNCTION(x[0] * matmul(x[1], x[2]) + matmul(x[1], x[2])),
        {random.sample(Form::coo, 3, 90, 0.05), random.sample(Form::csr, 3, 4, 0.9),
         random.sample(Form::csr, 4, 90, 0.5)},
        {Mode::value, Mode::reverse});
  check(FUNCTION(matmul(x[0], x[1])),
        {random.sample(Form::csr, 2, 9, 0.9), random.sample(Form::csr, 9, 200, 0.1)},
        {Mode::value, Mode::reverse});
  const Sample a = random.sample(Form::csr, 280, 280, 0.9);  // about 10 million products
  const Mat expected = matmul(a.dense(), a.dense());
  const Sample product = entries_of(matmul(expr_of(a), expr_of(a)));
  EXPECT_TRUE(same(product.dense(), expected, 1e-13));
  EXPECT_EQ(product.dense().present, expected.present);
}

TEST(SparseProduct, FindsItsPatternOnceAndFreesItWithEitherFactor) {
  Generator random(2);
  const auto clean = [&] {
    return make<Csr<double>>(random.sample(Form::csr, 100, 100, 0.05, Tidiness::clean));
  };
  const auto A = clean();
  const auto product = [](const Csr<double>& a, const Csr<double>& b) {
    return spadix::evaluate<Csr<double>>(exec(), spadix::matmul(a, b));
  };
  product(A, A);
  const Recorder recorder;
  {
    const auto B = clean();
    const auto C = product(A, B);
    const std::size_t before = recorder.kernels.size();
    EXPECT_TRUE(product(A.with_values(view_of<double>(values_of(A))), B).pattern() == C.pattern());
    EXPECT_THAT(
        std::vector(recorder.kernels.begin() + static_cast<long>(before), recorder.kernels.end()),
        testing::Not(testing::Contains("spadix::spgemm::list")));
    product(B, A);
  }
  EXPECT_LT(recorder.bytes, recorder.peak_bytes / 50);
}

TEST(SparseProduct, ThatFillsInIsRefusedAtOnceButRunsUnderAMask) {
  constexpr int n = 1'000'000;
  std::vector<int> ramp(n);
  std::iota(ramp.begin(), ramp.end(), 0);
  const Expr column = Coo<double>(exec(), n, n, view_of<int>(ramp),
                                  view_of<int>(std::vector<int>(n)), view_of<double>(ramp));
  Expr outer = matmul(column, transpose(column));
  EXPECT_ERROR(evaluated(sum(outer)),
               "a sparse product of 1000000 x 1000000 with at least 1000000000000 entries");
  const Expr mask =
      Coo<double>(exec(), n, n, view_of<int>({3}), view_of<int>({5}), view_of<double>({2}));
  EXPECT_THAT(entries_of(mask * outer).values, ElementsAre(30));
  EXPECT_THAT(entries_of(stored::map(mask, [&](const Expr&) { return outer; })).values,
              ElementsAre(15));
  EXPECT_THAT(evaluated(take_rows(diagonal(outer), ints({4}))), ElementsAre(16));
}

TEST(Assemble, AddsElementContributionsOnAPatternThatIsFoundOnce) {
  // Two springs in a row, each with four entries.
  const Coo<double> K(exec(), 3, 3, view_of<int>({0, 0, 1, 1, 1, 1, 2, 2}),
                      view_of<int>({0, 1, 0, 1, 1, 2, 1, 2}), Vector<double>("unused", 8));
  const auto local = view_of<double>({1, -1, -1, 1});
  const auto f = spadix::vjp<Csr<double>>(
      exec(), [&](const Expr& k) { return assemble(K, as_column(k) * local); });
  const auto [A, pullback] = f(view_of<double>({2, 5}));
  EXPECT_TRUE(same(elements_of(A), {{2, -2, 0}, {-2, 7, -5}, {0, -5, 5}}));
  EXPECT_THAT(values_of(std::get<0>(pullback(A))), ElementsAre(13, 22));
  EXPECT_TRUE(std::get<0>(f(view_of<double>({1, 1}))).pattern() == A.pattern());
  EXPECT_ERROR(spadix::assemble(K, local), "a vector of 4 but the pattern has 8 entries");
}

}  // namespace
}  // namespace test
