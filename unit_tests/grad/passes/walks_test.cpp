// Kernels that share one walk over a pattern's rows, and the softmax that is one of its stages.
#include <cmath>
#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::HasSubstr;
using testing::Not;

bool has_walks() { return !uses_teams() && !spadix::detail::has_device; }

template <class Scalar>
class Walks : public testing::Test {
 protected:
  /// Rows of these lengths, over and over, until there are entries enough for a walk.
  Sample pattern(int cols, const std::vector<int>& lengths) {
    Sample s;
    s.form = Form::csr;
    s.cols = cols;
    for (; s.values.size() < 2100 || s.rows % lengths.size() != 0; ++s.rows) {
      int wanted = lengths[s.rows % lengths.size()];
      for (int j = 0; j < cols; ++j) {
        if (random.below(cols - j) >= wanted) continue;
        s.add(s.rows, j, 1.5 + random.value());
        --wanted;
      }
    }
    return s;
  }

  /// The loss takes the sparse matrix and then the dense ones. Its value must be the oracle's, and
  /// each dense gradient the oracle's finite difference along a random direction.
  template <class Matrix = Dense<Scalar>>
  void expect_loss(const Function& loss, const Sample& sparse, const std::vector<Mat>& dense,
                   const std::string& walk) {
    SCOPED_TRACE(testing::Message() << loss.text << ", width " << dense[0].cols);
    const Expr A = make<Csr<Scalar>>(sparse);
    const auto on_exprs = [&](Exprs x) {
      x.insert(x.begin(), A);
      return loss.on_exprs(x);
    };
    std::vector<Mat> at{sparse.dense()};
    std::vector<Matrix> arguments;
    for (const Mat& x : dense) {
      at.push_back(x);
      arguments.push_back(make<Matrix>(x));
    }
    const std::string kernels = spadix::explain(exec(), on_exprs)(arguments);
    if (has_walks() && !walk.empty()) {
      EXPECT_THAT(kernels, HasSubstr(walk));
    } else {
      EXPECT_THAT(kernels, Not(HasSubstr("walk")));
    }

    const auto [value, gradients] = spadix::value_and_grad(exec(), on_exprs)(arguments);
    EXPECT_TRUE(near({value}, loss.on_oracle(at).elements, 10 * tolerance_of<Scalar>));
    for (std::size_t k = 0; k < dense.size(); ++k) {
      constexpr double step = 1e-5;
      const Mat direction = random.matrix(dense[k].rows, dense[k].cols);
      const auto moved = [&](double by) {
        std::vector<Mat> there = at;
        there[k + 1] = dense[k] + by * direction;
        return number(loss.on_oracle(there));
      };
      const Mat terms = elements_of(gradients[k]) * direction;
      EXPECT_NEAR(number(sum(terms)), (moved(step) - moved(-step)) / (2 * step),
                  (sizeof(Scalar) == 4 ? 1e-5 : 1e-7) * (1 + number(sum(abs(terms)))))
          << "gradient " << k;
    }
  }

  Mat positive(int rows, int cols) { return random.matrix(rows, cols) / 4 + 0.5; }

  Generator random{11};
  const int lanes = spadix::detail::make_context(exec()).vector_bytes() / int{sizeof(Scalar)};
  const Sample ragged = pattern(40, {0, 1, 3, 4, 5, 8, 9, 0, 0, 17, 33, 40});
  /// The longest outgrows a thread's own memory, and the next a chain of float sums.
  const Sample long_rows = pattern(1100, {2, 1100, 0, 130, 600, 7});
};
using WalkScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Walks, WalkScalars);

TYPED_TEST(Walks, ALikelihoodTakesItsDotsAndAProductInOne) {
  const Function loss = FUNCTION(-sum(x[0] * log(matmul(x[1], x[2]) + 1e-9)));
  const auto operands = [&](const Sample& T, int rank) {
    return std::vector<Mat>{this->positive(T.rows, rank), this->positive(rank, T.cols)};
  };
  for (const int rank : {2, this->lanes, 5 * this->lanes - 1, 16 * this->lanes + 1})
    this->expect_loss(loss, this->ragged, operands(this->ragged, rank), "walk:sddmm+spmm");
  this->expect_loss(loss, this->long_rows, operands(this->long_rows, 5), "walk:sddmm+spmm");
  this->template expect_loss<Left<TypeParam>>(loss, this->ragged, operands(this->ragged, 9),
                                              "walk:sddmm+spmm");
}

TYPED_TEST(Walks, AttentionTakesItsSoftmaxAlong) {
  const Function by_dots =
      FUNCTION(sum(square(matmul(stored::softmax(x[0] * matmul(x[1], transpose(x[2])), 1), x[3]))));
  for (const Sample* M : {&this->ragged, &this->long_rows}) {
    const std::vector<Mat> qkv{this->random.matrix(M->rows, 6), this->random.matrix(M->cols, 6),
                               this->random.matrix(M->cols, 9)};
    this->expect_loss(by_dots, *M, qkv, "softmax+spmm");
    this->expect_loss(by_dots, *M, qkv, "softmax_adjoint+spmm");
  }
  const Sample& M = this->ragged;
  this->expect_loss(
      FUNCTION(sum(square(matmul(stored::softmax(x[0] * tanh(x[2] + x[3]), 1), x[1])))), M,
      {this->random.matrix(M.cols, 8), this->random.matrix(M.rows, 1),
       this->random.matrix(1, M.cols)},
      "walk:softmax+spmm");
}

TYPED_TEST(Walks, MoreValuesThanSlotsAreKeptInArrays) {
  const auto nested = [](const auto& x) {
    const auto z = matmul(x[1], x[2]) / 4;
    std::vector<std::decay_t<decltype(z)>> powers{z};
    for (int k = 0; k < 9; ++k) powers.push_back(sin(powers.back()));
    auto all = z;
    for (; !powers.empty(); powers.pop_back()) all = all + powers.back();
    return sum(square(matmul(x[0] * all, x[3])));
  };
  const Sample& M = this->ragged;
  this->expect_loss(
      Function("nested", nested), M,
      {this->random.matrix(M.rows, 3), this->random.matrix(3, M.cols), this->positive(M.cols, 4)},
      "walk:sddmm+spmm");
}

TYPED_TEST(Walks, AProductThatNeedsAllTheDotsStaysApart) {
  const auto normalized = [](const auto& x) {
    const auto weights = x[0] * matmul(x[1], x[2]);
    return sum(matmul(weights / sum(weights), x[3]), 0);
  };
  const Sample& M = this->ragged;
  const std::vector<Mat> x{M.dense(), this->positive(M.rows, 3), this->positive(3, M.cols),
                           this->positive(M.cols, 4)};
  const Expr y = normalized(Exprs{make<Csr<TypeParam>>(M), make<Dense<TypeParam>>(x[1]),
                                  make<Dense<TypeParam>>(x[2]), make<Dense<TypeParam>>(x[3])});
  EXPECT_THAT(spadix::explain(exec(), y), Not(HasSubstr("walk")));
  EXPECT_TRUE(near(values_of(spadix::evaluate<Vector<TypeParam>>(exec(), y)),
                   normalized(x).elements, tolerance_of<TypeParam>));
}

TYPED_TEST(Walks, AProductIsFollowedByTheDotsOfItsCotangent) {
  using Matrix = Dense<TypeParam>;
  for (const Sample* s : {&this->ragged, &this->long_rows}) {
    const auto A = make<Csr<TypeParam>>(*s);
    for (const int width : {3, 3 * this->lanes + 1, 16 * this->lanes}) {
      const Mat x = this->random.matrix(s->cols, width);
      const Mat g = this->random.matrix(s->rows, width);
      const Mat y = matmul(s->dense(), x);
      const auto X = make<Matrix>(x);
      const auto G = make<Matrix>(g);
      // A linear loss's cotangent is known from the start, so both kernels share one loop.
      for (const bool is_linear : {true, false}) {
        SCOPED_TRACE(testing::Message() << "width " << width << (is_linear ? ", linear" : ""));
        const auto loss = [&](const Expr& a, const Expr& b) {
          return sum(is_linear ? matmul(a, b) * G : square(matmul(a, b) - G));
        };
        const Mat dy = is_linear ? g : 2 * (y - g);
        const auto [value, dA, dX] = spadix::value_and_grad(exec(), loss)(A, X);
        const double tolerance = tolerance_of<TypeParam>;
        const Mat terms = is_linear ? y * g : square(y - g);
        EXPECT_NEAR(value, number(sum(terms)), tolerance * number(sum(abs(terms))));
        EXPECT_TRUE(near(values_of(dA), s->pick(matmul(dy, transpose(x))), tolerance));
        EXPECT_TRUE(same(elements_of(dX), matmul(transpose(s->dense()), dy), tolerance));
        const std::string kernels = spadix::explain(exec(), loss)(A, X);
        EXPECT_EQ(kernels.find("walk:") != std::string::npos, has_walks()) << kernels;
      }
    }
  }
}

TYPED_TEST(Walks, NoneIsInACheckpointOrWithoutRewrites) {
  const Sample& M = this->ragged;
  const Expr mask = make<Csr<TypeParam>>(M);
  const Expr U = make<Dense<TypeParam>>(this->random.matrix(M.rows, 4));
  const Expr V = make<Dense<TypeParam>>(this->random.matrix(M.cols, 4));
  const auto layer = [&](const Expr& u) { return matmul(mask * matmul(u, transpose(V)), V); };
  EXPECT_EQ(spadix::explain(exec(), layer(U)).find("walk:") != std::string::npos, has_walks());
  EXPECT_THAT(spadix::explain(exec(), spadix::checkpoint(layer)(U)), Not(HasSubstr("walk")));
  spadix::Options as_written;
  as_written.rewrite = false;
  EXPECT_THAT(spadix::explain(exec(), layer(U), as_written), Not(HasSubstr("walk")));
}

TYPED_TEST(Walks, SoftmaxKeepsEachRowFromItsNeighbours) {
  // Every length up to several vectors, each followed by a row that would spoil it.
  const std::vector<double> spoilers{not_a_number, infinity, -infinity, 1e30};
  Sample s;
  s.form = Form::csr;
  s.cols = 3 * this->lanes + 2;
  std::vector<double> expected;
  for (int length = 0; length <= s.cols; ++length, s.rows += 2) {
    double total = 0;
    for (int j = 0; j < length; ++j) total += std::exp(j / 4.0);
    for (int j = 0; j < length; ++j) {
      s.add(s.rows, j, j / 4.0 - 1000);
      expected.push_back(std::exp(j / 4.0) / total);
    }
    const double spoiler = spoilers[length % spoilers.size()];
    s.add(s.rows + 1, 0, spoiler);
    expected.push_back(spoiler == 1e30 ? 1 : spoiler < 0 ? 0 : -1);
  }
  const Expr p = spadix::stored::softmax(make<Csr<TypeParam>>(s), 1);
  std::vector<double> actual = values_of(spadix::evaluate<Csr<TypeParam>>(exec(), p));
  for (double& x : actual) x = std::isnan(x) ? -1 : x;
  EXPECT_TRUE(near(actual, expected, tolerance_of<TypeParam>));
}

TEST(RowSoftmax, HasDerivativesOfEveryKindAlongBothAxes) {
  Generator random{3};
  const Sample s = random.sample(Form::csr, 4, 19, 0.7, Tidiness::clean);
  check(FUNCTION(stored::softmax(3 * x[0], 1)), {s});
  check(FUNCTION(stored::softmax(3 * x[0], 0)), {s});
}

}  // namespace
}  // namespace test
