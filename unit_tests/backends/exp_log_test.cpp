#include <cmath>
#include <spadix/grad/transforms.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

template <class Scalar>
class ExpLog : public testing::Test {
 protected:
  using Limits = std::numeric_limits<Scalar>;

  /// Within two units in the last place of the exact value, in the kernel as it is compiled.
  static void expect_accurate(spadix::Expr (*function)(const spadix::Expr&),
                              long double (*exact)(long double), std::vector<Scalar> points) {
    for (const Scalar x : {Scalar{0}, Limits::denorm_min(), Limits::min(), Scalar{1}, Limits::max(),
                           Limits::infinity(), Limits::quiet_NaN()}) {
      points.insert(points.begin(), {x, -x});
    }
    const std::vector<double> found =
        values_of(spadix::evaluate<Vector<Scalar>>(exec(), function(view_of<Scalar>(points))));
    for (std::size_t k = 0; k < points.size(); ++k) {
      const long double expected = exact(points[k]);
      const auto rounded = static_cast<Scalar>(expected);
      if (std::isfinite(rounded)) {
        const Scalar size = std::abs(rounded);
        const long double unit = std::nextafter(size, Limits::infinity()) - size;
        ASSERT_LE(std::abs(found[k] - expected), 2 * unit) << "at " << points[k];
      } else {
        ASSERT_THAT(found[k], testing::NanSensitiveDoubleEq(rounded)) << "at " << points[k];
      }
    }
  }

  /// Around 0, and from past the subnormals' logarithms to past overflow.
  static std::vector<Scalar> exponents() {
    std::mt19937_64 random(1);
    std::vector<Scalar> points;
    for (const double reach : {1e-4, 1.0, 0.8 * Limits::max_exponent}) {
      std::uniform_real_distribution<double> any(-reach, reach);
      for (int k = 0; k < 50'000; ++k) points.push_back(static_cast<Scalar>(any(random)));
    }
    return points;
  }
};
using Scalars = testing::Types<float, double>;
TYPED_TEST_SUITE(ExpLog, Scalars);

TYPED_TEST(ExpLog, ExpIsAccurateEverywhere) {
  this->expect_accurate(spadix::exp, expl, this->exponents());
}

TYPED_TEST(ExpLog, LogIsAccurateEverywhere) {
  std::vector<TypeParam> points = this->exponents();
  for (TypeParam& x : points) x = std::exp(x);
  this->expect_accurate(spadix::log, logl, points);
}

}  // namespace
}  // namespace test
