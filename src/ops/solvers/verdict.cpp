#include <algorithm>
#include <cmath>
#include <iomanip>
#include <spadix/ops/solvers/panel_kernels.hpp>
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

/// A residual of this share of b is well above what a solve aims for.
double large_residual(ScalarType type) { return type == ScalarType::float32 ? 5e-5 : 1e-9; }

template <class Scalar>
struct VerdictPeaks : PanelKernel<Scalar, 0, 5, Reduction::peak> {
  const Scalar* sizes;
  const Scalar* b;
  const Scalar* x;
  const Scalar* r;
  const Scalar* terms;

  KOKKOS_FORCEINLINE_FUNCTION static Scalar over(Scalar u, Scalar v) {
    const Scalar quotient = u / v;
    return u == 0 ? 0 : quotient;
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals peaks) const {
    raise_peak(peaks[0], x[k]);
    raise_peak(peaks[1], over(b[k], sizes[k]));
    raise_peak(peaks[2], over(r[k], sizes[k]));
    raise_peak(peaks[3], over(terms[k], sizes[k]));
    raise_peak(peaks[4], over(r[k], terms[k]));
  }
};

SolutionSizes solution_sizes(const LinearSystem& system, const Array& b, const Array& x,
                             const Array& r) {
  const Context& ctx = system.space.ctx;
  const Array terms = system.magnitudes_times(x);
  const Array packed_b = contiguous(ctx, b);
  const Array packed_x = contiguous(ctx, x);
  const Array packed_r = contiguous(ctx, r);
  const Array peaks = scratch_array(ctx, "spadix::solve::numbers", ScalarType::float64, 5, 1);
  with_scalar(x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sweep_panel(ctx, "spadix::solve::verdict", terms,
                VerdictPeaks<Scalar>{{},
                                     system.row_sizes.as<Scalar>(),
                                     packed_b.as<Scalar>(),
                                     packed_x.as<Scalar>(),
                                     packed_r.as<Scalar>(),
                                     terms.as<Scalar>()},
                peaks);
  });
  const auto all = system.space.largest_of_shares(ctx.read(peaks.as<const double>(), 5));
  return {all[0], all[1], all[2], all[3], all[4]};
}

bool loses_b(const SolutionSizes& sizes, ScalarType type) {
  return sizes.terms > suspicious_growth(type) * sizes.b;
}

/// Behind a weak link, a whole region can still be near its start of 0.
bool leaves_rows_unsolved(const SolutionSizes& sizes, ScalarType type) {
  return sizes.r_over_terms > std::sqrt(large_residual(type));
}

double backward_error(const SolutionSizes& sizes, ScalarType type) {
  return std::max(sizes.r / sizes.x, epsilon_of(type) / 4);
}

}  // namespace

bool gives_doubt(const SolutionSizes& sizes, ScalarType type, double condition) {
  // The error is at most the condition number times the backward error.
  const double amplification =
      std::max({assumed_condition(type), 10 * condition, sizes.x / sizes.b});
  const double backward = backward_error(sizes, type);
  const bool is_all_rounding = backward <= null_epsilons * epsilon_of(type);
  return loses_b(sizes, type) || !(amplification * backward <= doubtful_error) ||
         (is_all_rounding && sizes.r > large_residual(type) * sizes.b) ||
         leaves_rows_unsolved(sizes, type);
}

Verdict::Verdict(const LinearSystem& system, const Array& b, const Array& x, const Array& r,
                 double condition)
    : system_(system), x_(x), r_(r) {
  const VectorSpace& space = system.space;
  const SolutionSizes sizes = solution_sizes(system, b, x, r);
  x_size_ = sizes.x;
  b_size_ = sizes.b;
  b_is_lost_ = loses_b(sizes, x.type);
  has_unsolved_rows_ = leaves_rows_unsolved(sizes, x.type);
  is_in_doubt_ = gives_doubt(sizes, x.type, condition);
  const double backward = backward_error(sizes, x.type);
  // A dominant diagonal gives a true bound on the error (Varah, 1975).
  if (is_in_doubt_ && !b_is_lost_)
    is_in_doubt_ =
        !(backward + null_epsilons * epsilon_of(x.type) <= doubtful_error * system.dominance());
  if (!is_in_doubt_) return;
  r_ = space.vector();
  system.a.exact_residual(b, x, r_);
  is_in_doubt_ = space.largest(r_) != 0;
}

double Verdict::size_of_rows(const Array& v) const {
  return system_.space.largest(system_.space.quotient(v, system_.row_sizes));
}

bool Verdict::lies_along(const Array& d) const {
  const VectorSpace& space = system_.space;
  const Array rest = space.vector();
  axpby(space.ctx, 1 / space.largest(d), d, 0, rest);
  axpby(space.ctx, 1, x_, -space.dot(x_, rest) / space.dot(rest, rest), rest);
  return space.largest(rest) < x_size_ / 20;
}

double Verdict::size_after(const Array& d) const {
  const Array rest = system_.space.vector();
  system_.a.exact_residual(r_, d, rest);
  return size_of_rows(rest);
}

bool Verdict::take_if_sound(const Array& d, double error, double before, double after) const {
  const bool is_sound = after <= before / 2 && error <= most_error;
  if (is_sound) axpby(system_.space.ctx, 1, d, 1, x_);
  return is_sound;
}

bool Verdict::takes(const Array& d) const {
  const double error = system_.space.largest(d) / x_size_;
  const double before = size_of_rows(r_);
  return take_if_sound(d, error, before, size_after(d));
}

std::optional<std::string> Verdict::settle(const Array& d) const {
  const double d_size = system_.space.largest(d);
  const double error = d_size / x_size_;
  const double before = size_of_rows(r_);
  const double after = size_after(d);
  if (take_if_sound(d, error, before, after)) return std::nullopt;
  if (b_is_lost_) return no_solution;
  // A consistent singular system has many solutions, so a step along its null space is no error.
  const bool is_null = before <= null_epsilons * epsilon_of(d.type) * std::min(d_size, x_size_);
  // Unless the step does solve for the residual, and the matrix has a link weak enough to be why.
  const auto crosses_weak_link = [&] {
    return after <= before / 2 && before > epsilon_of(d.type) * d_size &&
           before * system_.weakest_link() > doubtful_error * d_size;
  };
  if (is_null && !has_unsolved_rows_ && !crosses_weak_link()) {
    const bool is_amplified = before > large_residual(d.type) * b_size_ && lies_along(d);
    return is_amplified ? std::optional(no_solution) : std::nullopt;
  }
  // Even a rough correction tells the error, unless it worsens a residual that was small.
  const bool tells = after <= before || before > doubtful_error * b_size_ || has_unsolved_rows_;
  if (error > most_error && tells) {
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
