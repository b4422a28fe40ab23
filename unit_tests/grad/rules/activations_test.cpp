// The ops that users used to write for themselves: their ends, their kinks and their names.
#include <algorithm>
#include <cmath>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

// Values that show which function ran.
namespace own_activations {
spadix::Expr gelu(const spadix::Expr& x) { return x + 100; }
spadix::Expr erf(const spadix::Expr& x) { return x + 200; }
spadix::Expr clamp(const spadix::Expr& x, double low, double high) { return x + low + high; }
spadix::Expr elu(const spadix::Expr& x, float alpha) { return x + alpha; }
template <class T>
T log_sigmoid(const T& x) {
  return x + 300;
}
spadix::Expr logsumexp(const spadix::Expr& x, long axis) { return x + static_cast<double>(axis); }
template <class Exec, class X, class Y>
int expm1(const Exec& /*exec*/, const X& /*x*/, const Y& /*y*/) {
  return 1;
}
template <class Exec, class X, class Y>
int argmax(const Exec& /*exec*/, const X& /*x*/, int /*axis*/, const Y& /*y*/) {
  return 2;
}
template <class T>
T concat_rows(const std::vector<T>& parts) {
  return parts[0] + 400;
}
}  // namespace own_activations

namespace activations_user {
using namespace spadix;
using namespace own_activations;
using testing::ElementsAre;

TEST(OwnNames, WinOverTheLibrarys) {
  const auto view = test::view_of<double>({1});
  const Expr x = view;
  EXPECT_THAT(test::evaluated(concat_columns(
                  {gelu(x), gelu(view), erf(x), clamp(x, 10, 20), elu(x, 40.0), log_sigmoid(x)})),
              ElementsAre(101, 101, 201, 31, 41, 301));
  EXPECT_THAT(test::evaluated(spadix::clamp(x, 10, 20)), ElementsAre(10));
  EXPECT_THAT(test::evaluated(concat_rows(std::vector(2, x))), ElementsAre(401));
  EXPECT_THAT(test::evaluated(logsumexp(x, 7)), ElementsAre(8));
  EXPECT_EQ(expm1(test::exec(), view, view), 1);
  EXPECT_EQ(argmax(test::exec(), view, 0, view), 2);
}

TEST(OwnNames, OfTheStandardLibraryStillTakeNumbers) {
  using namespace std;
  static_assert(is_same_v<decltype(erf(0.5)), double> && is_same_v<decltype(expm1(0.5F)), float>);
  static_assert(is_same_v<decltype(erf(1)), double>);
  EXPECT_EQ(clamp(5, 0, 3), 3);
  EXPECT_EQ(erf(0.5), std::erf(0.5));
}
}  // namespace activations_user

namespace test {
namespace {

using Activation = std::function<Expr(const Expr&)>;

/// The sum's gradient, as an expression.
Activation derivative(const Activation& f) {
  return [f](const Expr& x) {
    return std::get<0>(spadix::grad(exec(), [&](const Expr& y) { return sum(f(y)); })(x));
  };
}

template <class Scalar>
void expect_at(const Activation& f, const std::vector<double>& at,
               const std::vector<double>& wanted) {
  const auto found = values_of(spadix::evaluate<Vector<Scalar>>(exec(), f(view_of<Scalar>(at))));
  EXPECT_THAT(found, testing::Pointwise(testing::NanSensitiveDoubleEq(), wanted));
}

TEST(Activations, HaveTheirLimitsAtTheEnds) {
  const std::vector<double> ends{-infinity, -1000, 1000, infinity, not_a_number};
  const double nan = not_a_number;
  const auto expect = [&](Activation f, const std::vector<std::vector<double>>& by_order) {
    for (const std::vector<double>& wanted : by_order) {
      expect_at<float>(f, ends, wanted);
      expect_at<double>(f, ends, wanted);
      f = derivative(f);
    }
  };
  const std::vector<double> flat{0, 0, 0, 0, nan};
  expect([](const Expr& x) { return gelu(x); },
         {{0, 0, 1000, infinity, nan}, {0, 0, 1, 1, nan}, flat, flat});
  expect([](const Expr& x) { return erf(x); }, {{-1, -1, 1, 1, nan}, flat, flat, flat});
  expect([](const Expr& x) { return tanh(x); }, {{-1, -1, 1, 1, nan}, flat, flat});
  expect([](const Expr& x) { return elu(x); },
         {{-1, -1, 1000, infinity, nan}, {0, 0, 1, 1, nan}, flat});
  expect([](const Expr& x) { return log_sigmoid(x); },
         {{-infinity, -1000, 0, 0, nan}, {1, 1, 0, 0, nan}, flat});
  expect([](const Expr& x) { return expm1(x); },
         {{-1, -1, infinity, infinity, nan}, {0, 0, infinity, infinity, nan}});
  expect([](const Expr& x) { return clamp(x, -1, 2); }, {{-1, -1, 2, 2, nan}, {0, 0, 0, 0, 0}});
  expect_at<float>([](const Expr& x) { return log1p(x); }, {-2, -1, infinity},
                   {nan, -infinity, infinity});
}

TEST(Activations, HaveTheDocumentedSlopesAtKinks) {
  expect_at<double>(derivative([](const Expr& x) { return elu(x, 0.5); }), {0}, {0.5});
  expect_at<double>(derivative([](const Expr& x) { return clamp(x, -1, 2); }), {-1, 2}, {1, 1});
  expect_at<double>(derivative([](const Expr& x) { return clamp(1, x, 2) + clamp(1, 0, x); }), {1},
                    {0});
  expect_at<double>([](const Expr& x) { return clamp(x, x + 2, x + 1); }, {0}, {1});
  EXPECT_ERROR(clamp(Expr(1.0), 2, 1), "the lower must come first");
}

TEST(Activations, HaveDerivativesOfHigherOrders) {
  const auto x = view_of<double>({-2.5, -0.3, 0.4, 1.7});
  for (const Activation& f : std::vector<Activation>{[](const Expr& a) { return gelu(a); },
                                                     [](const Expr& a) { return erf(a); },
                                                     [](const Expr& a) { return elu(a, 2); }}) {
    const auto check = spadix::check_gradients(exec(), derivative(derivative(f)))(x);
    EXPECT_TRUE(check.passed) << check.report;
  }
}

}  // namespace
}  // namespace test
