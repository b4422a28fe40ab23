// Forward mode, second order, nested calls, and the shapes that arguments and results can take.
#include <spadix/grad/check_gradients.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Expr cubes(const Expr& a, const Expr& x) { return sum(pow(matmul(a, x), 3)); }

TEST(Hvp, ComesBackInTheArgumentsTypeAndOrder) {
  // The product is y = (a0 + a2) x1 + a1 x0 = 7, and its change along the tangents 1 + 3 = 4.
  const Coo<float> A(exec(), 1, 2, view_of<int>({0, 0, 0}), view_of<int>({1, 0, 1}),
                     view_of<float>({1, 3, 1}));
  const auto x = view_of<float>({1, 2});
  const auto vA = A.with_values(view_of<float>({0, 1, 0}));
  const auto vx = view_of<float>({1, 0});
  const auto [hA, hx] = spadix::hvp(exec(), cubes)(std::tuple(A, x), std::tuple(vA, vx));
  EXPECT_TRUE(hA.pattern() == A.pattern());
  EXPECT_TRUE(near(values_of(hA), {336, 168 + 147, 336}));
  EXPECT_TRUE(near(values_of(hx), {504 + 147, 336}));

  const auto [y, dy] = spadix::jvp<float>(exec(), cubes)(
      std::tuple(A, x), std::tuple(make<Dense<float>>(Mat{{1, 0}}), vx));
  EXPECT_EQ(y, 343);
  EXPECT_EQ(dy, 147 * 4);
  EXPECT_ERROR(spadix::hvp(exec(), cubes)(std::tuple(A, x), std::tuple(vA)),
               "1 tangents for 2 arguments");
  EXPECT_ERROR(spadix::jvp(exec(), cubes)(std::tuple(A, x), std::tuple(vA, view_of<float>({1}))),
               "tangent 1 is a vector of 1 but its argument is a vector of 2");
}

TEST(Jvp, GivesASparseTangentOnTheValuesPattern) {
  const auto A = make<Csr<double>>(Mat{{0, 3}, {2, 0}});
  const auto f = [](const Expr& a) { return square(transpose(a)); };
  const std::tuple tangent(make<Hybrid<double>>(Mat{{5, 1}, {0, 0}}));
  const auto [y, dy] = spadix::jvp<Csr<double>>(exec(), f)(std::tuple(A), tangent);
  EXPECT_TRUE(y.pattern() == dy.pattern());
  EXPECT_TRUE(near(values_of(dy), {0, 6}));
  EXPECT_ERROR(spadix::jvp(exec(), f)(std::tuple(A), tangent), "the result is sparse");
}

using Unary = std::function<Expr(const Expr&)>;

Unary by_reverse(const Unary& f) {
  return [f](const Expr& x) { return std::get<0>(spadix::grad(exec(), f)(x)); };
}

Unary by_forward(const Unary& f) {
  return [f](const Expr& x) {
    return std::get<1>(spadix::jvp(exec(), f)(std::tuple(x), std::tuple(1.0)));
  };
}

Unary by_pullback(const Unary& f) {
  return [f](const Expr& x) { return std::get<0>(std::get<1>(spadix::vjp(exec(), f)(x))(1)); };
}

TEST(Nesting, ReachesAnyOrderInAnyMixOfModes) {
  const Unary f = [](const Expr& x) { return pow(x, 5) + sin(2 * x); };
  for (const auto first : {by_reverse, by_forward, by_pullback}) {
    for (const auto second : {by_reverse, by_forward, by_pullback}) {
      const auto [third, fourth] = spadix::value_and_grad(exec(), first(second(first(f))))(0.5);
      EXPECT_NEAR(third, 15 - 8 * std::cos(1), 1e-12);
      EXPECT_NEAR(fourth, 60 + 16 * std::sin(1), 1e-12);
    }
  }
}

TEST(Nesting, TellsAnArgumentFromTheSameValueCaptured) {
  for (const auto d : {by_reverse, by_forward, by_pullback}) {
    // At z = y, d/dz (x y z)^2 is 2 x^2 y^3. At y = x its slope is 6 x^4, and that one's 24 x^3.
    const Unary confusing = [&](const Expr& x) {
      return x * d([&](const Expr& y) { return x + y; })(x);
    };
    EXPECT_THAT(evaluated(d(confusing)(3)), ElementsAre(1));
    const Unary deep = [&](const Expr& x) {
      return d([&](const Expr& y) {
        return d([&](const Expr& z) { return square(x * y * z); })(y);
      })(sum(x + 0));
    };
    EXPECT_THAT(evaluated(d(deep)(3)), ElementsAre(24 * 27));
  }
}

TEST(Nesting, AGradientPenaltyMatchesFiniteDifferences) {
  Generator random(1);
  for (const Form form : sparse_forms) {
    // The gradient of sum(t * log(u v + 3)) for u, written out for the oracle.
    Function penalty = FUNCTION(square(matmul(x[0] / (matmul(x[1], x[2]) + 3), transpose(x[2]))));
    penalty.on_exprs = [](const Exprs& x) {
      const Unary loss = [&](const Expr& u) { return sum(x[0] * log(matmul(u, x[2]) + 3)); };
      return square(by_reverse(loss)(x[1]));
    };
    check(penalty, {random.sample(form, 5, 4), random.sample(Form::right, 5, 2),
                    random.sample(Form::left, 2, 4)});

    Function of_computed = FUNCTION(stored::map(x[0] * x[1], [](const auto& a) { return cos(a); }));
    of_computed.on_exprs = [](const Exprs& x) {
      return by_reverse([](const Expr& a) { return sum(sin(a)); })(x[0] * x[1]);
    };
    check(of_computed, {random.sample(form, 5, 4), random.sample(Form::right, 5, 4)});
  }
}

TEST(Nesting, RefusesToLoseAnOuterDerivativeInAContainer) {
  const auto x = view_of<double>({1, 2});
  const auto outer = [&](const Expr& w) {
    const auto inner = spadix::grad(exec(), [&](const Expr& a) { return sum(w * a); });
    return spadix::sum(std::get<0>(inner(x)));
  };
  EXPECT_ERROR(spadix::grad(exec(), outer)(x), "pass an argument as an Expr");
}

TEST(Arguments, AListIsOneArgument) {
  const std::vector layers{make<Csr<double>>(Mat{{2, 0}}), make<Csr<double>>(Mat{{3, 5}})};
  const std::vector<double> none;
  const auto f = [](const Exprs& list, const Exprs& empty, const Expr& scale) {
    return scale * dot(list[0], list[1]) + static_cast<double>(empty.size());
  };
  const auto [value, dlayers, dnone, dscale] =
      spadix::value_and_grad(exec(), f)(layers, none, 10.0);
  EXPECT_EQ(value, 60);
  ASSERT_EQ(dlayers.size(), 2U);
  EXPECT_TRUE(near(values_of(dlayers[0]), {30}));
  EXPECT_TRUE(near(values_of(dlayers[1]), {20, 0}));
  EXPECT_TRUE(dnone.empty());
  EXPECT_EQ(dscale, 6);
}

TEST(Results, AuxiliaryOutputsComeBeforeTheGradients) {
  const auto A = make<Csr<double>>(Mat{{0, 3}});
  const auto f = [](const Expr& a) { return std::tuple(sum(square(a)), 2 * a, sum(a)); };
  const auto [loss, doubled, total, dA] = spadix::value_and_grad<Coo<double>, double>(exec(), f)(A);
  EXPECT_EQ(loss, 9);
  EXPECT_TRUE(same(elements_of(doubled), {{0, 6}}));
  EXPECT_EQ(total, 3);
  EXPECT_TRUE(near(values_of(dA), {6}));
  EXPECT_ERROR(spadix::grad(exec(), f)(A), "the result is sparse");

  const auto [shifted, again] =
      spadix::grad(exec(), [](const Expr& a) { return std::pair(sum(square(a)), a + 1); })(A);
  EXPECT_TRUE(same(elements_of(shifted), {{1, 4}}));
  EXPECT_TRUE(near(values_of(again), {6}));
}

TEST(Results, ADenseArgumentsGradientIsSparseOnRequest) {
  const auto X = make<Left<double>>(Mat{{0, 1}, {2, 3}, {4, 5}});
  const auto v = view_of<double>({1, 2, 3});
  const auto T = make<Coo<double>>(Mat{{1, 0}, {0, 0}, {0, 2}});
  const auto f = [&](const Expr& x, const Expr& w, const Expr& /*unused*/) {
    return sum(T * square(x)) + sum(take_rows(w, ints({2, 2})));
  };
  using spadix::gradient_as;
  const auto [dX, dv, none] = spadix::grad(exec(), f)(
      gradient_as<Csr<double>>(X), gradient_as<Hybrid<double>>(v), gradient_as<Coo<double>>(X));
  EXPECT_TRUE(near(values_of(dX), {0, 20}));  // the zero is at an entry of T, and so is stored
  EXPECT_TRUE(same(elements_of(dv), {{0}, {0}, {2}}));
  EXPECT_EQ(dv.nnz(), 1);
  EXPECT_EQ(none.nnz(), 0);

  const auto squares = [](const Expr& x) { return square(x); };
  const auto pullback = std::get<1>(spadix::vjp(exec(), squares)(gradient_as<Csr<double>>(X)));
  EXPECT_TRUE(near(values_of(std::get<0>(pullback(T))), {0, 20}));
  EXPECT_TRUE(near(values_of(std::get<0>(pullback(X))), {2, 8, 18, 32, 50}));
}

template <class Scalar>
void expect_checks() {
  Generator random(2);
  const auto A = make<Coo<Scalar>>(random.sample(Form::coo, 30, 20, 0.3, Tidiness::messy));
  const std::vector X{make<Left<Scalar>>(random.matrix(20, 3))};
  const auto before = values_of(A);
  const auto run = [&](const std::function<Expr(const Expr&, const Exprs&, const Expr&)>& f) {
    return spadix::check_gradients(exec(), f)(A, X, 0.5);
  };
  const auto good =
      run([](const Expr& a, const Exprs& x, const Expr& s) { return s * tanh(matmul(a, x[0])); });
  EXPECT_TRUE(good.passed) << good.report;
  const auto sparse =
      run([](const Expr& a, const Exprs&, const Expr& s) { return stored::softmax(s * a); });
  EXPECT_TRUE(sparse.passed) << sparse.report;
  EXPECT_EQ(values_of(A), before);

  const auto wrong = run([](const Expr& a, const Exprs& x, const Expr&) {
    return matmul(a, x[0] + stop_gradient(x[0]) / 4);
  });
  EXPECT_FALSE(wrong.passed);
  EXPECT_THAT(
      wrong.report,
      testing::ContainsRegex("argument 1, reverse[^\n]*FAILED\nargument 1, forward[^\n]*FAILED"));
  EXPECT_THAT(wrong.report,
              testing::Not(testing::ContainsRegex("argument 0, reverse[^\n]*FAILED")));

  // The value and the slope of s^2, but no curvature.
  const auto flat = run([](const Expr&, const Exprs&, const Expr& s) {
    return stop_gradient(s) * (2 * s - stop_gradient(s));
  });
  EXPECT_THAT(flat.report, testing::ContainsRegex("argument 2, second order[^\n]*FAILED"));
  EXPECT_THAT(flat.report, testing::Not(testing::ContainsRegex("(reverse|forward)[^\n]*FAILED")));
  EXPECT_THAT(run([](const Expr&, const Exprs&, const Expr& s) { return sqrt(-s); }).report,
              HasSubstr("FAILED"));
}

TEST(CheckGradients, NoticesAWrongSignAmongManyValues) {
  Generator random(3);
  const auto x = make<Dense<float>>(random.matrix(500, 500));
  const Expr weights = make<Dense<float>>(random.matrix(500, 500));
  const auto run = [&](const Unary& f) { return spadix::check_gradients(exec(), f)(x); };
  const auto right = run([&](const Expr& a) { return sum(weights * sin(a)); });
  EXPECT_TRUE(right.passed) << right.report;
  EXPECT_FALSE(
      run([&](const Expr& a) { return sum(weights * (2 * stop_gradient(a) - a)); }).passed);
  EXPECT_FALSE(
      run([&](const Expr& a) { return weights * (1.2 * a - 0.2 * stop_gradient(a)); }).passed);
}

TEST(CheckGradients, PassesRightDerivativesAndNamesWrongOnes) {
  expect_checks<double>();
  expect_checks<float>();
}

}  // namespace
}  // namespace test
