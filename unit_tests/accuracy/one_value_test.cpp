// One Expr has one value within a call, whichever kernels its readers need.
#include <numeric>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using testing::Each;
using Floats = Dense<float>;

/// Not exact in float, unlike the generator's own.
Floats normal(int rows, int cols, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> distribution;
  return make<Floats>(generate({rows, cols}, [&](int, int) { return distribution(random); }));
}

std::vector<double> floats_of(const Expr& x) {
  return values_of(spadix::evaluate<Floats>(exec(), x));
}

Csr<float> ones_at_random(int rows, int cols, double density, unsigned seed) {
  Sample sample = Generator(seed).sample(Form::csr, rows, cols, density, Tidiness::clean);
  std::fill(sample.values.begin(), sample.values.end(), 1);
  return make<Csr<float>>(sample);
}

TEST(OneValue, AGatheredMaximumEqualsTheMaximum) {
  const Expr z = spadix::matmul(normal(1000, 64, 1), normal(64, 10, 2));
  const std::vector<double> all = floats_of(z);
  Ints labels{2, 1000, 1, {}};
  for (auto row = all.begin(); row != all.end(); row += 10)
    labels.items.push_back(static_cast<int>(std::max_element(row, row + 10) - row));
  EXPECT_THAT(floats_of(mean(gather(z, 1, labels) >= as_column(stored::max(z, 1)))), Each(1));
  EXPECT_THAT(floats_of(gather(softmax(30 * z), 1, labels)), Each(testing::Le(1)));

  const auto focal = [&](const Expr& w) {
    const Expr p = gather(softmax(30 * matmul(normal(1000, 64, 1), w)), 1, labels);
    return -mean(pow(1 - p, 1.5) * log(p));
  };
  const auto [loss, dW] = spadix::value_and_grad(exec(), focal)(normal(64, 10, 2));
  EXPECT_TRUE(std::isfinite(loss));
  EXPECT_TRUE(std::isfinite(floats_of(spadix::norm(dW))[0]));
}

TEST(OneValue, ASumReadsTheWholeIfThatIsComputed) {
  const Expr only_one =
      make<Floats>(generate({1, 1000}, [](int, int j) { return j == 3 ? 1 : 0; }));
  const Expr P = matmul(abs(Expr(normal(1000, 64, 1))), abs(Expr(normal(64, 1, 2))) * only_one);
  EXPECT_THAT(floats_of(stored::max(P / as_column(sum(P, 1)), 1)), Each(1));
  EXPECT_THAT(floats_of(sum(3 * P, 1) - stored::max(3 * P, 1)), Each(0));
}

TEST(OneValue, EveryTwoReadersOfEveryProductAgree) {
  constexpr int n = 700;
  constexpr int k = 37;
  const auto sparse = [](int rows, int cols, unsigned seed) {
    return ones_at_random(rows, cols, 0.3, seed) * Expr(normal(rows, cols, seed));
  };
  const Expr U = normal(n, k, 1);
  const Expr V = normal(k, n, 2);
  const std::vector<Expr> products{matmul(U, V),
                                   matmul(sparse(n, k, 3), V),
                                   matmul(U, sparse(k, n, 4)),
                                   matmul(to_hybrid(sparse(n, k, 3)), V),
                                   matmul(sparse(n, k, 3), sparse(k, n, 4)),
                                   tanh(0.1 * matmul(U, V) + sum(V, 0))};

  // Each gives the top left 20 x 20 elements, by way of other positions.
  std::vector<int> first(20);
  std::iota(first.begin(), first.end(), 0);
  const auto top = [&](const Expr& x) { return take_rows(x, ints(first)); };
  const auto left = [](const Expr& x) { return slice_columns(x, 0, 20); };
  const auto mask = [&](unsigned seed) {
    Sample sample = Generator(seed).sample(Form::coo, n, n, 0.002, Tidiness::clean);
    for (int p = 0; p < 400; ++p) sample.add(p / 20, p % 20, 1);
    return Expr(make<Coo<float>>(sample));
  };
  const auto at = [](const Expr& pattern, const Expr& z) {
    return stored::map(pattern, [&](const Expr&) { return z; });
  };
  const std::vector<std::function<Expr(const Expr&)>> readers{
      [&](const Expr& z) { return left(top(at(mask(6), z))); },
      [&](const Expr& z) { return left(top(transpose(at(mask(7), transpose(z))))); },
      [&](const Expr& z) { return left(top(z)); },
      [&](const Expr& z) { return transpose(left(top(transpose(z)))); },
      [&](const Expr& z) { return top(left(z)) + 0 * stored::max(to_dense(left(z))); },
      [&](const Expr& z) {
        return top(left(z)) + 0 * stored::max(to_dense(slice_columns(z, 0, 33)));
      },
      [&](const Expr& z) { return left(top(z)) + 0 * stored::max(to_dense(z)); }};
  for (std::size_t p = 0; p < products.size(); ++p) {
    for (std::size_t a = 0; a < readers.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        const Expr difference =
            to_dense(readers[a](products[p])) - to_dense(readers[b](products[p]));
        EXPECT_THAT(floats_of(sum(abs(difference))), Each(0))
            << "product " << p << ", readers " << a << " and " << b;
      }
    }
  }
}

TEST(OneValue, ADerivativeReadsWhatTheValueDid) {
  // No element is above its row's maximum, so the function is 0 everywhere.
  const Floats X = normal(300, 64, 1);
  const Floats W = normal(64, 10, 2);
  const auto f = [&](const Expr& w) {
    const Expr z = matmul(X, w);
    const Expr all = gather(z, 1, picks(300, 10, 1, 10));
    return sum(relu(all - as_column(stored::max(z, 1))));
  };
  const auto [loss, dW] = spadix::value_and_grad(exec(), f)(W);
  EXPECT_EQ(loss, 0);
  EXPECT_THAT(values_of(dW), Each(0));
  const auto [value, tangent] =
      spadix::jvp<float>(exec(), f)(std::tuple(W), std::tuple(normal(64, 10, 3)));
  EXPECT_EQ(value, 0);
  EXPECT_EQ(tangent, 0);
}

TEST(OneValue, AConversionComputesItsOperandOnce) {
  const Floats X = normal(200, 64, 1);
  const Floats W = normal(64, 30, 2);
  const auto products_in = [](const std::function<void()>& call) {
    const Recorder recorder;
    call();
    return std::count(recorder.timeline.begin(), recorder.timeline.end(), "gemm") +
           std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::gemm::narrow");
  };
  const auto one = products_in([&] { floats_of(spadix::matmul(X, W)); });
  ASSERT_GT(one, 0);
  const Expr z = spadix::matmul(X, W);
  EXPECT_EQ(products_in([&] { EXPECT_THAT(floats_of(to_csr(relu(z)) - relu(z)), Each(0)); }), one);
  const auto f = [&](const Expr& w) { return sum(square(to_csr(relu(matmul(X, w))))); };
  EXPECT_EQ(products_in([&] { spadix::value_and_grad(exec(), f)(W); }),
            one);  // the adjoint is sparse
}

}  // namespace
}  // namespace test
