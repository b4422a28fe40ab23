#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using testing::ElementsAre;
using Z = std::complex<double>;

Vector<Complex> complex_vector(const ComplexList& list) {
  return filled(Vector<Complex>("z", list.size()), list);
}

/// [[i, 1], [0, 1 + i]]
Csr<Complex> complex_triangle() {
  return make<Csr<double>>(Mat{{1, 1}, {0, 1}}).with_values(complex_vector({{0, 1}, 1, {1, 1}}));
}

TEST(ComplexNumbers, HaveAdjointsThatConjugate) {
  const auto product = [](const Expr& a, const Expr& x) { return matmul(a, x); };
  const auto [y, pullback] =
      spadix::vjp(exec(), product)(complex_triangle(), complex_vector({-1, {1, 1}}));
  EXPECT_THAT(list_of(y), ElementsAre(Z(1, 0), Z(0, 2)));
  const auto [da, dx] = pullback(complex_vector({{0, 1}, 2}));
  EXPECT_THAT(list_of(da), ElementsAre(Z(0, -1), Z(1, 1), Z(2, -2)));
  EXPECT_THAT(list_of(dx), ElementsAre(Z(1, 0), Z(2, -1)));
}

TEST(ComplexNumbers, MixWithRealOnesOfTheirPrecision) {
  const auto loss = [](const Expr& scale, const Expr& x, const Expr& z) {
    return real(dot(z, Complex(0, 1) * scale * x));
  };
  const auto [value, dscale, dx, dz] = spadix::value_and_grad(exec(), loss)(
      Complex(2, 1), view_of<double>({1, 3}), complex_vector({{1, 1}, {0, 2}}));
  EXPECT_EQ(value, 13);
  EXPECT_EQ(dscale, Complex(7, -1));
  EXPECT_THAT(list_of(dx), ElementsAre(1, 4));
  EXPECT_THAT(list_of(dz), ElementsAre(Z(-1, 2), Z(-3, 6)));
  EXPECT_ERROR(Expr(complex_triangle()) * view_of<float>({1, 2}),
               "holds Kokkos::complex<double> but another (a vector of 2) holds float");
}

TEST(ComplexNumbers, KeepOnePatternForBothParts) {
  const auto re = make<Csr<double>>(Mat{{1, 0}, {0, 0}});
  const auto im = make<Coo<double>>(Mat{{0, 0}, {2, 0}});
  EXPECT_THAT(list_of(spadix::evaluate<Csr<Complex>>(exec(), spadix::make_complex(re, im))),
              ElementsAre(Z(1, 0), Z(0, 2)));
  EXPECT_THAT(list_of(spadix::evaluate<Csr<Complex>>(exec(), spadix::make_complex(0, im))),
              ElementsAre(Z(0, 2)));
  EXPECT_THAT(list_of(spadix::evaluate<Dense<Complex>>(
                  exec(), spadix::conjugate_transposed(complex_triangle()))),
              ElementsAre(Z(0, -1), Z(0, 0), Z(1, 0), Z(1, -1)));
  EXPECT_EQ(spadix::evaluate<Complex>(exec(), spadix::sum(complex_triangle())), Complex(2, 2));
}

TEST(ComplexNumbers, AreRefusedWithTheRemedy) {
  const auto z = complex_vector({{1, 2}});
  EXPECT_ERROR(spadix::grad(exec(), [](const Expr& x) { return sum(x); })(z),
               "a loss must be real: take real() or abs()");
  EXPECT_ERROR(Expr(z) > 0, "needs real numbers, which have an order");
  EXPECT_ERROR(spadix::stored::max(z), "take real(), imag() or abs()");
  EXPECT_ERROR(spadix::evaluate<double>(exec(), spadix::sum(z)), "name a type of Kokkos::complex");
}

ComplexList complex_elements(const Expr& x) {
  return list_of(spadix::evaluate<Dense<Complex>>(
      exec(), x.rank() == 3 ? spadix::reshape(to_dense(x), {-1}) : x));
}

testing::AssertionResult are_close(const ComplexList& actual, const ComplexList& expected,
                                   double tolerance = 1e-13) {
  const auto parts = [](const ComplexList& list) {
    std::vector<double> all;
    for (const Z& z : list) all.insert(all.end(), {z.real(), z.imag()});
    return all;
  };
  return near(parts(actual), parts(expected), tolerance);
}

using Wide = std::complex<long double>;
using OfExpr = std::function<Expr(const Expr&)>;

struct Analytic {
  const char* name;
  OfExpr on_expr;
  Wide (*reference)(Wide);
  double ulps = 6;  // of the result's modulus
};

/// Taylor's series, where the direct formula would cancel.
Wide wide_expm1(Wide z) {
  if (std::abs(z) > 0.01L) return std::exp(z) - 1.0L;
  Wide total = 0;
  for (int k = 12; k > 0; --k) total = (total + 1.0L) * z / static_cast<long double>(k);
  return total;
}

Wide wide_log1p(Wide z) {
  if (std::abs(z) > 0.01L) return std::log(1.0L + z);
  Wide total = 0;
  for (int k = 12; k > 0; --k) total = (1.0L / k - total) * z;
  return total;
}

Wide wide_sigmoid(Wide z) {
  return std::abs(z.real()) < 1 ? (1.0L + std::tanh(z / 2.0L)) / 2.0L
                                : 1.0L / (1.0L + std::exp(-z));
}

const std::vector<Analytic>& analytic_functions() {
  // clang-format off
  static const std::vector<Analytic> all{
      {"exp", [](const Expr& z) { return exp(z); }, [](Wide z) { return std::exp(z); }},
      {"expm1", [](const Expr& z) { return expm1(z); }, wide_expm1},
      {"log", [](const Expr& z) { return log(z); }, [](Wide z) { return std::log(z); }},
      {"log1p", [](const Expr& z) { return log1p(z); }, wide_log1p},
      {"sqrt", [](const Expr& z) { return sqrt(z); }, [](Wide z) { return std::sqrt(z); }},
      {"rsqrt", [](const Expr& z) { return rsqrt(z); }, [](Wide z) { return 1.0L / std::sqrt(z); }},
      {"square", [](const Expr& z) { return square(z); }, [](Wide z) { return z * z; }},
      {"sin", [](const Expr& z) { return sin(z); }, [](Wide z) { return std::sin(z); }},
      {"cos", [](const Expr& z) { return cos(z); }, [](Wide z) { return std::cos(z); }},
      {"tanh", [](const Expr& z) { return tanh(z); }, [](Wide z) { return std::tanh(z); }},
      {"sigmoid", [](const Expr& z) { return sigmoid(z); }, wide_sigmoid, 8},
      {"inverse", [](const Expr& z) { return 1 / z; }, [](Wide z) { return 1.0L / z; }},
      {"quotient", [](const Expr& z) { return Complex(3, -2) / z; }, [](Wide z) { return Wide(3, -2) / z; }},
      {"pow -3", [](const Expr& z) { return pow(z, -3); }, [](Wide z) { return 1.0L / (z * z * z); }, 8},
      {"pow", [](const Expr& z) { return pow(z, Complex(0.25, 0.125)); }, [](Wide z) { return std::pow(z, Wide(0.25, 0.125)); }, 300},
      {"xlogy", [](const Expr& z) { return spadix::xlogy(z, z); }, [](Wide z) { return z * std::log(z); }}};
  // clang-format on
  return all;
}

/// All pairs of magnitudes from the least to the largest, with the axes, the unit circle and poles.
template <class Real>
ComplexList awkward_points() {
  using Limits = std::numeric_limits<Real>;
  const double overflow = std::log(double{Limits::max()});
  const double eps = Limits::epsilon();
  std::vector<double> parts{0,
                            8 * Limits::denorm_min(),
                            Limits::min(),
                            1e-25,
                            3 * eps,
                            1e-3,
                            0.3,
                            0.6,
                            0.8,
                            1 - eps,
                            1,
                            1 + 4 * eps,
                            std::acos(0.0),
                            std::acos(-1.0),
                            7.5,
                            40,
                            overflow + 0.2,
                            overflow + 0.8,
                            1e6,
                            1e22,
                            0.9 * Limits::max()};
  for (std::size_t k = parts.size(); k-- > 0;) parts.push_back(-parts[k]);
  ComplexList points;
  for (const double x : parts) {
    for (const double y : parts) {
      if (x != 0 || y != 0) points.emplace_back(static_cast<Real>(x), static_cast<Real>(y));
    }
  }
  Generator random(3);
  for (int k = 0; k < 1000; ++k) {
    const Z z = std::polar(k % 2 == 0 ? 1 : 4 * (1 + random.value()), 3.2 * random.value());
    points.emplace_back(static_cast<Real>(z.real()), static_cast<Real>(z.imag()));
  }
  return points;
}

template <class Real>
void check_accuracy(const Analytic& f) {
  using Limits = std::numeric_limits<Real>;
  using List = Vector<Kokkos::complex<Real>>;
  const ComplexList points = awkward_points<Real>();
  const Expr z = filled(List("z", points.size()), points);
  const ComplexList results = list_of(spadix::evaluate<List>(exec(), f.on_expr(z)));
  std::size_t compared = 0;
  for (std::size_t k = 0; k < points.size(); ++k) {
    const Wide exact = f.reference(points[k]);
    if (!(std::abs(exact) < Limits::max())) continue;
    const long double unit =
        Limits::epsilon() * std::max<long double>(std::abs(exact), 8 * Limits::min());
    ASSERT_LE(std::abs(Wide(results[k]) - exact) / unit, f.ulps)
        << f.name << " in " << sizeof(Real) << " bytes at " << points[k] << " is " << results[k];
    ++compared;
  }
  EXPECT_GT(compared, points.size() / 2);
}

TEST(ComplexFunctions, AreAccurateOverTheWholeRange) {
  std::vector<Analytic> all = analytic_functions();
  all.push_back(
      {"abs", [](const Expr& z) { return abs(z); }, [](Wide z) { return Wide(std::abs(z)); }, 2});
  all.push_back({"angle", [](const Expr& z) { return angle(z); },
                 [](Wide z) { return Wide(std::arg(z)); }, 3});
  all.push_back({"log modulus", [](const Expr& z) { return real(log(z)); },
                 [](Wide z) { return Wide(std::log(z).real()); }});
  all.push_back({"direction", [](const Expr& z) { return z / conj(z); },
                 [](Wide z) { return z / std::conj(z); }});
  for (const Analytic& f : all) {
    check_accuracy<float>(f);
    if (sizeof(long double) > sizeof(double)) check_accuracy<double>(f);
  }
}

/// The derivative of each element along `direction`.
OfExpr derivative_along(const OfExpr& f, Z direction) {
  return [=](const Expr& z) {
    const Expr v = z * 0 + Complex(direction.real(), direction.imag());
    const Expr fixed = stop_gradient(v);
    return std::get<1>(spadix::jvp(exec(), f)(std::tie(z), std::tie(fixed)));
  };
}

TEST(ComplexFunctions, HaveThreeDerivativesOnTheAxes) {
  const ComplexList points{0.7, 1, 2.5, {0, 0.6}, {0, -1}, {-0.5, 0.5}, {-2, -1}};
  const Expr z = complex_vector(points);
  for (const Analytic& f : analytic_functions()) {
    OfExpr derivative = f.on_expr;
    Wide factor = 1;
    int order = 0;
    for (const Z direction : {Z(0, 1), Z(1, 0), Z(0, 1)}) {
      derivative = derivative_along(derivative, direction);
      factor *= Wide(direction) * static_cast<long double>(++order);
      ComplexList expected;
      for (const Z& point : points) {  // by Cauchy's formula
        Wide total = 0;
        for (int k = 0; k < 32; ++k) {
          const Wide offset = std::polar(0.125L, std::acos(-1.0L) * k / 16);
          total += f.reference(Wide(point) + offset) / std::pow(offset, order);
        }
        expected.emplace_back(factor * total / 32.0L);
      }
      EXPECT_TRUE(are_close(complex_elements(derivative(z)), expected, 1e-11))
          << f.name << ", order " << order;
    }
  }
}

TEST(ComplexFunctions, TakeZeroAndInfinity) {
  const Expr zeros = complex_vector({0, 0, 0, 0, 0});
  const Expr b = complex_vector({0, 1, 2, 3, {4.5, 1}});
  const OfExpr power = [&](const Expr& a) { return pow(a, b); };
  EXPECT_THAT(complex_elements(power(zeros)), ElementsAre(1.0, 0.0, 0.0, 0.0, 0.0));
  const OfExpr first = derivative_along(power, {0, 1});
  EXPECT_THAT(complex_elements(first(zeros)), ElementsAre(0.0, Z(0, 1), 0.0, 0.0, 0.0));
  EXPECT_THAT(complex_elements(derivative_along(first, 1)(zeros)),
              ElementsAre(0.0, 0.0, Z(0, 2), 0.0, 0.0));
  const OfExpr in_exponent = [&](const Expr& e) { return pow(zeros, e); };
  EXPECT_THAT(complex_elements(derivative_along(in_exponent, 1)(b)), testing::Each(0.0));
  EXPECT_THAT(complex_elements(spadix::xlogy(zeros, b)), testing::Each(0.0));
  EXPECT_TRUE(are_close(complex_elements(pow(-2, b)), {1, -2, 4, -8, std::pow(Z(-2), Z(4.5, 1))}));

  EXPECT_EQ(complex_elements(rsqrt(zeros))[0], infinity);
  EXPECT_EQ(complex_elements(log(zeros))[0], -infinity);
  const Expr far = complex_vector({infinity, {1, -infinity}, {infinity, infinity}});
  EXPECT_THAT(complex_elements(Complex(1, 2) / far), testing::Each(0.0));
  EXPECT_THAT(complex_elements(abs(far)), testing::Each(infinity));
  EXPECT_EQ(complex_elements(spadix::exp(complex_vector({2000})))[0], infinity);
  EXPECT_THAT(evaluated(spadix::angle(view_of<double>({-2, 0, 3}))),
              ElementsAre(std::acos(-1.0), 0, 0));
  for (const Analytic& f : analytic_functions()) {
    for (const Z y :
         complex_elements(f.on_expr(complex_vector({{not_a_number, 1}, {0, not_a_number}}))))
      EXPECT_TRUE(std::isnan(y.real()) || std::isnan(y.imag())) << f.name;
  }
}

TEST(ComplexFunctions, GiveZeroForAZeroCotangent) {
  const auto z = complex_vector({0, -1, {2000, 3000}, {-2000, 0}, {infinity, 1}});
  const Expr none = view_of<double>({0, 0, 0, 0, 0});
  for (const Analytic& f : analytic_functions()) {
    const auto loss = [&](const Expr& x) {
      const Expr y = where(none, f.on_expr(x), 0);
      return sum(real(y) + imag(y));
    };
    EXPECT_THAT(list_of(std::get<0>(spadix::grad(exec(), loss)(z))), testing::Each(0.0)) << f.name;
    EXPECT_THAT(list_of(std::get<0>(spadix::hvp(exec(), loss)(
                    std::tuple(z), std::tuple(complex_vector(ComplexList(5, {1, 1})))))),
                testing::Each(0.0))
        << f.name;
  }
}

ComplexList curvature_of(const OfExpr& loss, const Expr& z, const Expr& v) {
  return complex_elements(std::get<0>(spadix::hvp(exec(), loss)(std::tie(z), std::tie(v))));
}

ComplexList gradient_of(const OfExpr& loss, const Expr& z) {
  return complex_elements(std::get<0>(spadix::grad(exec(), loss)(z)));
}

TEST(ComplexModuli, HaveSmoothSquaresAndNoKinkOnTheAxes) {
  const Expr v = complex_vector({{1, 2}, {3, -1}});
  const std::vector<OfExpr> squares{[](const Expr& z) { return sum(square(abs(z))); },
                                    [](const Expr& z) { return sum(pow(abs(z), 2)); },
                                    [](const Expr& z) { return sum(abs(z) * abs(z)); },
                                    [](const Expr& z) { return square(norm(z)); }};
  for (const OfExpr& loss : squares) {
    EXPECT_THAT(curvature_of(loss, complex_vector({0, 0}), v), ElementsAre(Z(2, 4), Z(6, -2)));
    EXPECT_THAT(spadix::explain(exec(), loss(v)), testing::Not(testing::HasSubstr("hypot")));
  }
  const OfExpr length = [](const Expr& z) { return norm(z); };
  const OfExpr polar = [](const Expr& z) { return sum(abs(z) + angle(z)); };
  EXPECT_TRUE(are_close(curvature_of(length, complex_vector({2, 0}), v), {{0, 1}, {1.5, -0.5}}));
  EXPECT_TRUE(are_close(curvature_of(length, complex_vector({0, {0, 2}}), v), {{0.5, 1}, 1.5}));
  EXPECT_TRUE(are_close(curvature_of(polar, complex_vector({-1, 0}), v), {{-2, 1}, 0}));
  EXPECT_THAT(gradient_of(polar, complex_vector({0, {0, 2}})), ElementsAre(0.0, Z(-0.5, 1)));
  EXPECT_THAT(gradient_of(length, complex_vector({0, 0})), testing::Each(0.0));
  EXPECT_THAT(curvature_of(length, complex_vector({0, 0}), v), testing::Each(0.0));
  for (const double size : {1e-300, 1e300}) {
    for (const Z direction : {Z(0.6, 0.8), Z(1, 0)}) {
      const Expr z = complex_vector({size * direction, 0});
      EXPECT_NEAR(evaluated(norm(z))[0] / size, 1, 1e-15);
      EXPECT_TRUE(are_close(gradient_of(length, z), {direction, 0}));
    }
  }
}

TEST(ComplexModuli, ReduceBatchesAlongEachAxis) {
  Generator random(1);
  const auto batch = random_view<Batch<Complex, Kokkos::LayoutLeft>>(random, 2, 3, 4);
  const ComplexList list = list_of(batch);
  const Expr v = batch;
  const Expr zeros = Batch<Complex>("zeros", 2, 3, 4);
  const OfExpr same = [](const Expr& z) { return z; };
  const OfExpr real_part = [](const Expr& z) { return real(z); };
  for (const bool is_real : {false, true}) {
    const OfExpr& f = is_real ? real_part : same;
    for (const int axis : {0, 1, 2, 3}) {
      SCOPED_TRACE(testing::Message() << "axis " << axis << ", real " << is_real);
      const auto norms = [&](const Expr& z) { return axis == 3 ? norm(f(z)) : norm(f(z), axis); };
      const auto line = [&](std::size_t k) {
        return axis == 0 ? k % 12 : axis == 1 ? k / 12 * 4 + k % 4 : axis == 2 ? k / 4 : 0;
      };
      ComplexList own = list;
      ComplexList lengths(line(23) + 1);
      for (std::size_t k = 0; k < 24; ++k) {
        if (is_real) own[k].imag(0);
        lengths[line(k)] = std::hypot(lengths[line(k)].real(), std::abs(own[k]));
      }
      ComplexList directions;
      for (std::size_t k = 0; k < 24; ++k) directions.push_back(own[k] / lengths[line(k)]);
      EXPECT_TRUE(are_close(complex_elements(norms(v)), lengths));
      EXPECT_TRUE(
          are_close(gradient_of([&](const Expr& z) { return sum(norms(z)); }, v), directions));
      const OfExpr energy = [&](const Expr& z) { return sum(square(norms(z))) / 2; };
      EXPECT_TRUE(are_close(curvature_of(energy, zeros, v), own));
    }
  }
  const Expr cube = random_view<Batch<double>>(random, 2, 2, 2);
  EXPECT_EQ(evaluated(norm(cube, 0) * norm(cube, 2)),
            evaluated((norm(cube, 0) + 0) * norm(cube, 2)));
}

/// Five entries of a matrix that no machine could hold whole.
Coo<Complex> few_of_many(int n) {
  Sample sample{Form::coo, n, n, {}, {}, {}, {}};
  for (int k = 0; k < 5; ++k) sample.add(k * (n / 5), (k * 7 + 1) % 5 * (n / 5), 1);
  return make<Coo<double>>(sample).with_values(complex_vector({{1, 2}, -1, {0, 3}, 2, {2, -1}}));
}

TEST(ComplexGraphs, AreRestrictedToASparseFactor) {
  constexpr int n = 50000;
  Generator random(2);
  const auto t = few_of_many(n);
  const auto phi = random_view<Dense<Complex>>(random, n, 1);
  const auto theta = random_view<Dense<Complex>>(random, 1, n);
  const ComplexList left = list_of(phi);
  const ComplexList right = list_of(theta);
  for (const Analytic& f : analytic_functions()) {
    const auto loss = [&](const Expr& p, const Expr& q) {
      return real(sum(t * f.on_expr(matmul(p, q) + 3)));
    };
    const auto [value, dphi, dtheta] = spadix::value_and_grad(exec(), loss)(
        spadix::gradient_as<Coo<Complex>>(phi), spadix::gradient_as<Coo<Complex>>(theta));
    double expected = 0;
    ComplexList slopes;
    for (int k = 0; k < 5; ++k) {
      const Wide factor = right[static_cast<std::size_t>((k * 7 + 1) % 5) * (n / 5)];
      const Wide z = Wide(left[static_cast<std::size_t>(k) * (n / 5)]) * factor + 3.0L;
      const Wide entry = list_of(t)[k];
      expected += static_cast<double>((entry * f.reference(z)).real());
      slopes.emplace_back(
          std::conj(entry * factor * (f.reference(z + 1e-5L) - f.reference(z - 1e-5L)) / 2e-5L));
    }
    EXPECT_TRUE(near({value}, {expected}, 1e-13)) << f.name;
    EXPECT_TRUE(are_close(list_of(dphi), slopes, 1e-8)) << f.name;
    EXPECT_EQ(dtheta.nnz(), 5) << f.name;
  }
  const Expr whole = matmul(Expr(phi), theta);
  EXPECT_ERROR(evaluated(sum(abs(exp(whole)))), "50000 x 50000");
  EXPECT_ERROR(evaluated(sum(abs(cos(Expr(t))))), "50000 x 50000");
  EXPECT_NEAR(evaluated(norm(whole) / (norm(Expr(phi)) * norm(Expr(theta))))[0], 1, 1e-12);
}

TEST(ComplexGraphs, MaskASparseProductWithoutItsPattern) {
  constexpr int n = 30000;
  Sample column{Form::csr, n, 1, {}, {}, {}, {}};
  for (int i = 0; i < n; ++i) column.add(i, 0, 1);
  const Z entry(0.5, 0.25);
  const auto a = make<Csr<double>>(column).with_values(complex_vector(ComplexList(n, entry)));
  const auto mask = few_of_many(n);
  const auto loss = [&](const Expr& x) {
    const Expr product = matmul(x, transpose(x));
    return real(sum(mask * product) + sum(mask * sin(product)) + sum(mask * pow(product, 1.5)));
  };
  const auto [value, da] = spadix::value_and_grad(exec(), loss)(a);
  const Z p = entry * entry;
  EXPECT_NEAR(value, (Z(4, 4) * (p + std::sin(p) + std::pow(p, 1.5))).real(), 1e-13);
  const Z slope = Z(4, 4) * (1.0 + std::cos(p) + 1.5 * std::sqrt(p)) * 2.0 * entry;
  EXPECT_TRUE(are_close(complex_elements(sum(Expr(da))), {std::conj(slope)}));
}

TEST(ComplexGraphs, RepeatThroughCheckpointsPullbacksAndKeptPlans) {
  const auto step = [](const Expr& z) { return tanh(z) / (z + 3) + pow(z, Complex(0.5, 1)); };
  const OfExpr plain = [&](const Expr& z) { return step(step(z)); };
  const OfExpr kept = [&](const Expr& z) {
    return spadix::checkpoint(step)(spadix::checkpoint(step)(z));
  };
  const OfExpr loss = [&](const Expr& z) { return sum(imag(plain(z))); };
  const auto gradient = spadix::grad(exec(), loss);
  Generator random(4);
  for (int call = 0; call < 4; ++call) {
    const auto z = random_view<Vector<Complex>>(random, 3);
    const ComplexList expected = gradient_of(loss, z);
    EXPECT_TRUE(are_close(list_of(std::get<0>(gradient(z))), expected));
    const auto pullback = std::get<1>(spadix::vjp(exec(), kept)(z));
    filled(z, {0, 0, 0});
    EXPECT_TRUE(are_close(list_of(std::get<0>(pullback(complex_vector(ComplexList(3, {0, 1}))))),
                          expected));
  }
  const auto z = random_view<Vector<Complex>>(random, 3);
  gradient(z);
  const Recorder recorder;
  gradient(z);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
}

TEST(ComplexEagerForms, WriteToTheCallersContainers) {
  const auto a = complex_triangle();
  const auto out = a.with_values(complex_vector({9, 9, 9}));
  const auto parts = a.with_values(view_of<double>({9, 9, 9}));
  spadix::conj(exec(), a, out);
  EXPECT_THAT(list_of(out), ElementsAre(Z(0, -1), 1.0, Z(1, -1)));
  spadix::conj_adjoint(exec(), a, a, out);
  EXPECT_THAT(list_of(out), ElementsAre(Z(0, -1), 1.0, Z(1, -1)));
  spadix::conj(exec(), spadix::transposed(a), spadix::conjugate_transposed(out));
  EXPECT_THAT(list_of(out), ElementsAre(Z(0, 1), 1.0, Z(1, 1)));
  spadix::real(exec(), a, parts);
  EXPECT_THAT(list_of(parts), ElementsAre(0, 1, 1));
  spadix::real_adjoint(exec(), a, parts, out);
  EXPECT_THAT(list_of(out), ElementsAre(0.0, 1.0, 1.0));
  spadix::imag(exec(), a, parts);
  spadix::imag_adjoint(exec(), a, parts, out);
  EXPECT_THAT(list_of(out), ElementsAre(Z(0, 1), 0.0, Z(0, 1)));
  spadix::angle_adjoint(exec(), a, parts, out);
  EXPECT_THAT(list_of(out), ElementsAre(-1.0, 0.0, Z(-0.5, 0.5)));
  spadix::angle(exec(), a, parts);
  EXPECT_TRUE(near(list_of(parts), {std::acos(0.0), 0, std::atan(1.0)}, 1e-15));
  spadix::multiply(exec(), a, Complex(0, 1), out);
  EXPECT_THAT(list_of(out), ElementsAre(-1.0, Z(0, 1), Z(-1, 1)));
  spadix::square_adjoint(exec(), a, a, out);
  EXPECT_THAT(list_of(out), ElementsAre(2.0, 2.0, 4.0));
  EXPECT_ERROR(spadix::exp(exec(), a, parts), "complex");
  EXPECT_ERROR(spadix::argmax(exec(), a, 1, Vector<int>("places", 2)), "which have an order");

  const auto re = view_of<double>({1, 2});
  const auto z = complex_vector({9, 9});
  const auto dre = view_of<double>({9, 9});
  const auto dim = view_of<double>({9, 9});
  spadix::make_complex(exec(), re, 3, z);
  spadix::make_complex_adjoint(exec(), re, re, z, dre, dim);
  EXPECT_THAT(list_of(dre), ElementsAre(1, 2));
  EXPECT_THAT(list_of(dim), ElementsAre(3, 3));
  spadix::make_complex_adjoint(exec(), re, 0, z, dim);
  EXPECT_THAT(list_of(dim), ElementsAre(1, 2));
  EXPECT_ERROR(spadix::make_complex_adjoint(exec(), re, re, z, dim), "1 cotangents for 2 matrices");
}

TEST(ComplexEagerForms, TakeBatches) {
  using Strides = Batch<Complex, Kokkos::LayoutLeft>;
  const auto x = filled(Strides("x", 2, 2, 2), {{0, 1}, 1, 0, 2, 1, 0, 3, {0, -1}});
  const Strides y("y", 2, 2, 2);
  const Batch<Complex> dx("dx", 2, 2, 2);
  spadix::permute(exec(), x, {2, 0, 1}, y);
  EXPECT_THAT(list_of(y), ElementsAre(Z(0, 1), 0.0, 1.0, 3.0, 1.0, 2.0, 0.0, Z(0, -1)));
  spadix::permute_adjoint(exec(), x, {2, 0, 1}, y, dx);
  EXPECT_EQ(list_of(dx), list_of(x));
  const Dense<Complex> flat("flat", 4, 2);
  spadix::reshape(exec(), x, {-1, 2}, flat);
  spadix::reshape_adjoint(exec(), x, {-1, 2}, flat, y);
  EXPECT_EQ(list_of(y), list_of(x));

  const Dense<Complex> shared("shared", 2, 2);
  spadix::matmul_adjoint(exec(), x, complex_triangle(), x, dx, shared);
  EXPECT_THAT(list_of(shared), ElementsAre(11.0, Z(0, -4), 0.0, 6.0));
  spadix::sum(exec(), x, 0, shared);
  EXPECT_THAT(list_of(shared), ElementsAre(Z(1, 1), 1.0, 3.0, Z(2, -1)));
  spadix::sqrt(exec(), x, y);
  spadix::square(exec(), y, dx);
  EXPECT_TRUE(are_close(list_of(dx), list_of(x)));
  EXPECT_ERROR(spadix::exp(exec(), x, shared), "2 x 2 x 2");

  const Kokkos::View<int**, Kokkos::LayoutRight, Memory> places("places", 2, 2);
  const auto largest = [&](const Expr& a, int axis) {
    spadix::argmax(exec(), a, axis, places);
    return list_of(places);
  };
  const Expr sizes = filled(Batch<double>("sizes", 2, 2, 2), {5, 1, 0, 2, 1, 4, 3, 1});
  EXPECT_THAT(largest(sizes, 0), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(largest(sizes, 1), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(largest(-sizes, 2), ElementsAre(1, 0, 0, 1));
  const Expr sparse =
      spadix::with_values(complex_triangle(), make<Dense<double>>(Mat{{1, 2, -1}, {2, 1, 1}}));
  EXPECT_THAT(largest(sparse, 2), ElementsAre(1, 0, 0, 1));
  EXPECT_ERROR(largest(sparse, 0), "pass values(A)");
  EXPECT_ERROR(spadix::argmax(exec(), sizes, 1, Vector<int>("places", 4)), "must be 2 x 2");

  const auto dets = complex_vector({9, 9});
  spadix::det(exec(), x, dets);
  EXPECT_TRUE(are_close(list_of(dets), {{0, 2}, {0, -1}}));
  spadix::det_adjoint(exec(), x, view_of<double>({1, 0}), dx);
  EXPECT_TRUE(are_close(list_of(dx), {2, 0, -1, {0, -1}, 0, 0, 0, 0}));
  spadix::inv(exec(), x, y);
  EXPECT_TRUE(are_close(list_of(y), {{0, -1}, {0, 0.5}, 0, 0.5, 1, 0, {0, -3}, {0, 1}}));
  spadix::inv_adjoint(exec(), x, x, dx);
  const Expr adjoint = conj(transpose(Expr(y)));
  EXPECT_TRUE(are_close(list_of(dx), complex_elements(-matmul(matmul(adjoint, x), adjoint))));
}

namespace application {
template <class Instance, class A, class Y>
int real(const Instance& /*exec*/, const A& /*a*/, const Y& /*y*/) {
  return 1;
}
int inv(const Exec& /*exec*/, const Dense<const Complex>& /*a*/, const Dense<Complex>& /*y*/) {
  return 2;
}
}  // namespace application

TEST(ComplexEagerForms, YieldToAnApplicationsOwn) {
  using application::inv;
  using application::real;
  using spadix::inv;
  const Dense<Complex> x("x", 1, 1);
  EXPECT_EQ(real(Exec(), complex_triangle(), x), 1);
  EXPECT_EQ(inv(Exec(), x, x), 2);
}

Complex conjugate_of(Complex z) { return {z.real(), -z.imag()}; }
double conjugate_of(double x) { return x; }

/// a^2 conj(b), which is not analytic, by loops on the host.
template <class T>
spadix::CustomOp<T> square_times_conjugate(bool is_pointwise, int* calls = nullptr) {
  using Op = spadix::CustomOp<T>;
  using Inputs = const typename Op::Inputs&;
  using Input = const typename Op::Input&;
  const auto write = [](const typename Op::Output& out, const auto& element) {
    std::vector<T> all;
    all.reserve(out.size());
    for (std::size_t k = 0; k < out.size(); ++k) all.push_back(element(k));
    upload(out.data(), all.data(), all.size() * sizeof(T));
  };
  Op op("own");
  op.is_pointwise = is_pointwise;
  op.forward = [=](const Exec&, Inputs x, const typename Op::Output& y) {
    const auto a = span_of(x[0]), b = span_of(x[1]);
    write(y, [&](std::size_t k) { return a[k] * a[k] * conjugate_of(b[k]); });
    if (calls != nullptr) ++*calls;
  };
  op.adjoint = [=](const Exec&, Inputs x, Input dy, const typename Op::Outputs& dx) {
    const auto a = span_of(x[0]), b = span_of(x[1]), g = span_of(dy);
    write(dx[0], [&](std::size_t k) { return 2.0 * conjugate_of(a[k]) * b[k] * g[k]; });
    write(dx[1], [&](std::size_t k) { return a[k] * a[k] * conjugate_of(g[k]); });
  };
  op.tangent = [=](const Exec&, Inputs x, Inputs v, const typename Op::Output& dy) {
    const auto a = span_of(x[0]), b = span_of(x[1]), p = span_of(v[0]), q = span_of(v[1]);
    write(dy, [&](std::size_t k) {
      return a[k] * (2.0 * p[k] * conjugate_of(b[k]) + a[k] * conjugate_of(q[k]));
    });
  };
  op.curvature = [=](const Exec&, Inputs x, Input dy, Inputs v, const typename Op::Outputs& h) {
    const auto a = span_of(x[0]), b = span_of(x[1]), g = span_of(dy), p = span_of(v[0]),
               q = span_of(v[1]);
    write(h[0], [&](std::size_t k) {
      return 2.0 * (conjugate_of(p[k]) * b[k] + conjugate_of(a[k]) * q[k]) * g[k];
    });
    write(h[1], [&](std::size_t k) { return 2.0 * a[k] * p[k] * conjugate_of(g[k]); });
  };
  return op;
}

/// Compares the value and all derivatives with those of the built-in ops.
void check_own_op(const std::function<Expr(const Expr&, const Expr&)>& op, const Exprs& x,
                  const Expr& weights) {
  const auto results = [&](const std::function<Expr(const Exprs&)>& f) {
    const auto loss = [&](const Exprs& z) { return sum(square(abs(weights * (f(z) + 1)))); };
    const Exprs v{sin(x[0]), sin(x[1])};
    const auto [y, tangent] = spadix::jvp(exec(), f)(std::tie(x), std::tie(v));
    const auto [gradient] = spadix::grad(exec(), loss)(x);
    const auto [curvature] = spadix::hvp(exec(), loss)(std::tie(x), std::tie(v));
    return Exprs{y * weights, tangent * weights, gradient[0],
                 gradient[1], curvature[0],      curvature[1]};
  };
  const Exprs own = results([&](const Exprs& z) { return op(z[0], z[1]); });
  const Exprs built_in = results([](const Exprs& z) { return square(z[0]) * conj(z[1]); });
  for (std::size_t k = 0; k < own.size(); ++k)
    EXPECT_TRUE(are_close(complex_elements(own[k]), complex_elements(built_in[k]))) << k;
}

TEST(ComplexCustomOps, MatchBuiltInOpsAlsoOnBatches) {
  Generator random(5);
  const Expr a = random_view<Left<Complex>>(random, 2, 2);
  const Expr r = random_view<Dense<double>>(random, 2, 2);
  const Expr batch = random_view<Batch<Complex>>(random, 3, 2, 2);
  const Expr real_batch = random_view<Batch<double, Kokkos::LayoutLeft>>(random, 3, 2, 2);
  for (const bool is_pointwise : {false, true}) {
    SCOPED_TRACE(is_pointwise);
    int calls = 0;
    auto op = square_times_conjugate<Complex>(is_pointwise, &calls);
    complex_elements(op(a, batch));
    EXPECT_EQ(calls, is_pointwise ? 1 : 3);
    check_own_op(op, {a, transpose(a)}, r);
    check_own_op(op, {r, a}, complex_triangle());
    check_own_op(op, {a, batch}, complex_triangle());
    op.passes_result = true;
    check_own_op(op, {batch, r}, a);
    const auto real_op = square_times_conjugate<double>(is_pointwise);
    check_own_op(real_op, {r, real_batch}, r);
    check_own_op(real_op, {real_batch, r}, make<Csr<double>>(Mat{{1, 0}, {0, 2}}));
    EXPECT_ERROR(real_op(r, a), "operand 1 is complex but the op takes double");
  }
  auto flat = square_times_conjugate<Complex>(false);
  flat.shape = [](const Exprs& x) { return std::vector{x[0].extent(0) * x[0].extent(1)}; };
  EXPECT_EQ(flat(batch, a).rank(), 2);
  EXPECT_TRUE(
      are_close(complex_elements(flat(batch, a)), complex_elements(square(batch) * conj(a))));
}

TEST(ComplexCustomOps, RunOnlyAtTheEntriesThatAreRead) {
  constexpr int n = 50000;
  auto op = square_times_conjugate<Complex>(true);
  const Expr t = few_of_many(n);
  const Expr column = spadix::as_column(complex_vector(ComplexList(n, {1, 2})));
  const OfExpr own = [&](const Expr& z) { return sum(abs(t * op(z, transpose(z)))); };
  const OfExpr built_in = [&](const Expr& z) {
    return sum(abs(t * (square(z) * conj(transpose(z)))));
  };
  EXPECT_TRUE(are_close(gradient_of(own, column), gradient_of(built_in, column)));
  op.keeps_zeros_of = {0};
  EXPECT_TRUE(are_close(list_of(spadix::evaluate<Coo<Complex>>(exec(), op(t, Complex(0, 1)))),
                        {{4, 3}, {0, -1}, {0, 9}, {0, -4}, {-4, -3}}));
}

}  // namespace
}  // namespace test
