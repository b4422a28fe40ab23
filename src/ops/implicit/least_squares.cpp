#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <spadix/ops/implicit/least_squares.hpp>
#include <spadix/ops/implicit/short_qr.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {
namespace {

constexpr double double_rounding = epsilon_of(ScalarType::float64);
constexpr double float_rounding = epsilon_of(ScalarType::float32);

/// Estimated errors, which mostly exceed the true ones by some digits. Under the first, an answer
/// is taken as it is; under the second, it is taken unless a factorization is cheap.
double good_error(bool is_float) { return is_float ? float_rounding / 2 : 1e-10; }
double tolerable_error(bool is_float) { return is_float ? 1e-3 : 1e-4; }

/// A factorization of under this many flops comes first. One of the next is always cheap, and one
/// of the last is the most that is tried.
constexpr double trifling_flops = 2e6;
constexpr double cheap_factor_flops = 2e8;
constexpr double most_factor_flops = 1e12;
/// Iterations before a factorization is considered, and before a sparse one is planned.
constexpr Offset dense_patience = 100;
constexpr Offset sparse_patience = 500;

/// Evening the columns costs a second iteration, to find the null space. It pays from this spread.
constexpr double least_uneven_spread = 16;
constexpr std::size_t most_null_vectors = 16;
constexpr double harmless_excess = 16;

double euclidean_length(const std::vector<double>& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

Array first_rows(const Array& x, Offset count) {
  return x.transposed().columns(0, count).transposed();
}

/// The largest |b - a x| / |b|.
double relative_residual(const Context& ctx, const Operand& a, const Array& b, const Array& x) {
  const Array r = in_double(ctx, b);
  const Array squares = new_panel(ctx, 2, b.cols);
  const ColumnProducts<double> kernel{{}, r.as<double>(), r.as<double>()};
  sweep_panel(ctx, "spadix::lstsq::lengths", r, kernel, squares, 0);
  spmm(ctx, -1, a, x, 1, r);
  sweep_panel(ctx, "spadix::lstsq::lengths", r, kernel, squares, 1);
  const std::vector<double> found = elements_on_host(ctx, squares);
  double most = 0;
  for (Offset j = 0; j < b.cols; ++j)
    raise_peak(most, found[j] == 0 ? 0 : found[b.cols + j] / found[j]);
  return std::sqrt(most);
}

}  // namespace

LeastSquares::LeastSquares(const Context& ctx, const char* op, const Operand& a,
                           LstsqOptions options, bool copies)
    : tall_(ctx, op, a, copies),
      options_(std::move(options)),
      is_float_(a.values.type == ScalarType::float32),
      cutoff_(std::max(double_rounding * static_cast<double>(std::max<Offset>(tall_.rows(), 32)),
                       is_float_ ? 8 * float_rounding : 0)),
      is_damped_(std::ldexp(options_.damping, tall_.exponent) > 16 * cutoff_ * tall_.plain.size),
      is_uneven_(tall_.spread > least_uneven_spread),
      has_all_null_vectors_(is_damped_),
      dense_flops_(ShortQr::flops(tall_.rows(), tall_.cols())) {}

void LeastSquares::solve(const Context& ctx, const char* op, bool transposed, const Array& b,
                         const Array& x, bool shows_residual) {
  if (b.size() > 0) require_finite_sides(op, VectorSpace(ctx, b.type, b.rows), b);
  if (tall_.plain.size == 0) {
    if (options_.report && shows_residual && b.size() > 0 && largest_magnitude(ctx, b) > 0)
      options_.report->residual = 1;
    return fill(ctx, x, 0);
  }
  const Operand& tall = tall_.plain.matrix;
  const bool is_wide = transposed != tall.support.transposed;
  for (Offset first = 0; first < b.cols; first += most_panel_columns) {
    const Offset width = std::min<Offset>(most_panel_columns, b.cols - first);
    const Array sides = in_double(ctx, b.columns(first, width));
    const std::vector<int> exponents = normalize_columns(ctx, sides);
    const Array result = solve_panel(ctx, op, is_wide, sides);
    if (SolveReport* report = options_.report.get()) {
      report->method = factors_ ? factors_->method : "lsqr";
      if (shows_residual) {
        raise_peak(report->residual,
                   relative_residual(ctx, is_wide ? tall.transposed() : tall, sides, result));
      }
    }
    restore_columns(ctx, exponents, tall_.exponent, result);
    copy(ctx, result, x.columns(first, width));
  }
  if (!std::isfinite(largest_magnitude(ctx, x)))
    fail_solve(op, "the solution overflows ", name_of(x.type));
}

Array LeastSquares::solve_panel(const Context& ctx, const char* op, bool is_wide, const Array& b) {
  Array x = new_panel(ctx, is_wide ? tall_.rows() : tall_.cols(), b.cols);
  // Around a fit with a scaled matrix, which may find any of the minimizers.
  const auto unscaled = [&](const Array& scales, const NullSpace& null_space, const Fit& fit) {
    fill(ctx, x, 0);
    if (!is_wide) {
      const Outcome outcome = fit(b, x);
      scale_rows(ctx, scales, x);
      null_space.remove_from(ctx, x);
      return outcome;
    }
    const Array sides = in_double(ctx, b);
    null_space.remove_from(ctx, sides);
    scale_rows(ctx, scales, sides);
    const std::vector<int> exponents = normalize_columns(ctx, sides);
    const Outcome outcome = fit(sides, x);
    restore_columns(ctx, exponents, 0, x);
    return outcome;
  };
  const auto by_iteration = [&](const ScaledMatrix& tall, const NullSpace& null_space) {
    const Outcome first =
        unscaled(tall.scales, null_space, [&](const Array& sides, const Array& result) {
          return iterate(ctx, tall, is_wide, sides, result, false);
        });
    return refit_damped(ctx, op, first, is_wide, b, x);
  };

  settle(ctx, op, [&] {
    if (!is_uneven_) return by_iteration(tall_.plain, {});
    if (const Outcome probed = probe(ctx, most_null_vectors + 1); probed.error > 0) return probed;
    if (has_all_null_vectors_) {
      const ScaledMatrix& even = tall_.even(ctx);
      if (!null_space_) {
        null_space_.emplace(ctx, null_vectors_, even.scales,
                            std::max(cutoff_, good_error(is_float_)));
      }
      return by_iteration(even, *null_space_);
    }
    return is_clear_of_rounding(tall_) ? by_iteration(tall_.plain, {}) : Outcome{INFINITY, 1};
  });
  if (!factors_) return x;

  const Outcome refined = unscaled(tall_.even(ctx).scales, factors_->null_space,
                                   [&](const Array& sides, const Array& result) {
                                     return Outcome{factors_->refine(ctx, is_wide, sides, result)};
                                   });
  const double error = refit_damped(ctx, op, refined, is_wide, b, x).error;
  if (!(error <= std::max(options_.tolerance, tolerable_error(is_float_) / 10))) {
    fail_solve(op, "the matrix is too nearly rank-deficient: refinement (", factors_->method,
               ") leaves a relative error of ", std::setprecision(2), error,
               options_.damping > 0 ? "; raise the" : "; add",
               " damping, or drop columns that nearly depend on the others");
  }
  return x;
}

double LeastSquares::damping_excess(const Context& ctx, bool is_wide, const Array& b,
                                    const Array& x) const {
  if (!is_wide || options_.damping == 0) return 1;
  const std::vector<double> sides = panel_peaks(ctx, b);
  const std::vector<double> all = panel_peaks(ctx, x);
  const std::vector<double> wanted = panel_peaks(ctx, first_rows(x, tall_.rows() - tall_.cols()));
  double most = 1;
  for (std::size_t j = 0; j < all.size(); ++j) {
    if (all[j] > 0)
      most = std::max(most, all[j] / std::max(wanted[j], sides[j] / tall_.plain.size));
  }
  return most;
}

LeastSquares::Outcome LeastSquares::refit_damped(const Context& ctx, const char* op, Outcome first,
                                                 bool is_wide, const Array& b, const Array& x) {
  if (!std::isfinite(first.error)) return first;
  const double excess = damping_excess(ctx, is_wide, b, x);
  if (excess <= harmless_excess) return first;
  // The excess magnifies rounding twice, and that of extended precision is double's squared.
  const double rounding = factors_ ? 64 * double_rounding * double_rounding : double_rounding;
  const double doubt = std::max(excess * (factors_ ? 0 : first.error), excess * rounding * excess);
  if (doubt <= std::max(options_.tolerance, good_error(is_float_))) return first;
  const Offset wanted = tall_.rows() - tall_.cols();
  if (!damped_below_) {
    const Operand bare = tall_.with_zeros_from(ctx, wanted);
    if (!is_clear_of_rounding(TallMatrix(ctx, op, bare, false)))
      return {std::max(first.error, doubt), first.residual};
    const double damping = std::ldexp(options_.damping, tall_.exponent);
    damped_below_ = {above_diagonal(ctx, bare.transposed(), damping), {}, tall_.plain.size};
  }
  const Array sides = zero_panel(ctx, damped_below_->matrix.rows(), b.cols);
  copy(ctx, b, first_rows(sides, b.rows));
  const Array again = zero_panel(ctx, x.rows, x.cols);
  Outcome second = iterate(ctx, *damped_below_, false, sides, again, false);
  if (second.error < doubt) copy(ctx, first_rows(again, wanted), first_rows(x, wanted));
  second.error = std::max(first.error, std::min(second.error, doubt));
  return second;
}

void LeastSquares::require_full_rank(const Context& ctx, const char* op) {
  if (is_damped_ || tall_.cols() == 0) return;
  if (!tall_.has_zero_column) {
    settle(ctx, op, [&] { return probe(ctx, 1); });
    if (factors_ ? !factors_->has_dependent_columns : null_vectors_.vectors.empty()) return;
  }
  fail_solve(op, "the gradient for A needs full rank or damping, but A is rank-deficient",
             options_.damping > 0 ? " and the damping is lost in its rounding" : "",
             "; set LstsqOptions::damping", options_.damping > 0 ? " higher" : "",
             ", drop dependent rows or columns, or differentiate for b alone");
}

void LeastSquares::settle(const Context& ctx, const char* op,
                          const std::function<Outcome()>& attempt) {
  if (!factors_ && dense_flops_ <= trifling_flops) factor(ctx);
  while (!factors_) {
    iterations_ = 0;
    const Outcome outcome = attempt();
    if (outcome.error <= std::max(options_.tolerance, good_error(is_float_))) return;
    const bool is_tolerable = outcome.error <= tolerable_error(is_float_);
    const bool is_last_resort = !is_tolerable && !outcome.has_given_up;
    const double budget = is_last_resort ? most_factor_flops : spent_flops();
    while (!factors_ && factor_flops(ctx, is_last_resort) <= budget) factor(ctx);
    if (is_tolerable || factors_) return;
    if (outcome.has_given_up) continue;
    const bool is_cut_short = iterations_ >= options_.max_iterations;
    fail_solve(op, is_cut_short ? "no convergence" : "the matrix is too ill-conditioned",
               " (lsqr, ", iterations_, " iterations, relative residual ", std::setprecision(2),
               outcome.residual, "), and no factorization can take over; ",
               is_cut_short ? "raise max_iterations or the tolerance, or " : "", "add damping");
  }
}

LeastSquares::Outcome LeastSquares::iterate(const Context& ctx, const ScaledMatrix& tall,
                                            bool is_wide, const Array& b, const Array& x,
                                            bool is_probe) {
  Outcome outcome{INFINITY};
  Offset count = 0;
  const auto stops = [&] {
    outcome.has_given_up =
        !factors_ && iterations_ >= dense_patience && factor_flops(ctx, false) <= spent_flops();
    if (outcome.has_given_up || count >= options_.max_iterations) return true;
    ++iterations_;
    ++count;
    return false;
  };
  // A singular value that the iteration has not met leaves a backward error of about itself over
  // this root. So a small |A^T r| is not enough: it must be so small that none above the cutoff
  // hides.
  const double root = std::sqrt(static_cast<double>(std::max<Offset>(tall_.rows(), 64)));
  const double tolerance = is_probe ? 0 : options_.tolerance;
  LsqrGoal goal{double_rounding * root, std::max(cutoff_ / root, tolerance),
                is_float_ && !is_probe ? std::max(tolerance, good_error(true)) : tolerance, cutoff_,
                is_damped_};
  const Operand a = is_wide ? tall.matrix.transposed() : tall.matrix;
  const Array start = is_probe ? in_double(ctx, x) : Array();

  Lsqr lsqr(ctx, a, tall.size, b, x);
  const auto run = [&] {
    const Lsqr::End end = lsqr.run(goal, stops);
    if (end != Lsqr::End::converged || is_probe) return end;
    LsqrGoal again = goal;
    again.backward = INFINITY;
    again.error = std::max(tolerance, good_error(is_float_));
    again.steps = false;
    return lsqr.run(again, stops);
  };
  Lsqr::End end = run();
  if (end == Lsqr::End::below_cutoff) {
    // It has begun to fit the rounding of dependent columns, and must stop before that.
    goal.noise = std::max(16 * goal.noise, cutoff_ / 8);
    is_probe ? copy(ctx, start, x) : fill(ctx, x, 0);
    lsqr = Lsqr(ctx, a, tall.size, b, x);
    end = run();
  }
  if (options_.report) options_.report->iterations = std::max(options_.report->iterations, count);
  outcome.residual = lsqr.residual();
  if (end == Lsqr::End::converged) outcome.error = is_probe ? 0 : lsqr.error();
  return outcome;
}

// Minimizing |T e| from a random e leaves its part in the null space, whose length is near 1 unless
// there is none. What else it leaves is error, which shrinks when that is done again.
LeastSquares::Outcome LeastSquares::probe(const Context& ctx, std::size_t enough) {
  constexpr double vanished = 1e-7;
  constexpr int most_rounds = 12;
  while (!has_all_null_vectors_ && null_vectors_.vectors.size() < enough) {
    const ScaledMatrix& tall = is_uneven_ ? tall_.even(ctx) : tall_.plain;
    const Array zeros = zero_panel(ctx, tall_.rows(), 1);
    std::vector<double> e = probe_vector(ctx, tall.scales, null_vectors_.vectors.size());
    for (int round = 0;; ++round) {
      if (round == most_rounds) return {INFINITY, 1};
      const Array x = panel_of(ctx, e);
      const Outcome outcome = iterate(ctx, tall, false, zeros, x, true);
      if (outcome.error > 0) return outcome;
      std::vector<double> rest = elements_on_host(ctx, x);
      null_vectors_.eliminate_from(rest);
      for (std::size_t j = 0; j < e.size(); ++j) e[j] -= rest[j];
      const double length = euclidean_length(rest);
      has_all_null_vectors_ = length <= vanished;
      const bool has_stayed = round > 0 && euclidean_length(e) <= 0.01 * length;
      e = std::move(rest);
      if (has_all_null_vectors_ || has_stayed) break;
    }
    if (!has_all_null_vectors_) null_vectors_.add(std::move(e));
  }
  return {};
}

double LeastSquares::spent_flops() const {
  // A factorization does several flops in the time that an iteration needs for one.
  const Offset each = 4 * tall_.plain.matrix.support.nnz() + 4 * tall_.rows() + 10 * tall_.cols();
  return cheap_factor_flops + 4 * static_cast<double>(iterations_) * static_cast<double>(each);
}

double LeastSquares::factor_flops(const Context& ctx, bool is_last_resort) {
  const bool is_due = is_last_resort || iterations_ >= sparse_patience;
  if (!sparse_flops_ && is_due && dense_flops_ > spent_flops())
    sparse_flops_ = FitFactors::sparse_flops(ctx, tall_.plain.matrix.support);
  return std::min(dense_flops_, sparse_flops_.value_or(INFINITY));
}

void LeastSquares::factor(const Context& ctx) {
  if (options_.report) ++options_.report->setups;
  if (sparse_flops_.value_or(INFINITY) < dense_flops_) {
    sparse_flops_ = INFINITY;
    factors_ = FitFactors::sparse(ctx, tall_.even(ctx), cutoff_);
  } else {
    factors_ = FitFactors::dense(ctx, tall_.even(ctx), cutoff_, is_uneven_);
  }
}

}  // namespace spadix::detail
