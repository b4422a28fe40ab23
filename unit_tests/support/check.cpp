#include "check.hpp"

#include <spadix/grad/transforms.hpp>

#include "containers.hpp"

namespace test {
namespace {

using Samples = std::vector<Sample>;
using Values = std::vector<double>;
using Unary = std::function<Expr(const Expr&)>;
using OfList = std::function<Expr(const Exprs&)>;

template <class Scalar>
Expr typed_expr(const Sample& sample) {
  Expr x;
  with_container<Scalar>(sample, [&](const auto& container) { x = container; });
  return x;
}

Sample moved(Sample sample, const Sample& direction, double length) {
  for (std::size_t p = 0; p < sample.values.size(); ++p)
    sample.values[p] += length * direction.values[p];
  return sample;
}

/// What the oracle says, in the modes that are checked.
struct Expected {
  Expected(const Function& function, const Samples& arguments, const std::vector<Mode>& modes) {
    Freezer freezer;
    const auto f = [&](const Samples& samples) {
      std::vector<Mat> matrices;
      matrices.reserve(samples.size());
      for (const Sample& sample : samples) matrices.push_back(sample.dense());
      freezer.start_run();
      return function.on_oracle(matrices);
    };
    const auto with = [&](Samples all, std::size_t k, const Sample& x) {
      all[k] = x;
      return f(all);
    };
    const auto wants = [&](Mode mode) { return std::count(modes.begin(), modes.end(), mode) > 0; };

    value = f(arguments);
    Generator random(7);
    weights = random.matrix(value.rows, value.cols, value.rank);
    constexpr double step = 1e-4;
    Samples above;
    Samples below;
    for (const Sample& x : arguments) {
      for (double& v : directions.emplace_back(x).values) v = random.value();
      above.push_back(moved(x, directions.back(), step));
      below.push_back(moved(x, directions.back(), -step));
    }
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const Sample& x = arguments[k];
      if (wants(Mode::reverse)) {
        gradients.push_back(
            finite_differences([&](const Sample& s) { return with(arguments, k, s); }, x, weights));
      }
      if (wants(Mode::forward)) {
        const Mat high = with(arguments, k, moved(x, directions[k], step / 10));
        const Mat low = with(arguments, k, moved(x, directions[k], -step / 10));
        tangents.push_back(generate(value, [&](int i, int j) {
                             return (high.at(i, j) - low.at(i, j)) / (step / 5);
                           }).elements);
      }
      if (wants(Mode::second_order)) {
        const auto slope = [&](const Sample& s) {
          const Mat high = with(above, k, moved(s, directions[k], step));
          const Mat low = with(below, k, moved(s, directions[k], -step));
          return generate(value, [&](int i, int j) {
            const double change = high.at(i, j) - low.at(i, j);
            const double of_square = high.squared ? high.squared->at(i, j) - low.squared->at(i, j)
                                                  : change * (high.at(i, j) + low.at(i, j));
            return (change + of_square) / (2 * step);
          });
        };
        curvatures.push_back(finite_differences(slope, x, weights));
      }
    }
  }

  Mat value;
  Mat weights;
  Samples directions;
  std::vector<Values> gradients;   // of <y, weights>
  std::vector<Values> tangents;    // along one argument's direction
  std::vector<Values> curvatures;  // of <y + y^2, weights>, along all the directions
};

template <class Scalar>
class Checker {
 public:
  Checker(const Function& function, const Samples& arguments, const Expected& expected,
          const spadix::Options& options)
      : function_(function.on_exprs),
        arguments_(arguments),
        expected_(expected),
        options_(options) {
    for (const Sample& sample : arguments) inputs_.push_back(typed_expr<Scalar>(sample));
    const int rank = expected.value.rank;
    weights_ = typed_expr<Scalar>(sample_of(rank == 2   ? Form::left
                                            : rank == 1 ? Form::vector
                                                        : Form::number,
                                            expected.weights));
  }

  void run(Mode mode) const {
    SCOPED_TRACE(testing::Message() << sizeof(Scalar) << " bytes, rewrite " << options_.rewrite);
    if (mode == Mode::value) return value();
    if (mode == Mode::second_order) return second_order();
    for (std::size_t k = 0; k < arguments_.size(); ++k) {
      SCOPED_TRACE(testing::Message() << "argument " << k);
      mode == Mode::reverse ? reverse(k) : forward(k);
    }
  }

  std::size_t compared() const { return compared_; }

 private:
  static constexpr double value_tolerance = tolerance_of<Scalar> * 10;
  static constexpr double slope_tolerance = sizeof(Scalar) == 4 ? 2e-4 : 1e-7;
  static constexpr double curvature_tolerance = sizeof(Scalar) == 4 ? 5e-4 : 5e-5;

  testing::AssertionResult agrees(const Values& actual, const Values& expected,
                                  double tolerance) const {
    compared_ += expected.size();
    return near(actual, expected, tolerance);
  }

  template <class Result>
  Mat elements_as(const Expr& x) const {
    return elements_of(spadix::evaluate<Result>(exec(), x, options_));
  }

  Unary of_argument(std::size_t k) const {
    return [this, k](const Expr& x) {
      Exprs all = inputs_;
      all[k] = x;
      return function_(all);
    };
  }

  void value() const {
    const Expr y = function_(inputs_);
    const Mat& value = expected_.value;
    ASSERT_EQ(y.rank(), value.rank);
    const auto as_matrix = [](const Mat& x) { return x.rank == 1 ? as_column(x) : x; };
    EXPECT_TRUE(same(elements_as<Dense<Scalar>>(y), as_matrix(value), value_tolerance));
    compared_ += value.elements.size();
    EXPECT_TRUE(same(elements_as<Csr<Scalar>>(y), as_matrix(value), value_tolerance));
    EXPECT_TRUE(same(elements_as<Hybrid<Scalar>>(y), as_matrix(value), value_tolerance));
    const auto one = [](const auto&) { return 1.0; };
    EXPECT_TRUE(
        same(elements_as<Dense<Scalar>>(stored::map(y, one)), as_matrix(stored::map(value, one))))
        << "the pattern";
  }

  void reverse(std::size_t k) const {
    const Unary f = of_argument(k);
    const Unary loss = [&](const Expr& x) { return sum(f(x) * weights_); };
    std::vector<Values> gradients;
    Values total;
    with_container<Scalar>(arguments_[k], [&](const auto& x) {
      const auto pullback = std::get<1>(spadix::vjp<Dense<Scalar>>(exec(), f, options_)(x));
      const auto both = spadix::value_and_grad(exec(), loss, options_)(x);
      total = values_of(std::get<0>(both));
      gradients = {values_of(std::get<0>(pullback(weights_))), values_of(std::get<1>(both))};
    });
    if (arguments_[k].form < Form::vector) {
      const auto x = spadix::gradient_as<Hybrid<Scalar>>(make<Dense<Scalar>>(arguments_[k]));
      gradients.push_back(
          elements_of(std::get<0>(spadix::grad(exec(), loss, options_)(x))).elements);
    }
    for (const Values& gradient : gradients)
      EXPECT_TRUE(agrees(gradient, expected_.gradients[k], slope_tolerance));
    EXPECT_TRUE(near(total, sum(expected_.value * expected_.weights).elements,
                     value_tolerance * std::max(1.0, number(norm(expected_.value)))));
  }

  void forward(std::size_t k) const {
    Values value;
    Values tangent;
    with_container<Scalar>(arguments_[k], [&](const auto& x) {
      auto direction = x;
      if constexpr (std::is_arithmetic_v<decltype(direction)>) {
        direction = static_cast<Scalar>(expected_.directions[k].values[0]);
      } else {
        direction = make<decltype(direction)>(expected_.directions[k]);
        if constexpr (spadix::detail::is_sparse<decltype(direction)>)
          direction = x.with_values(direction.values());
      }
      const auto both = spadix::jvp<Dense<Scalar>>(exec(), of_argument(k), options_)(
          std::tie(x), std::tie(direction));
      value = values_of(std::get<0>(both));
      tangent = values_of(std::get<1>(both));
    });
    EXPECT_TRUE(near(value, expected_.value.elements, value_tolerance));
    EXPECT_TRUE(agrees(tangent, expected_.tangents[k], slope_tolerance));
  }

  void second_order() const {
    Exprs directions;
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      directions.push_back(
          with_values(inputs_[k], values(typed_expr<Scalar>(expected_.directions[k]))));
    }
    const OfList loss = [&](const Exprs& x) {
      const Expr y = function_(x);
      return sum((y + square(y)) * weights_);
    };
    const Exprs products =
        std::get<0>(spadix::hvp(exec(), loss)(std::tie(inputs_), std::tie(directions)));
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      EXPECT_TRUE(agrees(elements_as<Dense<Scalar>>(values(products[k])).elements,
                         expected_.curvatures[k], curvature_tolerance))
          << "argument " << k;
    }
  }

  const OfList& function_;
  const Samples& arguments_;
  const Expected& expected_;
  spadix::Options options_;
  Exprs inputs_;
  Expr weights_;
  mutable std::size_t compared_ = 0;
};

}  // namespace

Values finite_differences(const std::function<Mat(const Sample&)>& f, Sample argument,
                          const Mat& weights) {
  constexpr double step = 1e-5;
  Values gradient;
  for (double& value : argument.values) {
    const double centre = value;
    value = centre + step;
    const Mat above = f(argument);
    value = centre - step;
    const Mat below = f(argument);
    value = centre;
    double change = 0;
    for (std::size_t k = 0; k < above.elements.size(); ++k)
      change += (above.elements[k] - below.elements[k]) * weights.elements[k];
    gradient.push_back(change / (2 * step));
  }
  return gradient;
}

std::size_t check(const Function& function, const Samples& arguments,
                  const std::vector<Mode>& modes, spadix::Options options) {
  std::string description = function.text;
  for (const Sample& sample : arguments) description += ", " + sample.name();
  SCOPED_TRACE(description);
  const Expected expected(function, arguments, modes);
  std::size_t compared = 0;
  for (const bool rewrite : {true, false}) {
    options.rewrite = rewrite;
    const Checker<double> in_double(function, arguments, expected, options);
    const Checker<float> in_float(function, arguments, expected, options);
    for (const Mode mode : modes) {
      in_double.run(mode);
      in_float.run(mode);
    }
    compared += in_double.compared() + in_float.compared();
  }
  return compared;
}

Expr expr_of(const Sample& sample) { return typed_expr<double>(sample); }

Sample entries_of(const Expr& x) { return sample_from(spadix::evaluate<Coo<double>>(exec(), x)); }

Values evaluated(const Expr& x) { return values_of(spadix::evaluate<Dense<double>>(exec(), x)); }

std::vector<Values> pulled_back(const OfList& function, const Exprs& arguments,
                                const Expr& cotangent) {
  const auto pullback = std::get<1>(spadix::vjp(exec(), function)(arguments));
  const auto [cotangents] = pullback(cotangent);
  std::vector<Values> all;
  all.reserve(cotangents.size());
  for (const Expr& x : cotangents) all.push_back(evaluated(values(x)));
  return all;
}

}  // namespace test
