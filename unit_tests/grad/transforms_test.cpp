#include <spadix/spadix.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

using spadix::evaluate;
using spadix::Expr;
using testing::HasSubstr;
using testing::Not;

spadix::Options without_rewrites() {
  spadix::Options options;
  options.rewrite = false;
  return options;
}

TEST(Gradients, ComeBackInTheArgumentsTypeAndOrder) {
  const Coo<float> A(exec(), 2, 2, view_of<int>({1, 0, 1}), view_of<int>({0, 1, 0}),
                     view_of<float>({1, 2, 3}));
  const auto X = make<Left<float>>(Mat{{1, 2}, {3, 4}});
  const auto unused = make<Hybrid<float>>(Mat{{0, 0}, {5, 6}});
  const auto [loss, dA, dX, dH, dscale] = spadix::value_and_grad(
      exec(), [](const auto& a, const Expr& x, const Expr&, const Expr& scale) {
        return scale * sum(square(a) * x);
      })(A, X, unused, 0.5);
  static_assert(std::is_same_v<decltype(loss), const float>);
  static_assert(std::is_same_v<decltype(dX), const Left<float>>);
  EXPECT_EQ(loss, 28);  // the repeats add up to 4 before they are squared
  EXPECT_TRUE(dA.pattern() == A.pattern());
  EXPECT_TRUE(near(values_of(dA), {12, 4, 12}));
  EXPECT_TRUE(same(elements_of(dX), {{0, 2}, {8, 0}}));
  EXPECT_TRUE(dH.pattern() == unused.pattern());
  EXPECT_TRUE(near(values_of(dH), {0, 0}));
  EXPECT_EQ(dscale, 56);
}

TEST(Gradients, TreatEachArgumentAndCaptureApart) {
  const auto x = view_of<double>({2, 3});
  const auto [first, second] = spadix::grad(
      exec(), [&](const Expr& a, const Expr& b) { return sum(square(a + b) + x * a); })(x, x);
  EXPECT_TRUE(near(values_of(first), {10, 15}));
  EXPECT_TRUE(near(values_of(second), {8, 12}));

  const auto [left, right] =
      spadix::grad(exec(), [](const Expr& a, const Expr& b) { return sum(square(a + b)); })(x, x);
  EXPECT_NE(left.data(), right.data());
  EXPECT_TRUE(near(values_of(left), values_of(right)));
}

TEST(Gradients, ABroadcastCotangentIsNotReadAsContiguous) {
  const auto [dA, dB] = spadix::grad(exec(), [](const Expr& a, const Expr& b) {
    return sum(a * b);
  })(make<Csr<double>>(Mat{{2, 0}, {0, 3}}), make<Coo<double>>(Mat{{5, 0}, {0, 7}}));
  EXPECT_TRUE(near(values_of(dA), {5, 7}));
  EXPECT_TRUE(near(values_of(dB), {2, 3}));
}

TEST(Gradients, AnAbsentEntryHidesInfiniteDerivatives) {
  const auto T = make<Csr<double>>(Mat{{2, 0}, {0, 3}});
  const auto X = make<Dense<double>>(Mat{{4, 0}, {0, 6}});
  for (const auto& options : {spadix::Options(), without_rewrites()}) {
    const auto f = [&](const Expr& x) { return sum(T * transpose(log(x))) + sum(T / x); };
    const auto [dX] = spadix::grad(exec(), f, options)(X);
    EXPECT_TRUE(near(values_of(dX), {0.5 - 2 / 16.0, 0, 0, 0.5 - 3 / 36.0}, 1e-15));
  }
}

TEST(Gradients, RunTheFunctionAgainOnEveryCall) {
  double factor = 2;
  const auto f = spadix::grad(exec(), [&](const Expr& x) {
    return evaluate<double>(exec(), sum(x)) > 0 ? sum(factor * x) : sum(square(x));
  });
  const auto x = view_of<double>({1, 3});
  EXPECT_TRUE(near(values_of(std::get<0>(f(x))), {2, 2}));
  factor = 5;
  EXPECT_TRUE(near(values_of(std::get<0>(f(x))), {5, 5}));
  set_values(x, {1, -3});
  EXPECT_TRUE(near(values_of(std::get<0>(f(x))), {2, -6}));
}

TEST(Gradients, SurviveDeepAndHeavilySharedGraphs) {
  const auto T = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  const auto [dX] = spadix::grad(exec(), [&](Expr x) {
    for (int k = 0; k < 60; ++k) x = (x + x) / 2;  // 2^60 paths
    for (int k = 0; k < 50'000; ++k) x += 1;
    return sum(T * x);
  })(Dense<double>("X", 2, 2));
  EXPECT_TRUE(same(elements_of(dX), {{1, 0}, {0, 1}}));
}

TEST(Gradients, RefuseWhatHasNoGradient) {
  const Dense<double> X("X", 2, 3);
  const auto identity = [](const Expr& x) { return x; };
  EXPECT_ERROR(spadix::grad(exec(), identity)(X), "grad: the result is 2 x 3 but must be a scalar");
  EXPECT_ERROR(Expr(X) * Dense<float>("Y", 2, 3), "holds double but another (2 x 3) holds float");
  const auto constant = [](const Expr&) { return spadix::sum(Dense<float>("Y", 1, 1)); };
  EXPECT_ERROR(spadix::grad(exec(), constant)(X), "holds float");
}

TEST(Vjp, PullsBackACotangentOfAnyFormat) {
  const Csr<double> A(exec(), 1, 3, view_of<int>({0, 2}), view_of<int>({0, 1}),
                      view_of<double>({4, 1}));
  const Csr<double> B(exec(), 1, 3, view_of<int>({0, 2}), view_of<int>({0, 2}),
                      view_of<double>({4, 0}));
  const auto minus = [](const Expr& a, const Expr& b) { return a - b; };
  const auto [y, pullback] = spadix::vjp<Csr<double>>(exec(), minus)(A, B);
  const auto dense_pullback = std::get<1>(spadix::vjp<Dense<double>>(exec(), minus)(A, B));
  EXPECT_TRUE(near(values_of(y), {0, 1, 0}));
  const Mat g{{2, 3, 5}};
  for (const Expr& dy :
       {Expr(y.with_values(view_of<double>({2, 3, 5}))), Expr(make<Coo<double>>(g)),
        Expr(make<Hybrid<double>>(g)), Expr(make<Strided<double>>(g))}) {
    for (const auto& [dA, dB] : {pullback(dy), dense_pullback(dy)}) {
      EXPECT_TRUE(near(values_of(dA), {2, 3}));
      EXPECT_TRUE(near(values_of(dB), {-2, -5}));
    }
  }
  EXPECT_ERROR(dense_pullback(Dense<double>("g", 3, 1)), "is 3 x 1 but the result is 1 x 3");
  EXPECT_ERROR(dense_pullback(Dense<float>("g", 1, 3)), "the cotangent holds float");
  EXPECT_ERROR(spadix::vjp(exec(), minus)(A, B), "the result is sparse");
}

TEST(Vjp, IsSafeFromATimeLoopThatOverwritesItsState) {
  const auto A = make<Csr<double>>(Mat{{2, 0}, {1, 3}});
  const auto x = view_of<double>({0.5, -1});
  const auto [y, pullback] = spadix::vjp<Vector<double>>(
      exec(), [&](const Expr& state) { return exp(matmul(A, square(state))); })(x);
  fill(x, not_a_number);
  fill(y, not_a_number);
  fill(A, not_a_number);
  const auto [dx] = pullback(view_of<double>({1, 1}));
  EXPECT_TRUE(
      near(values_of(dx), {2 * std::exp(0.5) + std::exp(3.25), -6 * std::exp(3.25)}, 1e-14));
}

TEST(Vjp, ReadsLentInputsInPlace) {
  spadix::Options options;
  options.lend_inputs = true;
  const auto x = view_of<double>({1, 2});
  const auto [y, pullback] = spadix::vjp(
      exec(), [](const Expr& a) { return square(a); }, options)(x);
  EXPECT_TRUE(same(elements_of(y), {{1}, {4}}));
  set_values(x, {5, 6});
  EXPECT_TRUE(near(values_of(std::get<0>(pullback(y))), {10, 48}));
}

TEST(Evaluate, ReturnsEveryType) {
  const Mat a{{1, 0, 2}, {0, 0, 0}};
  const Expr A = make<Coo<float>>(a);
  EXPECT_TRUE(same(elements_of(evaluate<Csr<float>>(exec(), transpose(A) * 2)), transpose(a) * 2));
  EXPECT_TRUE(same(elements_of(evaluate<Left<float>>(exec(), A + 1)), a + 1));
  EXPECT_EQ(evaluate<Hybrid<float>>(exec(), A).nnz(), 3);
  EXPECT_EQ(evaluate<Coo<float>>(exec(), A - 1).nnz(), 5);
  EXPECT_TRUE(near(values_of(evaluate<Vector<float>>(exec(), sum(A, 0))), {1, 0, 2}));
  EXPECT_EQ(evaluate<double>(exec(), sum(A)), 3);
  const auto total = evaluate<Kokkos::View<float, Memory>>(exec(), sum(A));
  EXPECT_EQ(evaluate<float>(exec(), Expr(total) * 2), 6);
  EXPECT_ERROR(evaluate<Vector<float>>(exec(), A), "2 x 3 but must be a vector");
  EXPECT_ERROR(evaluate<Dense<double>>(exec(), A), "the result type holds double");

  const Dense<float> X("X", 2, 2);
  EXPECT_NE(evaluate<Dense<float>>(exec(), X).data(), X.data());
}

TEST(Evaluate, SumsManyFloatsAccurately) {
  const auto x = view_of<float>(std::vector<float>(5'000'003, 0.1F));
  EXPECT_NEAR(evaluate<double>(exec(), spadix::sum(x)), 500'000.3, 0.5);
}

class Guard : public testing::Test {
 protected:
  static constexpr int n = 100'000;
  Dense<float> U{"U", n, 2};
  Dense<float> V{"V", 2, n};
  Coo<float> T{exec(), n, n, view_of<int>({7}), view_of<int>({9}), view_of<float>({3})};
};

TEST_F(Guard, RefusesADenseArrayThatDwarfsTheInputs) {
  const Expr dense = sum(exp(spadix::matmul(U, V)));
  EXPECT_ERROR(
      evaluate<float>(exec(), dense),
      "spadix::matmul: refusing to allocate a dense array of 100000 x 100000 for exp: 40 GB");
  EXPECT_ERROR(evaluate<float>(exec(), dense), "Options::max_dense_bytes");
  EXPECT_ERROR(evaluate<float>(exec(), sum(log(T))), "spadix::densify: refusing");
  EXPECT_ERROR(evaluate<Dense<float>>(exec(), T), "100000 x 100000 for the result");
  EXPECT_ERROR(evaluate<float>(exec(), sum(T * spadix::matmul(U, V)), without_rewrites()),
               "refusing");
  const Hybrid<float> row(exec(), 1, view_of<int>({0}), Dense<float>("row", 1, n));
  EXPECT_ERROR(evaluate<float>(exec(), sum(row + T)), "a sparse operand broadcast to 100000");

  EXPECT_EQ(evaluate<float>(exec(), sum(T * exp(spadix::matmul(U, V)))), 3);
  EXPECT_EQ(evaluate<float>(exec(), sum(2 * spadix::matmul(U, V) - T)), -3);
}

TEST_F(Guard, NeedsBothConditionsAndCanBeLifted) {
  const auto outer = [](int size) {
    return sum(exp(spadix::matmul(Dense<float>("u", size, 1), Dense<float>("v", 1, size))));
  };
  spadix::Options options;
  options.max_dense_bytes = 1000;
  EXPECT_EQ(evaluate<float>(exec(), outer(200), options), 40'000);  // 100 times the inputs
  EXPECT_ERROR(evaluate<float>(exec(), outer(201), options), "201 x 201");
  options.max_dense_bytes = std::int64_t{201} * 201 * 4;
  EXPECT_EQ(evaluate<float>(exec(), outer(201), options), 201 * 201);
}

TEST_F(Guard, ExplainListsTheKernelsWithoutRunningThem) {
  const auto loss = [&](const Expr& u, const Expr& v) { return sum(T * log(matmul(u, v))); };
  const std::string sparse = spadix::explain(exec(), loss)(U, V);
  EXPECT_THAT(sparse, testing::ContainsRegex("sddmm +1 x 1 +4 B  coo 100000 x 100000, 1 entries"));
  EXPECT_THAT(sparse, testing::ContainsRegex("spmm +100000 x 2 +800 kB  transposed coo"));
  EXPECT_THAT(sparse, Not(HasSubstr("matmul")));
  EXPECT_THAT(spadix::explain(exec(), loss(U, V), without_rewrites()),
              testing::ContainsRegex("matmul +100000 x 100000 +40 GB  dense .refused."));
}

}  // namespace
}  // namespace test
