// The products choose among several strategies by the shapes. Each is tested on a shape that picks
// it.
#include <spadix/grad/transforms.hpp>
#include <spadix/ops/sddmm.hpp>
#include <spadix/ops/spmm.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::spmm;
using spadix::transposed;
using testing::Contains;

bool uses_tiles() { return !uses_teams() && !spadix::detail::has_device; }

template <class Scalar>
class Strategy : public testing::Test {
 protected:
  static constexpr double tolerance = tolerance_of<Scalar>;

  /// Checks y = -2 A x + y / 2 and y = A x, and returns what the second ran and allocated.
  template <class Out = Dense<Scalar>, class Sparse>
  std::vector<std::string> expect_product(const Sparse& A, const Mat& a, int width) {
    SCOPED_TRACE(testing::Message() << a.rows << " x " << a.cols << ", width " << width);
    const Mat x = random.matrix(a.cols, width);
    const Mat before = random.matrix(a.rows, width);
    const Mat expected = matmul(a, x);
    const auto X = make<Dense<Scalar>>(x);
    const auto Y = make<Out>(before);
    spmm(exec(), -2, A, X, 0.5, Y);
    EXPECT_TRUE(same(elements_of(Y), -2 * expected + 0.5 * before, tolerance));
    fill(Y, not_a_number);
    std::vector<std::string> labels;
    {
      const Recorder recorder;
      spmm(exec(), 1, A, X, 0, Y);
      labels = recorder.kernels;
      labels.insert(labels.end(), recorder.allocations.begin(), recorder.allocations.end());
    }
    EXPECT_TRUE(same(elements_of(Y), expected, tolerance));
    return labels;
  }

  Generator random{7};
};
using Scalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Strategy, Scalars);

TYPED_TEST(Strategy, ATallTransposeAddsIntoPrivateCopies) {
  const Sample s = this->random.sample(Form::csr, 9000, 100, 0.05, Tidiness::messy);
  const auto A = make<Csr<TypeParam>>(s);
  const Mat a = transpose(s.dense());
  for (const int width : {33, 140}) {
    const auto labels = this->expect_product(transposed(A), a, width);
    if (uses_tiles()) {
      EXPECT_THAT(labels, Contains("spadix::spmm::columns"));
    }
  }
  this->template expect_product<Left<TypeParam>>(transposed(A), a, 35);
}

TYPED_TEST(Strategy, ATallTransposeOfFewEntriesDoesNotPayForItsRows) {
  constexpr int count = 4000;
  std::vector<int> rows(count);
  std::vector<int> columns(count);
  for (int k = 0; k < count; ++k) {
    rows[k] = k * 5000;
    columns[k] = k % 2;
  }
  const Coo<TypeParam> A(exec(), count * 5000, 2, view_of<int>(rows), view_of<int>(columns),
                         view_of<TypeParam>(std::vector<double>(count, 1)));
  const Recorder recorder;
  const auto sums = spadix::evaluate<Vector<TypeParam>>(exec(), sum(Expr(A), 0));
  EXPECT_TRUE(near(values_of(sums), {count / 2.0, count / 2.0}));
  EXPECT_LT(recorder.peak_bytes, 1000 * count);
}

TYPED_TEST(Strategy, ARowThatHoldsMostEntriesIsCutIntoPieces) {
  constexpr int length = 66'000;
  for (const Form form : {Form::csr, Form::coo}) {
    Sample s;
    s.form = form;
    s.rows = 5;
    s.cols = length;
    s.add(form == Form::csr ? 0 : 4, 7, 2);
    for (int j = 0; j < length; ++j) s.add(2, j, this->random.value() / 64);
    for (int j = 0; j < 2048; ++j) s.add(3, j, this->random.value() / 64);
    for (const int width : {1, 5}) {
      const auto labels = form == Form::csr
                              ? this->expect_product(make<Csr<TypeParam>>(s), s.dense(), width)
                              : this->expect_product(make<Coo<TypeParam>>(s), s.dense(), width);
      if (!uses_tiles() || Exec().concurrency() > 1) {
        EXPECT_EQ(std::count(labels.begin(), labels.end(), "spadix::spmm::rows"),
                  2);  // and the join
      }
    }
  }
}

TYPED_TEST(Strategy, AnOutputLargerThanTheCachesIsWrittenWhole) {
  constexpr int rows = 17'000'000 / 512;
  const Sample s = this->random.sample(Form::csr, rows, 3);
  this->expect_product(make<Csr<TypeParam>>(s), s.dense(), 512 / sizeof(TypeParam));
}

TYPED_TEST(Strategy, WideRowsThatAreReadOftenAreAligned) {
  const Sample s = this->random.sample(Form::csr, 200, 7, 0.8);
  const auto labels = this->expect_product(make<Csr<TypeParam>>(s), s.dense(), 37);
  if (uses_tiles()) {
    EXPECT_THAT(labels, Contains("spadix::copy::aligned"));
  }
}

TYPED_TEST(Strategy, BothAdjointsComeFromOnePass) {
  using Matrix = Dense<TypeParam>;
  // The columns have more entries than wait at once, or none.
  const Sample s = this->random.sample(Form::csr, 300, 9, 0.8, Tidiness::messy);
  const auto A = make<Csr<TypeParam>>(s);
  const int lanes = spadix::detail::make_context(exec()).vector_bytes() / int{sizeof(TypeParam)};
  for (const int width : {7 * lanes + 1, 8 * lanes, 13 * lanes - 1, 16 * lanes}) {
    const Mat x = this->random.matrix(s.cols, width);
    const Mat g = this->random.matrix(s.rows, width);
    const auto X = make<Matrix>(x);
    const auto G = make<Matrix>(g);
    const auto expect_adjoints = [&](const auto& dA, const auto& dX) {
      EXPECT_TRUE(near(values_of(dA), s.pick(matmul(g, transpose(x))), this->tolerance));
      EXPECT_TRUE(same(elements_of(dX), matmul(transpose(s.dense()), g), this->tolerance));
    };
    const auto loss = [&](const Expr& a, const Expr& b) { return sum(matmul(a, b) * G); };
    const auto dA = A.with_values(make<Csr<TypeParam>>(s).values());
    const auto dX = make<Left<TypeParam>>(x);

    const Recorder recorder;
    spadix::spmm_adjoint(exec(), A, X, G, dA, dX);
    expect_adjoints(dA, dX);
    std::apply(expect_adjoints, spadix::grad(exec(), loss)(A, X));
    const auto [value, by_a, by_x] = spadix::value_and_grad(exec(), loss)(A, X);
    expect_adjoints(by_a, by_x);
    EXPECT_EQ(
        std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::spmm_adjoint::rows"),
        uses_tiles() ? 3 : 0);
  }
}

TYPED_TEST(Strategy, ASingleColumnIgnoresTheRowsThatFollow) {
  // Row i has i ones, and the row after each has an infinity.
  Sample s;
  s.form = Form::csr;
  s.rows = 20;
  s.cols = 10;
  std::vector<double> expected;
  for (int i = 0; i < 10; ++i) {
    for (int j = 0; j < i; ++j) s.add(2 * i, j, 1);
    s.add(2 * i + 1, 9, 1);
    expected.insert(expected.end(), {3.0 * i, infinity});
  }
  std::vector<double> x(10, 3);
  x[9] = infinity;
  const Vector<TypeParam> y("y", 20);
  spmm(exec(), 1, make<Csr<TypeParam>>(s), view_of<TypeParam>(x), 0, y);
  EXPECT_EQ(values_of(y), expected);
}

TYPED_TEST(Strategy, AnInfinityWhereVectorsOverlapStaysOne) {
  const auto S = make<Csr<TypeParam>>(Mat(1, 19) + 1);
  Mat v = Mat(19, 19) + 1;
  for (int k = 0; k < 19; ++k) v(k, k) = infinity;
  spadix::sddmm(exec(), 1, make<Dense<TypeParam>>(Mat(1, 19) + 1), make<Dense<TypeParam>>(v), 0, S);
  EXPECT_THAT(values_of(S), testing::Each(infinity));
}

TYPED_TEST(Strategy, TotalsAndCopiesCoverEveryElementInAnyLayout) {
  for (const auto& [rows, cols] : {std::pair{0, 3}, {7, 9}, {64, 33}, {131, 70}}) {
    const Mat a = this->random.matrix(rows, cols);
    const Mat b = this->random.matrix(rows, cols);
    const std::vector<Expr> lefts{make<Dense<TypeParam>>(a), make<Left<TypeParam>>(a),
                                  make<Strided<TypeParam>>(a)};
    for (const Expr& x : lefts) {
      const auto expect_total = [&](const Expr& total, const Mat& expected) {
        EXPECT_TRUE(
            near({spadix::evaluate<double>(exec(), total)}, expected.elements, this->tolerance));
      };
      expect_total(sum(x), sum(a));
      expect_total(sum(square(x)), sum(a * a));
      expect_total(dot(x, make<Left<TypeParam>>(b)), sum(a * b));
      expect_total(dot(x, make<Dense<TypeParam>>(b)), sum(a * b));
      EXPECT_TRUE(same(elements_of(spadix::evaluate<Left<TypeParam>>(exec(), x)), a));
      EXPECT_TRUE(same(elements_of(spadix::evaluate<Dense<TypeParam>>(exec(), x)), a));
    }
  }
}

}  // namespace
}  // namespace test
