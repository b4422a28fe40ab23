#include <algorithm>
#include <cmath>
#include <iomanip>
#include <spadix/ops/solvers/verdict.hpp>

namespace spadix::detail {
namespace {

constexpr double most_error = 0.1;
/// The cheap test doubts a solution well before that.
constexpr double doubtful_error = most_error / 10;
/// A vector that the matrix shrinks to this many epsilons is as good as in its null space.
constexpr double null_epsilons = 32;

constexpr const char* no_solution =
    "the matrix is singular, or too nearly so for this precision, and the system has no solution";

/// The condition number that the cheap test allows for without evidence.
double assumed_condition(ScalarType type) { return type == ScalarType::float32 ? 1e2 : 1e6; }

/// An x for which |A| |x| is this many times b may be nothing but amplified rounding.
double suspicious_growth(ScalarType type) { return type == ScalarType::float32 ? 1e5 : 1e9; }

}  // namespace

Verdict::Verdict(const LinearSystem& system, const Array& b, const Array& x, const Array& r,
                 double condition)
    : system_(system), x_(x), r_(r), x_size_(system.space.largest(x)), b_size_(size_of_rows(b)) {
  const double threshold = suspicious_growth(x.type) * b_size_;
  b_is_lost_ = x_size_ > threshold && size_of_rows(system.magnitudes_times(x)) > threshold;
  // The error is at most the condition number times the backward error, residual / x.
  const double amplification =
      std::max({assumed_condition(x.type), 10 * condition, x_size_ / b_size_});
  const double backward = std::max(size_of_rows(r) / x_size_, epsilon_of(x.type) / 4);
  is_in_doubt_ = b_is_lost_ || !(amplification * backward <= doubtful_error);
  if (!is_in_doubt_) return;
  r_ = system.space.vector();
  system.a.exact_residual(b, x, r_);
  is_in_doubt_ = system.space.largest(r_) != 0;
}

double Verdict::size_of_rows(const Array& v) const {
  return system_.space.largest(system_.space.quotient(v, system_.row_sizes));
}

std::optional<std::string> Verdict::settle(const Array& d) const {
  const VectorSpace& space = system_.space;
  const double d_size = space.largest(d);
  const double error = d_size / x_size_;
  const double before = size_of_rows(r_);
  const Array rest = space.vector();
  system_.a.exact_residual(r_, d, rest);
  const bool is_sound = size_of_rows(rest) <= before / 2;

  if (is_sound && error <= most_error) {
    axpby(space.ctx, 1, d, 1, x_);
    return std::nullopt;
  }
  if (b_is_lost_) return no_solution;
  // A consistent singular system has many solutions, so a step along its null space is no error.
  const bool is_null = before <= null_epsilons * epsilon_of(d.type) * std::min(d_size, x_size_);
  if (is_null) return std::nullopt;
  // Even a rough correction tells the error, unless it leaves more of a residual than there was.
  if (error > most_error && (size_of_rows(rest) <= before || before > doubtful_error * b_size_)) {
    return join("the solution is inaccurate: its estimated relative error is ",
                std::setprecision(2), error, ", above ", most_error,
                ". Lower the tolerance, scale the rows, or solve in a higher precision");
  }
  if (before <= most_error * b_size_) return std::nullopt;
  return join(
      "the solution is inaccurate: with each row scaled to one size, its relative residual is ",
      std::setprecision(2), before / b_size_, ", and solving again does not lower it");
}

std::string Verdict::remark(bool is_singular) const {
  return is_singular || b_is_lost_ ? join("; it seems that ", no_solution) : "";
}

}  // namespace spadix::detail
