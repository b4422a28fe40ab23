#include "check.hpp"

#include <spadix/grad/transforms.hpp>

#include "containers.hpp"

namespace test {
namespace {

template <class Scalar>
Expr typed_expr(const Sample& sample) {
  Expr x;
  with_container<Scalar>(sample, [&](const auto& container) { x = container; });
  return x;
}

struct Expected {
  Mat value;
  Mat weights;
  std::vector<std::vector<double>> gradients;
};

template <class Scalar>
void check_in(const Function& function, const std::vector<Sample>& arguments,
              const Expected& expected, const spadix::Options& options) {
  SCOPED_TRACE(testing::Message() << sizeof(Scalar) << " bytes, rewrite " << options.rewrite);
  const double value_tolerance = tolerance_of<Scalar> * 10;
  const double gradient_tolerance = sizeof(Scalar) == 4 ? 2e-4 : 1e-7;
  std::vector<Expr> inputs;
  inputs.reserve(arguments.size());
  for (const Sample& sample : arguments) inputs.push_back(typed_expr<Scalar>(sample));

  const Expr result = function.on_exprs(inputs);
  ASSERT_EQ(result.rank(), expected.value.rank);
  const auto value = spadix::evaluate<Dense<Scalar>>(exec(), result, options);
  ASSERT_EQ(value.extent(0), result.rank() == 1 ? expected.value.cols : expected.value.rows);
  ASSERT_TRUE(near(values_of(value), expected.value.elements, value_tolerance));

  const int rank = result.rank();
  const Expr weights = typed_expr<Scalar>(sample_of(rank == 2   ? Form::left
                                                    : rank == 1 ? Form::vector
                                                                : Form::number,
                                                    expected.weights));
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    SCOPED_TRACE(testing::Message() << "argument " << k);
    const std::function<Expr(const Expr&)> f = [&](const Expr& x) {
      std::vector<Expr> all = inputs;
      all[k] = x;
      return function.on_exprs(all);
    };
    const std::function<Expr(const Expr&)> loss = [&](const Expr& x) {
      return sum(f(x) * weights);
    };
    std::vector<double> pulled;
    std::vector<double> gradient;
    std::vector<double> total;
    with_container<Scalar>(arguments[k], [&](const auto& x) {
      const auto pullback = std::get<1>(spadix::vjp<Dense<Scalar>>(exec(), f, options)(x));
      pulled = values_of(std::get<0>(pullback(weights)));
      const auto both = spadix::value_and_grad(exec(), loss, options)(x);
      total = values_of(std::get<0>(both));
      gradient = values_of(std::get<1>(both));
    });
    EXPECT_TRUE(near(pulled, expected.gradients[k], gradient_tolerance));
    EXPECT_TRUE(near(gradient, expected.gradients[k], gradient_tolerance));
    EXPECT_TRUE(near(total, sum(expected.value * expected.weights).elements,
                     value_tolerance * std::max(1.0, norm(expected.value))));
  }
}

}  // namespace

std::vector<double> finite_differences(const std::function<Mat(const Sample&)>& f, Sample argument,
                                       const Mat& weights) {
  constexpr double step = 1e-5;
  std::vector<double> gradient;
  for (double& value : argument.values) {
    const double centre = value;
    value = centre + step;
    const Mat above = f(argument);
    value = centre - step;
    const Mat below = f(argument);
    value = centre;
    gradient.push_back(sum((above - below) * weights).elements[0] / (2 * step));
  }
  return gradient;
}

void check(const Function& function, const std::vector<Sample>& arguments) {
  std::string description = function.text;
  std::vector<Mat> matrices;
  for (const Sample& sample : arguments) {
    description += ", " + sample.name();
    matrices.push_back(sample.dense());
  }
  SCOPED_TRACE(description);

  Expected expected{function.on_oracle(matrices), {}, {}};
  expected.weights = Generator(7).matrix(expected.value.rows, expected.value.cols);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const auto f = [&](const Sample& x) {
      std::vector<Mat> all = matrices;
      all[k] = x.dense();
      return function.on_oracle(all);
    };
    expected.gradients.push_back(finite_differences(f, arguments[k], expected.weights));
  }
  for (const bool rewrite : {true, false}) {
    spadix::Options options;
    options.rewrite = rewrite;
    check_in<double>(function, arguments, expected, options);
    check_in<float>(function, arguments, expected, options);
  }
}

Expr expr_of(const Sample& sample) { return typed_expr<double>(sample); }

Sample entries_of(const Expr& x) { return sample_from(spadix::evaluate<Coo<double>>(exec(), x)); }

}  // namespace test
