#include <spadix/grad/transforms.hpp>
#include <spadix/optim/lbfgs.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

using spadix::Expr;
using spadix::Lbfgs;
using Unary = std::function<Expr(const Expr&)>;

template <class Objective>
Lbfgs::Progress minimize(Lbfgs& lbfgs, const Objective& objective) {
  Lbfgs::Progress progress{Lbfgs::Status::moving, infinity, 0, 0};
  for (int step = 0; step < 500 && progress.status == Lbfgs::Status::moving; ++step) {
    const double before = progress.loss;
    progress = lbfgs.step(objective);
    EXPECT_LE(progress.loss, before);
  }
  return progress;
}

Lbfgs::Progress minimize(const Unary& f, const Vector<double>& x) {
  Lbfgs lbfgs(exec(), {}, x);
  const auto both = spadix::value_and_grad(exec(), f);
  return minimize(lbfgs, [&] { return both(x); });
}

TEST(Lbfgs, FollowsRosenbrocksValleyInFewEvaluations) {
  const auto x = view_of<double>({-1.2, 1});
  const auto progress = minimize(
      [](const Expr& p) {
        const Expr a = slice_columns(p, 0, 1);
        return sum(100 * square(slice_columns(p, 1, 2) - square(a)) + square(1 - a));
      },
      x);
  EXPECT_EQ(progress.status, Lbfgs::Status::converged);
  EXPECT_LT(progress.evaluations, 70);
  EXPECT_TRUE(near(values_of(x), {1, 1}, 1e-5));
}

TEST(Lbfgs, LengthensAndShortensItsFirstTrial) {
  const auto far = view_of<double>({1e6});
  minimize([](const Expr& p) { return sum(square(p)); }, far);
  EXPECT_NEAR(values_of(far)[0], 0, 1e-2);
  const auto fenced = view_of<double>({0.5});  // a longer step leaves the logarithm's domain
  minimize([](const Expr& p) { return sum(100 * p - log(p)); }, fenced);
  EXPECT_NEAR(values_of(fenced)[0], 0.01, 1e-8);
}

TEST(Lbfgs, FindsTheScaleOfItsParameters) {
  const auto tiny = view_of<double>({5e-12});
  minimize([](const Expr& p) { return sum(1e12 * p - log(p)); }, tiny);
  EXPECT_NEAR(values_of(tiny)[0], 1e-12, 1e-17);
  for (const float start : {0.0F, 1e11F}) {
    const auto x = view_of<float>({start});
    const auto f =
        spadix::value_and_grad(exec(), [](const Expr& p) { return sum(square(p / 2e11 - 1)); });
    Lbfgs lbfgs(exec(), {}, x);
    minimize(lbfgs, [&] { return f(x); });
    EXPECT_NEAR(values_of(x)[0], 2e11, 1e7);
  }
}

TEST(Lbfgs, ShortensATrialThatThrows) {
  const auto x = view_of<double>({0});
  const auto f =
      spadix::value_and_grad(exec(), [](const Expr& p) { return sum(square(p - 0.25)); });
  Lbfgs lbfgs(exec(), {}, x);
  minimize(lbfgs, [&] { return values_of(x)[0] > 0.5 ? throw spadix::Error("too far") : f(x); });
  EXPECT_NEAR(values_of(x)[0], 0.25, 1e-8);
}

TEST(Lbfgs, TakesParametersAndGradientsOfEveryFormat) {
  const Mat target{{1, 2}, {3, 4}};
  const auto T = make<Dense<float>>(target);
  const auto A = make<Csr<float>>(Mat{{9, 0}, {0, 9}});
  const std::vector list{make<Strided<float>>(Mat(2, 2))};
  const auto X = make<Left<float>>(Mat(2, 2));
  const auto f =
      spadix::value_and_grad(exec(), [&](const Expr& a, const std::vector<Expr>& l, const Expr& x) {
        return mse(a, T) + mse(T * l[0], spadix::square(T)) +
               sum(square(take_rows(x - T, view_of<int>({1}))));
      });
  Lbfgs lbfgs(exec(), {}, A, list, X);
  EXPECT_NE(
      minimize(lbfgs, [&] { return f(A, list, spadix::gradient_as<Hybrid<float>>(X)); }).status,
      Lbfgs::Status::moving);
  EXPECT_TRUE(near(values_of(A), {1, 4}, 1e-3));
  EXPECT_TRUE(same(elements_of(list[0]), target, 1e-3));
  EXPECT_TRUE(same(elements_of(X), {{0, 0}, {3, 4}}, 1e-3));
}

TEST(Lbfgs, LeavesTheParametersAtTheLastGoodPoint) {
  const auto x = view_of<double>({3});
  const auto wrong_way = view_of<double>({-1});
  Lbfgs lbfgs(exec(), {}, x);
  EXPECT_EQ(lbfgs.step([&] { return std::tuple(values_of(x)[0], wrong_way); }).status,
            Lbfgs::Status::stalled);
  EXPECT_TRUE(near(values_of(x), {3}));
  EXPECT_ERROR(lbfgs.step([&]() -> std::tuple<double, Vector<double>> {
    throw spadix::Error("no solution");
  }),
               "no solution");
  EXPECT_ERROR(lbfgs.step([&] { return std::tuple(1.0); }), "0 gradients for 1 parameters");
  EXPECT_TRUE(near(values_of(x), {3}));

  lbfgs.reset();
  EXPECT_ERROR(lbfgs.step([&] { return std::tuple(not_a_number, wrong_way); }),
               "at the start the loss is nan");
  EXPECT_ERROR(Lbfgs(exec(), {0}, x), "history is 0");
  EXPECT_ERROR(Lbfgs(exec(), {}, x, view_of<float>({1})), "holds double but another holds float");
}

}  // namespace
}  // namespace test
