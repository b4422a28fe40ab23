// Values, slopes and curvatures from the subnormals to overflow, against long double.
#include <cmath>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using Long = long double;
using Exact = std::function<Long(Long)>;
using OfOne = std::function<Expr(const Expr&)>;
using testing::ElementsAre;

struct Swept {
  std::string name;
  OfOne function;
  Exact value;
  Exact slope;
  Exact curvature;  // not swept if null
};

Long logistic(Long x) { return 1 / (1 + std::exp(-x)); }
Long bell(Long x) { return logistic(x) * logistic(-x); }

/// e^(-x^2) and erfc(x / sqrt(2)) / 2. Even in long double, their operands' rounding would show.
Long gauss(Long x, Long spread = 1) {
  if (std::abs(x) > 100) return 0;
  return std::exp(-x * x / spread) * (1 - std::fma(x, x, -x * x) / spread);
}
Long density(Long x) { return gauss(x, 2) / std::sqrt(2 * std::acos(-1.0L)); }
Long upper_tail(Long x) {
  if (x < 4) return std::erfc(x / std::sqrt(2.0L)) / 2;
  Long fraction = x;  // Laplace's
  for (int k = 100; k > 0; --k) fraction = x + k / fraction;
  return density(x) / fraction;
}
Long erf_slope(Long x) { return 2 * gauss(x) / std::sqrt(std::acos(-1.0L)); }
Long zero(Long /*x*/) { return 0; }

std::vector<Swept> of_one_operand() {
  using std::exp, std::log, std::sqrt, std::sin, std::cos, std::tanh;
  // clang-format off
  return {
      {"exp", [](const Expr& x) { return exp(x); }, [](Long x) { return exp(x); }, [](Long x) { return exp(x); }, [](Long x) { return exp(x); }},
      {"log", [](const Expr& x) { return log(x); }, [](Long x) { return log(x); }, [](Long x) { return 1 / x; }, [](Long x) { return -1 / (x * x); }},
      {"log1p", [](const Expr& x) { return log1p(x); }, [](Long x) { return std::log1p(x); }, [](Long x) { return 1 / (1 + x); }, [](Long x) { return -1 / ((1 + x) * (1 + x)); }},
      {"sqrt", [](const Expr& x) { return sqrt(x); }, [](Long x) { return sqrt(x); }, [](Long x) { return 0.5 / sqrt(x); }, [](Long x) { return -0.25 / sqrt(x) / x; }},
      {"rsqrt", [](const Expr& x) { return rsqrt(x); }, [](Long x) { return 1 / sqrt(x); }, [](Long x) { return -0.5 / sqrt(x) / x; }, [](Long x) { return 0.75 / sqrt(x) / x / x; }},
      {"square", [](const Expr& x) { return square(x); }, [](Long x) { return x * x; }, [](Long x) { return 2 * x; }, [](Long) { return 2; }},
      {"sin", [](const Expr& x) { return sin(x); }, [](Long x) { return sin(x); }, [](Long x) { return cos(x); }, [](Long x) { return -sin(x); }},
      {"cos", [](const Expr& x) { return cos(x); }, [](Long x) { return cos(x); }, [](Long x) { return -sin(x); }, [](Long x) { return -cos(x); }},
      {"tanh", [](const Expr& x) { return tanh(x); }, [](Long x) { return tanh(x); }, [](Long x) { return 4 * bell(2 * x); }, [](Long x) { return -8 * bell(2 * x) * tanh(x); }},
      {"sigmoid", [](const Expr& x) { return sigmoid(x); }, logistic, bell, [](Long x) { return -bell(x) * tanh(x / 2); }},
      {"softplus", [](const Expr& x) { return softplus(x); }, [](Long x) { return std::max(x, 0.0L) + std::log1p(exp(-std::abs(x))); }, logistic, bell},
      {"log_sigmoid", [](const Expr& x) { return log_sigmoid(x); }, [](Long x) { return std::min(x, 0.0L) - std::log1p(exp(-std::abs(x))); }, [](Long x) { return logistic(-x); }, [](Long x) { return -bell(x); }},
      {"expm1", [](const Expr& x) { return expm1(x); }, [](Long x) { return std::expm1(x); }, [](Long x) { return exp(x); }, [](Long x) { return exp(x); }},
      {"erf", [](const Expr& x) { return erf(x); }, [](Long x) { return std::erf(x); }, erf_slope, [](Long x) { return -2 * x * erf_slope(x); }},
      {"gelu", [](const Expr& x) { return gelu(x); }, [](Long x) { return x * upper_tail(-x); }, [](Long x) { return upper_tail(-x) + x * density(x); }, [](Long x) { return std::fma(-x, x, 2) * density(x); }},
      {"elu", [](const Expr& x) { return elu(x, 1.5); }, [](Long x) { return x > 0 ? x : 1.5 * std::expm1(x); }, [](Long x) { return x > 0 ? 1 : 1.5 * exp(x); }, [](Long x) { return x > 0 ? 0 : 1.5 * exp(x); }},
      {"clamp", [](const Expr& x) { return clamp(x, -2, 0.5); }, [](Long x) { return std::clamp(x, -2.0L, 0.5L); }, [](Long x) { return x >= -2 && x <= 0.5; }, zero},
      {"abs", [](const Expr& x) { return abs(x); }, [](Long x) { return std::abs(x); }, [](Long x) { return x > 0 ? 1 : -1; }, zero},
      {"relu", [](const Expr& x) { return relu(x); }, [](Long x) { return std::max(x, 0.0L); }, [](Long x) { return x > 0; }, zero},
      {"leaky_relu", [](const Expr& x) { return leaky_relu(x, 0.25); }, [](Long x) { return x > 0 ? x : x / 4; }, [](Long x) { return x > 0 ? 1 : 0.25; }, zero},
      {"norm", [](const Expr& x) { return norm(concat_columns(as_column(x), as_column(x)), 1); }, [](Long x) { return sqrt(2 * x * x); }, [](Long x) { return std::copysign(sqrt(2.0L), x); }, nullptr},
      {"stored norm", [](const Expr& x) { return norm(to_csr(as_column(x)), 1); }, [](Long x) { return std::abs(x); }, [](Long x) { return x > 0 ? 1 : -1; }, nullptr}};
  // clang-format on
}

/// Each with the other operand fixed at c.
std::vector<Swept> of_two_operands(double c) {
  using std::log, std::pow;
  const Long w = c;
  // clang-format off
  return {
      {"x + c", [=](const Expr& x) { return x + c; }, [=](Long x) { return x + w; }, [](Long) { return 1; }, zero},
      {"c - x", [=](const Expr& x) { return c - x; }, [=](Long x) { return w - x; }, [](Long) { return -1; }, zero},
      {"x * c", [=](const Expr& x) { return x * c; }, [=](Long x) { return x * w; }, [=](Long) { return w; }, zero},
      {"x / c", [=](const Expr& x) { return x / c; }, [=](Long x) { return x / w; }, [=](Long) { return 1 / w; }, zero},
      {"c / x", [=](const Expr& x) { return c / x; }, [=](Long x) { return w / x; }, [=](Long x) { return -w / x / x; }, [=](Long x) { return 2 * w / x / x / x; }},
      {"maximum(x, c)", [=](const Expr& x) { return maximum(x, c); }, [=](Long x) { return std::max(x, w); }, [=](Long x) { return x == w ? 0.5 : x > w; }, zero},
      {"minimum(x, c)", [=](const Expr& x) { return minimum(x, c); }, [=](Long x) { return std::min(x, w); }, [=](Long x) { return x == w ? 0.5 : x < w; }, zero},
      {"pow(x, c)", [=](const Expr& x) { return pow(x, c); }, [=](Long x) { return pow(x, w); }, [=](Long x) { return w * (pow(x, w) / x); }, nullptr},
      {"pow(c, x)", [=](const Expr& x) { return pow(c, x); }, [=](Long x) { return pow(w, x); }, [=](Long x) { return pow(w, x) * log(w); }, nullptr},
      {"xlogy(x, c)", [=](const Expr& x) { return xlogy(x, c); }, [=](Long x) { return x * log(w); }, [=](Long) { return log(w); }, zero},
      {"xlogy(c, x)", [=](const Expr& x) { return xlogy(c, x); }, [=](Long x) { return w * log(x); }, [=](Long x) { return w / x; }, [=](Long x) { return -w / x / x; }}};
  // clang-format on
}

template <class Scalar>
class Range : public testing::Test {
 protected:
  using Limits = std::numeric_limits<Scalar>;

  Range() {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> fraction(1, 2);
    for (int e = Limits::min_exponent - Limits::digits; e < Limits::max_exponent; ++e) {
      for (int k = 0; k < (std::abs(e) < 11 ? 40 : 2); ++k)
        points.push_back(
            static_cast<Scalar>(std::ldexp(k % 2 == 0 ? fraction(random) : -fraction(random), e)));
    }
  }

  /// To a few units in the last place, or in the least subnormal.
  void expect_right(const std::string& what, const Vector<Scalar>& result, const Exact& exact,
                    const Swept& op) const {
    const std::vector<double> found = values_of(result);
    int wrong = 0;
    int compared = 0;
    for (std::size_t k = 0; k < points.size(); ++k) {
      const Long wanted = exact(points[k]);
      if (std::isnan(op.value(points[k])) || std::isnan(wanted)) continue;
      const Long bound = 8 * (Limits::epsilon() * std::abs(wanted) + Limits::denorm_min());
      const bool is_right = std::abs(found[k] - wanted) <= bound && std::isfinite(wanted);
      const bool overflows =
          std::isinf(found[k]) && wanted / std::copysign(Limits::max(), found[k]) > 0.999;
      ++compared;
      if (!is_right && !overflows && ++wrong <= 2)
        ADD_FAILURE() << what << " of " << op.name << " at " << points[k] << " is " << found[k]
                      << ", not " << wanted;
    }
    EXPECT_GT(compared, 0) << what << " of " << op.name;
  }

  void sweep(const Swept& op) const {
    const Vector<Scalar> x = view_of<Scalar>(points);
    const Vector<Scalar> ones = view_of<Scalar>(std::vector<double>(points.size(), 1));
    const OfOne total = [&](const Expr& a) { return sum(op.function(a)); };
    const auto [value, tangent] =
        spadix::jvp<Vector<Scalar>>(exec(), op.function)(std::tuple(x), std::tuple(ones));
    expect_right("the value", value, op.value, op);
    expect_right("the tangent", tangent, op.slope, op);
    expect_right("the gradient", std::get<0>(spadix::grad(exec(), total)(x)), op.slope, op);
    if (op.curvature)
      expect_right("the curvature",
                   std::get<0>(spadix::hvp(exec(), total)(std::tuple(x), std::tuple(ones))),
                   op.curvature, op);
  }

  std::vector<double> points;
};
using RangeScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Range, RangeScalars);

TYPED_TEST(Range, OfEveryFunctionOfOneOperand) {
  for (const Swept& op : of_one_operand()) this->sweep(op);
}

TYPED_TEST(Range, OfEveryFunctionOfTwo) {
  using Own = std::numeric_limits<TypeParam>;
  for (const double c :
       {double{Own::min()} * 3, 1e-20, 0.1, 0.75, 2.0, 3.0, 17.5, 1e20, double{Own::max()} / 3}) {
    SCOPED_TRACE(testing::Message() << "c = " << c);
    for (const Swept& op : of_two_operands(static_cast<TypeParam>(c))) this->sweep(op);
  }
}

TYPED_TEST(Range, OfANormInEveryFormat) {
  using Own = std::numeric_limits<TypeParam>;
  for (const double s : {double{Own::denorm_min()}, 1e-25, 1.0, 1e20, double{Own::max()} / 6}) {
    for (const Form form : matrix_forms) {
      with_container<TypeParam>(sample_of(form, Mat{{3 * s, 4 * s}}), [&](const auto& x) {
        for (const OfOne& f :
             std::vector<OfOne>{[](const Expr& a) { return norm(a); },
                                [](const Expr& a) { return sum(norm(a, 1)); },
                                [](const Expr& a) { return sum(norm(transpose(a), 0)); }}) {
          const auto [length, gradient] = spadix::value_and_grad(exec(), f)(x);
          EXPECT_NEAR(length / s, 5, 1e-6);
          EXPECT_TRUE(near(values_of(gradient), {0.6, 0.8}, 1e-6));
        }
      });
    }
  }
}

TYPED_TEST(Range, OfSoftmaxAtAnyShift) {
  for (const double shift : {-1e30, -1e3, 0.0, 1e3, 1e30}) {
    const Expr z = Expr(view_of<TypeParam, double>({0, 0, -infinity})) + shift;
    EXPECT_THAT(values_of(spadix::evaluate<Vector<TypeParam>>(exec(), softmax(z))),
                ElementsAre(0.5, 0.5, 0));
    EXPECT_NEAR(spadix::evaluate<TypeParam>(exec(), stored::max(log_softmax(z))), -std::log(2),
                1e-7);
  }
}

TEST(Slopes, AreNotTakenFromARoundedResult) {
  const auto slope = [](const OfOne& f, float x) {
    return std::get<0>(spadix::grad(exec(), f)(x));
  };
  EXPECT_FLOAT_EQ(slope([](const Expr& x) { return sigmoid(x); }, 20), 2.061154e-9F);
  EXPECT_FLOAT_EQ(slope([](const Expr& x) { return tanh(x); }, 10), 8.244614e-9F);
}

TEST(Slopes, OfAProbabilityThatRoundsToOne) {
  for (const double gap : {5.0, 15.0, 20.0, 60.0}) {
    const double rest = 1 / (1 + std::exp(gap));
    const auto expect = [&](const OfOne& f, double slope) {
      const OfOne first = [&](const Expr& z) { return sum(slice_columns(f(z), 0, 1)); };
      for (const Form form : matrix_forms) {
        with_container<float>(sample_of(form, Mat{{gap + 1, 1}}), [&](const auto& z) {
          EXPECT_THAT(values_of(std::get<0>(spadix::grad(exec(), first)(z))),
                      ElementsAre(testing::DoubleNear(slope, 1e-6 * slope),
                                  testing::DoubleNear(-slope, 1e-6 * slope)));
          const auto both = spadix::jvp<float>(exec(), first)(std::tuple(z), std::tuple(z));
          EXPECT_NEAR(std::get<1>(both) / (gap * slope), 1, 1e-6);
        });
      }
    };
    expect([](const Expr& z) { return softmax(z); }, rest * (1 - rest));
    expect([](const Expr& z) { return stored::softmax(z); }, rest * (1 - rest));
    expect([](const Expr& z) { return log_softmax(z); }, rest);
    expect([](const Expr& z) { return stored::log_softmax(z); }, rest);
    const Expr loss = spadix::cross_entropy(make<Dense<float>>(Mat{{gap, 0}}), view_of<int>({0}));
    EXPECT_NEAR(spadix::evaluate<float>(exec(), loss) / std::log1p(std::exp(-gap)), 1, 1e-6);
  }
}

TEST(Slopes, OfAnEvenPowerOfAModulusCostNoRangeOrAccuracy) {
  const auto slopes = [](const OfOne& f, const std::vector<double>& at) {
    return values_of(std::get<0>(spadix::grad(exec(), f)(view_of<float>(at))));
  };
  EXPECT_THAT(slopes([](const Expr& a) { return sum(square(abs(a) * 0x1p70)); }, {0, 0x1p-70}),
              ElementsAre(0, 0x1p71));
  EXPECT_THAT(slopes([](const Expr& a) { return square(norm(a) / 0x1p-70); }, {0, 0}),
              ElementsAre(0, 0));
  const Expr power = sum(pow(abs(Expr(view_of<float>({-1.0001}))), 10'000));
  EXPECT_NEAR(spadix::evaluate<float>(exec(), power), std::pow(double{1.0001F}, 10'000), 1e-6);
}

TEST(Slopes, OfEachModulusInASquareHaveNoKink) {
  const auto x = std::tuple(view_of<double>({0, 0}));
  const auto v = std::tuple(view_of<double>({1, 2}));
  for (const OfOne& f :
       std::vector<OfOne>{[](const Expr& a) { return sum(square(abs(a + 1) * abs(a))); },
                          [](const Expr& a) { return square(norm(a + 1) * norm(a)) / 2; },
                          [](const Expr& a) { return norm(2 * a - a) * norm(2 * a - a); }}) {
    EXPECT_TRUE(near(values_of(std::get<0>(spadix::hvp(exec(), f)(x, v))), {2, 4}, 1e-15));
  }
  const Expr a = view_of<double>({3});
  EXPECT_THAT(evaluated(abs(a - 1) * abs(a + 1) + abs(a - 1) * abs(a - 2)), ElementsAre(10));
}

TEST(Slopes, OfAnEvenPowerOfAModulusHaveNoKink) {
  const auto x = view_of<double>({0, 0});
  const auto v = view_of<double>({1, 2});
  const std::vector<OfOne> squares{
      [](const Expr& a) { return square(norm(a)); },
      [](const Expr& a) { return pow(norm(a), 2); },
      [](const Expr& a) { return norm(a) * norm(a); },
      [](const Expr& a) { return sum(square(abs(a))); },
      [](const Expr& a) { return sum(pow(abs(a), 2) + pow(abs(a), 4)); },
      [](const Expr& a) { return dot(abs(a), abs(a)); },
      [](const Expr& a) { return 2 * (0.5 * norm(a) * norm(a)); },
      [](const Expr& a) { return 4 * square(-norm(a) / 2); },
      [](const Expr& a) { return sum(pow(abs(a) * 2, 2)) / 4; },
      [](const Expr& a) { return sum(square(as_column(norm(as_column(a), 1)))); },
      [](const Expr& a) {
        return square(norm(with_values(make<Csr<double>>(Mat{{1, 0}, {0, 1}}), a)));
      },
      [](const Expr& a) {
        return spadix::checkpoint([](const Expr& y) { return square(norm(y)); })(a);
      }};
  for (std::size_t k = 0; k < squares.size(); ++k) {
    EXPECT_THAT(
        values_of(std::get<0>(spadix::hvp(exec(), squares[k])(std::tuple(x), std::tuple(v)))),
        ElementsAre(2, 4))
        << k;
    const auto [value, gradient] =
        spadix::value_and_grad(exec(), squares[k])(view_of<double>({0, -3}));
    const double fourth = k == 4 ? 1 : 0;
    EXPECT_DOUBLE_EQ(value, 9 + 81 * fourth) << k;
    EXPECT_TRUE(near(values_of(gradient), {0, -6 - 108 * fourth}, 1e-15)) << k;
  }
}

TEST(Slopes, TakeNothingFromAbsentEntries) {
  const auto p = view_of<double>({2, 2});
  const auto ones = view_of<double>({1, 1});
  for (const Form form : matrix_forms) {
    const Expr A = expr_of(sample_of(form, Mat{{2, 0}, {0, 3}}));
    const OfOne f = [&](const Expr& q) { return sum(pow(A, q)); };
    EXPECT_TRUE(
        near(values_of(std::get<0>(spadix::hvp(exec(), f)(std::tuple(p), std::tuple(ones)))),
             {1.921812, 10.862541}, 1e-6));
    const auto check = spadix::check_gradients(exec(), [&](const Expr& q, const Expr& s) {
      return pow(A * s, q) + xlogy(A, A * q);
    })(view_of<double>({2.5, 3}), 1.5);
    EXPECT_TRUE(check.passed) << check.report;
  }
}

TEST(Xlogy, GivesAnEntropyUnderAMask) {
  const OfOne entropy = [](const Expr& z) {
    const Expr p = softmax(z);
    return -sum(xlogy(p, p));
  };
  const auto z = view_of<double>({0, -infinity, std::log(3)});
  const auto [value, gradient] = spadix::value_and_grad(exec(), entropy)(z);
  EXPECT_NEAR(value, 0.562335, 1e-6);
  EXPECT_TRUE(near(values_of(gradient), {0.205990, 0, -0.205990}, 1e-6));
  const auto v = view_of<double>({1, 1, 0});
  const auto two = view_of<double>({0, std::log(3)});
  const auto unmasked = values_of(std::get<0>(
      spadix::hvp(exec(), entropy)(std::tuple(two), std::tuple(view_of<double>({1, 0})))));
  EXPECT_TRUE(
      near(values_of(std::get<0>(spadix::hvp(exec(), entropy)(std::tuple(z), std::tuple(v)))),
           {unmasked[0], 0, unmasked[1]}, 1e-14));
  EXPECT_THAT(evaluated(spadix::xlogy(view_of<double>({0, 0, 0, 2}),
                                      view_of<double>({0, -1, not_a_number, 0}))),
              ElementsAre(0, 0, testing::IsNan(), -infinity));

  const auto y = view_of<double>({7, 7});
  const auto da = view_of<double>({7, 7});
  const auto db = view_of<double>({7, 7});
  const auto a = view_of<double>({0, 3});
  spadix::xlogy(exec(), a, view_of<double>({0, 1}), y);
  spadix::xlogy_adjoint(exec(), a, view_of<double>({0, 1}), view_of<double>({1, 2}), da, db);
  EXPECT_THAT(values_of(y), ElementsAre(0, 0));
  EXPECT_THAT(values_of(da), ElementsAre(0, 0));
  EXPECT_THAT(values_of(db), ElementsAre(0, 6));
}

}  // namespace
}  // namespace test
