// A GPU shares a long row or column among threads, in every kernel that walks one.
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

constexpr int order = 600;

/// Two full rows and two full columns, a diagonal, and a few other entries.
Mat arrow(Generator& random) {
  Mat a(order, order);
  for (int k = 0; k < order; ++k) {
    for (const int full : {3, order - 2}) {
      a(full, k) = (random.value() + 2) / 64;
      a(k, full) = (random.value() - 2) / 64;
    }
    a(k, random.below(order)) = random.value() / 8;
  }
  for (int k = 0; k < order; ++k) a(k, k) = 30;
  return a;
}

template <class Scalar>
class LongLines : public testing::Test {
 protected:
  /// The value, and the gradients of <value, weights> on the arguments' entries.
  template <class Generic>
  void expect_gradients(const Generic& f, const Mat& second, bool is_sparse, const Mat& value,
                        const Mat& weights, const Mat& by_first, const Mat& by_second) {
    const auto check = [&](const auto& B) {
      EXPECT_TRUE(
          same(elements_of(spadix::evaluate<Dense<Scalar>>(exec(), f(A, B))), value, tolerance));
      const auto W = make<Dense<Scalar>>(weights);
      const auto [dA, dB] = spadix::grad(
          exec(), [&](const Expr& x, const Expr& y) { return sum(f(x, y) * W); })(A, B);
      EXPECT_TRUE(near(values_of(dA), sample_from(A).pick(by_first), tolerance));
      EXPECT_TRUE(near(values_of(dB), sample_from(B).pick(by_second), tolerance));
    };
    is_sparse ? check(make<Csr<Scalar>>(second)) : check(make<Dense<Scalar>>(second));
  }

  static constexpr double tolerance = tolerance_of<Scalar>;
  Generator random{2};
  Mat a = arrow(random);
  Csr<Scalar> A = make<Csr<Scalar>>(a);
};
using Scalars = testing::Types<float, double>;
TYPED_TEST_SUITE(LongLines, Scalars);

TYPED_TEST(LongLines, InASparseProduct) {
  const Mat b = generate(Mat(order, 50), [&](int i, int /*j*/) {
    return i == 7 || this->random.below(10) == 0 ? this->random.value() : 0;
  });
  const Mat w = this->random.matrix(order, b.cols);
  this->expect_gradients([](const Expr& x, const Expr& y) { return matmul(x, y); }, b, true,
                         matmul(this->a, b), w, matmul(w, transpose(b)),
                         matmul(transpose(this->a), w));
}

TYPED_TEST(LongLines, InAMaskedProduct) {
  Mat mask(order, 40);
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < 40; ++j) mask(i, j) = i == 3 || this->random.below(2) == 0 ? 1 : 0;
  }
  const auto M = make<Csr<TypeParam>>(mask);
  const Mat x = this->random.matrix(order, 40);
  const Mat w = this->random.matrix(order, 40);
  this->expect_gradients([&](const Expr& p, const Expr& q) { return M * matmul(p, q); }, x, false,
                         mask * matmul(this->a, x), w, matmul(mask * w, transpose(x)),
                         matmul(transpose(this->a), mask * w));
}

TYPED_TEST(LongLines, InAMaxProduct) {
  const Mat& dense = this->a;
  const Mat x = this->random.matrix(order, 11) + 2;
  const Mat w = this->random.matrix(order, 11);
  Mat value(order, 11), by_a(order, order), by_x(order, 11);
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < 11; ++j) {
      std::vector<int> winners;
      for (int k = 0; k < order; ++k) {
        const double product = static_cast<TypeParam>(-dense.at(i, k) * x.at(k, j));
        if (dense.at(i, k) == 0 || (!winners.empty() && product < value(i, j))) continue;
        if (winners.empty() || product > value(i, j)) winners.clear();
        winners.push_back(k);
        value(i, j) = product;
      }
      for (const int k : winners) {
        by_a(i, k) -= w.at(i, j) * x.at(k, j) / static_cast<double>(winners.size());
        by_x(k, j) -= w.at(i, j) * dense.at(i, k) / static_cast<double>(winners.size());
      }
    }
  }
  this->expect_gradients(
      [](const Expr& p, const Expr& q) {
        return spadix::stored::matmul(-p, q, spadix::Reduce::max);
      },
      x, false, value, w, by_a, by_x);
}

TYPED_TEST(LongLines, InASoftmax) {
  Mat expected = this->a;
  for (int i = 0; i < order; ++i) {
    double total = 0;
    for (int j = 0; j < order; ++j)
      total += expected(i, j) = this->a.at(i, j) == 0 ? 0 : std::exp(10 * this->a.at(i, j) - 300);
    for (int j = 0; j < order; ++j) expected(i, j) /= total;
  }
  EXPECT_TRUE(same(elements_of(spadix::evaluate<Dense<TypeParam>>(
                       exec(), spadix::stored::softmax(10 * Expr(this->A)))),
                   expected, this->tolerance));
}

TYPED_TEST(LongLines, OfRepeatedIndices) {
  std::vector<int> indices(3000, 1);
  indices[5] = 2;
  const auto rows = view_of<int>(indices);
  const Mat x = this->random.matrix(4, 11);
  const auto [loss, dx] = spadix::value_and_grad(exec(), [&](const Expr& e) {
    return sum(square(take_rows(e, rows)));
  })(make<Dense<TypeParam>>(x));
  const Mat counts{{0}, {2999}, {1}, {0}};
  EXPECT_TRUE(near({loss}, sum(counts * x * x).elements, this->tolerance));
  EXPECT_TRUE(same(elements_of(dx), 2 * counts * x, this->tolerance));
}

TYPED_TEST(LongLines, InTriangularSolves) {
  const Mat x = this->random.matrix(order, 2);
  for (const auto triangle : {spadix::Triangle::lower, spadix::Triangle::upper}) {
    const Mat t = generate(this->a, [&](int i, int j) {
      return (triangle == spadix::Triangle::lower ? j <= i : j >= i) ? this->a.at(i, j) : 0;
    });
    const Expr solution = solve_triangular(this->A, make<Dense<TypeParam>>(matmul(t, x)), triangle);
    EXPECT_TRUE(same(elements_of(spadix::evaluate<Dense<TypeParam>>(exec(), solution)), x,
                     this->tolerance));
  }
}

TYPED_TEST(LongLines, InAnIncompleteFactorization) {
  // With its full rows and columns last, an arrow's factors have no fill, and one iteration solves
  // it.
  const Mat exact = generate(this->a, [&](int i, int j) {
    return i == j ? 30 : std::max(i, j) >= order - 2 ? ((i + 2 * j) % 7 + 1) / 64.0 : 0;
  });
  const Mat x = this->random.matrix(order, 1);
  spadix::SolveOptions options{spadix::Krylov::gmres, spadix::Preconditioner::ilu};
  options.max_iterations = 1;
  options.tolerance = 1e-5;
  const Expr solution =
      solve(make<Csr<TypeParam>>(exact), make<Dense<TypeParam>>(matmul(exact, x)), options);
  EXPECT_TRUE(
      same(elements_of(spadix::evaluate<Dense<TypeParam>>(exec(), solution)), x, this->tolerance));
}

}  // namespace
}  // namespace test
