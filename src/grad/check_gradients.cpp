#include <cmath>
#include <iomanip>
#include <spadix/grad/check_gradients.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/given.hpp>

namespace spadix::detail {
namespace {

using Function = std::function<Expr(const Exprs&)>;

/// Each element of `x` times a pseudo-random factor of either sign, which is never near zero. The
/// parts of a complex one have a factor each, and are added.
Expr jittered(const Expr& x, std::uint64_t seed) {
  if (is_complex(x)) return jittered(real_expr(x), seed) + jittered(imag_expr(x), ~seed);
  return 0.5 * dropout(x, 0.5, 2 * seed) - 0.55 * dropout(x, 0.5, 2 * seed + 1) - 0.4 * x;
}

/// The parts of a complex argument that a step moves. A real argument has only the first.
enum class Parts { real, imaginary, both };

/// A step that is relative to each value, so that it stays within a function's domain, but as for a
/// value of 1 where that is below `floor`, or 0.
Expr direction(const Expr& argument, std::uint64_t seed, double floor, Parts parts) {
  const Expr z = variable_of(argument);
  const Expr x = is_complex(z) ? abs(real_expr(z)) + abs(imag_expr(z)) : z;
  const Expr sizes = floor > 0 ? where(abs(x) >= floor, x, 1) : where(x, x, 1);
  Expr step = jittered(sizes, seed);
  if (is_complex(z) && parts != Parts::real)
    step = complex_expr(parts == Parts::both ? jittered(sizes, ~seed) : Expr(0), step);
  return from_variable(formula_of(argument)->given, step);
}

/// The terms of a gradient's slope along a step.
Expr along_step(const Expr& gradient, const Expr& step) {
  const Expr g = variable_of(gradient);
  const Expr s = variable_of(step);
  const Expr first = real_expr(g) * real_expr(s);
  return is_complex(s) ? first + imag_expr(g) * imag_expr(s) : first;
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
  for (std::size_t k = 0; k < x.size(); ++k) terms.push_back(along_step(all[k + 1], steps[k]));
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
  /// Whether a wrong derivative would have shown above the rounding in every trial.
  bool can_tell = true;

  /// `size` is that of the terms that were summed, and `noise` the difference's rounding error.
  void keep_worse(double its_derivative, double its_difference, double size, double noise) {
    const double excess = std::abs(its_derivative - its_difference) - noise;
    const double relative = excess <= 0 ? 0 : excess / std::max(size, std::abs(its_difference));
    if (std::isnan(relative) || relative > error)
      *this = {its_derivative, its_difference, relative, can_tell};
  }
};

constexpr const char* check_op = "check_gradients";
constexpr std::array mode_names{"reverse", "forward", "second order"};
using Comparisons = std::array<Comparison, mode_names.size()>;

/// How far to step. Each is tried only if those before it could not tell.
struct Stride {
  double stretch;
  double floor;
};
constexpr std::array<Stride, 4> strides{{{1, 0}, {8, 0}, {1, 1}, {8, 1}}};

class Checker {
 public:
  Checker(const Workspace& workspace, const Function& function, const Exprs& arguments,
          const GradientCheckOptions& options)
      : workspace_(workspace),
        function_(function),
        arguments_(arguments),
        reverse_only_(options.reverse_only),
        read_(formulas_of({function(arguments)})) {
    Exprs typed = arguments;
    typed.push_back(expr_of(read_[read_.size() - 1]));
    epsilon_ = epsilon_of(common_type(check_op, typed).value_or(ScalarType::float64));
    tolerance = options.tolerance > 0 ? options.tolerance : epsilon_ > 1e-10 ? 1e-2 : 1e-6;
  }

  std::size_t modes() const { return reverse_only_ ? 1 : mode_names.size(); }

  /// Whether the function reads some value of argument k.
  bool reads(std::size_t k) const {
    const auto variable = formula_of(variable_of(arguments_[k]));
    return read_.contains(variable) && variable->shape.rows > 0 && variable->shape.cols > 0 &&
           variable->shape.members > 0;
  }

  Comparisons compare(std::size_t k, Parts parts) const {
    constexpr std::uint64_t trials = 3;
    Comparisons worst;
    for (const Stride& stride : strides) {
      worst = {};
      for (std::uint64_t trial = 0; trial < trials; ++trial)
        run_trial(k, parts, trial, trials, stride, worst);
      const auto fails = [&](const Comparison& c) { return !(c.error <= tolerance); };
      if (worst[0].can_tell || !reads(k) || std::any_of(worst.begin(), worst.end(), fails)) break;
    }
    return worst;
  }

  double tolerance;

 private:
  void run_trial(std::size_t k, Parts parts, std::uint64_t trial, std::uint64_t trials,
                 Stride stride, Comparisons& worst) const {
    const double h = stride.stretch * std::cbrt(epsilon_) / 2;
    Exprs steps;
    Exprs only_one;
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      steps.push_back(direction(arguments_[i], trials * (i + 1) + trial, i == k ? stride.floor : 0,
                                i == k ? parts : Parts::both));
      only_one.push_back(i == k ? steps[i] : with_values(arguments_[i], 0 * values(steps[i])));
    }
    const Exprs above = moved(arguments_, k, steps[k], h);
    const Exprs below = moved(arguments_, k, steps[k], -h);
    // The gradient's change shows in both parts, whichever has moved.
    Exprs probes = steps;
    if (is_complex(arguments_[k]))
      probes[k] = direction(arguments_[k], trials * (k + 1) + trial, stride.floor, Parts::both);
    const Exprs x = marked(arguments_);
    const Expr y = jittered(function_(x), trial);
    const Exprs here = slopes(function_, arguments_, steps, trial);
    const Expr high = function_(above);
    const Expr low = function_(below);
    // Beside the result, the moved arguments are rounded, which shows where the slope is 0.
    const Expr rounding = norm(y) + norm(jittered(high + low, trial) - 2 * y) / h;
    Exprs wanted{sum(jittered(high - low, trial)) / (2 * h), rounding, sum(here[k]), norm(here[k]),
                 norm((parts == Parts::real ? real_expr : imag_expr)(variable_of(steps[k])))};
    if (!reverse_only_) {
      const Exprs products = derive(check_op, Derivative::second, {sum(y)}, x, only_one);
      Exprs curvatures;
      for (std::size_t i = 0; i < x.size(); ++i)
        curvatures.push_back(along_step(products[i + 1], probes[i]));
      const Expr change = total(slopes(function_, above, probes, trial)) -
                          total(slopes(function_, below, probes, trial));
      const Exprs probed = is_complex(x[k]) ? slopes(function_, arguments_, probes, trial) : here;
      wanted.insert(wanted.end(),
                    {sum(derive(check_op, Derivative::forward, {y}, x, only_one)[1]),
                     change / (2 * h), spread(probed), total(curvatures), spread(curvatures)});
    }
    Items items(workspace_.run(check_op, wanted, std::vector(wanted.size(), wanted_as<double>())),
                {});
    const auto next = [&] { return items.take<double>(); };

    const double slope = next();
    const double noise = 4 * epsilon_ * next() / h;
    const double by_reverse = next();
    const double size = next();
    const double step_size = next();
    worst[0].keep_worse(by_reverse, slope, size, noise);
    double scale = size;
    if (!reverse_only_) {
      worst[1].keep_worse(next(), slope, size, noise);
      const double curvature = next();
      const double slope_noise = 8 * epsilon_ * next() / h;
      const double by_second = next();
      const double curvature_size = next();
      worst[2].keep_worse(by_second, curvature, curvature_size, slope_noise);
      scale = std::max(scale, curvature_size);  // near a stationary point, the slopes around it
    }
    // A derivative of exactly 0 has no size. Once the steps are long, slopes of 1 stand in for it.
    if (size == 0 && stride.floor > 0) scale = std::max(scale, step_size);
    if (!(noise <= std::min(std::sqrt(std::max(tolerance, 1e-6)), 0.1) * scale) || tolerance >= 1) {
      for (Comparison& c : worst) c.can_tell = false;
    }
  }

  const Workspace& workspace_;
  const Function& function_;
  const Exprs& arguments_;
  bool reverse_only_;
  Ordered<Formula> read_;
  double epsilon_;
};

}  // namespace

Workspace workspace_for_check(const Context& ctx, const Options& options) {
  if (ctx.coordinator() != nullptr) ctx.coordinator()->refuse(check_op);
  return {ctx, options};
}

GradientCheck compare_with_differences(const Workspace& workspace, const Function& function,
                                       const Exprs& arguments,
                                       const GradientCheckOptions& options) {
  if (!(options.tolerance >= 0))
    fail(check_op, "the tolerance is ", options.tolerance, " but must not be negative");
  const Checker checker(workspace, function, arguments, options);
  GradientCheck check;
  bool reads_any = false;
  const auto report = [&](std::size_t k, Parts parts, const char* name) {
    const Comparisons worst = checker.compare(k, parts);
    for (std::size_t mode = 0; mode < checker.modes(); ++mode) {
      const Comparison& c = worst[mode];
      const bool agrees = c.error <= checker.tolerance;
      const bool can_tell = c.can_tell || !checker.reads(k);
      check.passed = check.passed && agrees && can_tell;
      check.report +=
          join("argument ", k, name, ", ", mode_names[mode], ": derivative ", std::setprecision(9),
               c.derivative, ", central difference ", c.difference, ", error ",
               std::setprecision(2), c.error,
               !agrees    ? " FAILED"
               : can_tell ? ""
                          : " CANNOT TELL: rounding or the tolerance would hide a wrong derivative",
               "\n");
    }
  };
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    reads_any = reads_any || checker.reads(k);
    report(k, Parts::real, is_complex(arguments[k]) ? ", real direction" : "");
    if (is_complex(arguments[k])) report(k, Parts::imaginary, ", imaginary direction");
  }
  if (!reads_any) {
    check.passed = false;
    check.report += "CANNOT TELL: the function reads no value of any argument\n";
  }
  return check;
}

}  // namespace spadix::detail
