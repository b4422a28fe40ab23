#include <cmath>
#include <iomanip>
#include <spadix/grad/check_gradients.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/given.hpp>

namespace spadix::detail {
namespace {

using Function = std::function<Expr(const Exprs&)>;

/// Each element of `x` times a pseudo-random factor of either sign, which is never near zero.
Expr jittered(const Expr& x, std::uint64_t seed) {
  return 0.5 * dropout(x, 0.5, 2 * seed) - 0.55 * dropout(x, 0.5, 2 * seed + 1) - 0.4 * x;
}

/// A step that is relative to each value, so that it stays within a function's domain.
Expr direction(const Expr& argument, std::uint64_t seed) {
  const Expr x = variable_of(argument);
  return from_variable(formula_of(argument)->given, jittered(where(x, x, 1), seed));
}

Exprs moved(Exprs arguments, std::size_t k, const Expr& step, double length) {
  arguments[k] = from_variable(formula_of(arguments[k])->given,
                               variable_of(arguments[k]) + length * variable_of(step));
  return arguments;
}

Exprs marked(Exprs arguments) {
  for (Expr& x : arguments) x = argument(x, nullptr, true);
  return arguments;
}

/// The derivative of a random projection of the result, along `steps` in reverse mode, as a vector
/// of terms for each argument.
Exprs slopes(const Function& function, const Exprs& arguments, const Exprs& steps,
             std::uint64_t seed) {
  const Exprs x = marked(arguments);
  const Exprs all = derive_gradient("check_gradients", {sum(jittered(function(x), seed))}, x);
  Exprs terms;
  for (std::size_t k = 0; k < x.size(); ++k)
    terms.push_back(variable_of(all[k + 1]) * variable_of(steps[k]));
  return terms;
}

Expr total(const Exprs& terms) {
  Expr result = 0;
  for (const Expr& x : terms) result += sum(x);
  return result;
}

/// The size to expect of the terms' total, whose signs are random.
Expr spread(const Exprs& terms) {
  Expr result = 0;
  for (const Expr& x : terms) result += sum(square(x));
  return sqrt(result);
}

struct Comparison {
  double derivative = 0;
  double difference = 0;
  double error = -1;

  /// `size` is that of the terms that were summed, and `noise` the difference's rounding error.
  void keep_worse(double its_derivative, double its_difference, double size, double noise) {
    const double excess = std::abs(its_derivative - its_difference) - noise;
    const double relative = excess <= 0 ? 0 : excess / std::max(size, std::abs(its_difference));
    if (std::isnan(relative) || relative > error)
      *this = {its_derivative, its_difference, relative};
  }
};

}  // namespace

GradientCheck compare_with_differences(const Workspace& workspace, const Function& function,
                                       const Exprs& arguments, double tolerance) {
  const char* op = "check_gradients";
  if (!(tolerance >= 0)) fail(op, "the tolerance is ", tolerance, " but must not be negative");
  Exprs typed = arguments;
  typed.push_back(function(arguments));
  const bool is_float = common_type(op, typed) == ScalarType::float32;
  if (tolerance == 0) tolerance = is_float ? 1e-2 : 1e-6;
  const double epsilon = is_float ? 0x1p-23 : 0x1p-52;
  const double h = std::cbrt(epsilon) / 2;
  constexpr std::array modes{"reverse", "forward", "second order"};
  constexpr std::uint64_t trials = 3;

  GradientCheck check;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    std::array<Comparison, modes.size()> worst;
    for (std::uint64_t trial = 0; trial < trials; ++trial) {
      Exprs steps;
      Exprs only_one;
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        steps.push_back(direction(arguments[i], trials * (i + 1) + trial));
        only_one.push_back(i == k ? steps[i] : with_values(arguments[i], 0 * values(steps[i])));
      }
      const Exprs above = moved(arguments, k, steps[k], h);
      const Exprs below = moved(arguments, k, steps[k], -h);
      const Exprs x = marked(arguments);
      const Expr y = jittered(function(x), trial);
      const Exprs forward = derive(op, Derivative::forward, {y}, x, only_one);
      const Exprs products = derive(op, Derivative::second, {sum(y)}, x, only_one);
      Exprs curvatures;
      for (std::size_t i = 0; i < x.size(); ++i)
        curvatures.push_back(variable_of(products[i + 1]) * variable_of(steps[i]));
      const Exprs here = slopes(function, arguments, steps, trial);

      const Exprs wanted{sum(jittered(function(above) - function(below), trial)) / (2 * h),
                         norm(forward[0]),
                         sum(here[k]),
                         sum(forward[1]),
                         norm(here[k]),
                         (total(slopes(function, above, steps, trial)) -
                          total(slopes(function, below, steps, trial))) /
                             (2 * h),
                         spread(here),
                         total(curvatures),
                         spread(curvatures)};
      Items items(workspace.run(op, wanted, std::vector(wanted.size(), wanted_as<double>())), {});
      const auto next = [&] { return items.take<double>(); };
      const double slope = next();
      const double noise = 4 * epsilon * next() / h;
      const double by_reverse = next();
      const double by_forward = next();
      const double size = next();
      worst[0].keep_worse(by_reverse, slope, size, noise);
      worst[1].keep_worse(by_forward, slope, size, noise);
      const double curvature = next();
      const double slope_noise = 8 * epsilon * next() / h;
      const double by_second = next();
      worst[2].keep_worse(by_second, curvature, next(), slope_noise);
    }
    for (std::size_t mode = 0; mode < modes.size(); ++mode) {
      const Comparison& c = worst[mode];
      const bool passed = c.error <= tolerance;
      check.passed = check.passed && passed;
      check.report += join("argument ", k, ", ", modes[mode], ": derivative ", std::setprecision(9),
                           c.derivative, ", central difference ", c.difference, ", error ",
                           std::setprecision(2), c.error, passed ? "" : " FAILED", "\n");
    }
  }
  return check;
}

}  // namespace spadix::detail
