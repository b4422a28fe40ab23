#include <algorithm>
#include <cmath>
#include <spadix/ops/solvers/automatic.hpp>
#include <spadix/ops/solvers/direct.hpp>

namespace spadix::detail {
namespace {

/// Up to here any factorization is cheap, and its answer the most accurate.
constexpr Offset few_rows = 2'000;
/// Multigrid already wins on diffusion in 2-D, and an ordering costs as much as it does. Up to here
/// that is a few milliseconds, and finds the networks and thin domains that factor for less.
constexpr Offset modest_rows = 4'000;
/// From here on, ordering a pattern costs more than to try multigrid on it.
constexpr Offset many_rows = 200'000;
/// Right-hand sides over which a factorization may pay even where multigrid works well.
constexpr double many_columns = 8;

/// What multigrid takes on a matrix like a Laplacian, on another, and for its set-up.
constexpr double easy_iterations = 13;
constexpr double hard_iterations = 100;
constexpr double set_up_iterations = 10;

// Measured on two cores. Only their ratios matter.
constexpr double iteration_seconds_per_entry = 3e-9;
constexpr double iteration_seconds_per_row = 2e-8;
constexpr double factor_seconds_per_flop = 2e-11;
constexpr double factor_seconds_per_byte = 6e-10;
constexpr double factor_seconds_per_row = 6.5e-7;
constexpr double substitution_seconds_per_byte = 8e-11;
constexpr double substitution_seconds_per_row = 1.5e-7;
/// A GPU iterates about this much faster, and factors on its host.
constexpr double device_speed = 10;

/// A complex matrix that falls just short is most likely a wave equation's, on which multigrid
/// fails.
bool is_dominant(const MatrixProfile& profile) {
  const bool may_be_waves = profile.complex_asymmetry && profile.asymmetry > 1e-6;
  return profile.mean_ratio <= (may_be_waves ? 1 + 1e-6 : 1.05);
}

std::vector<SolveOptions> methods_for(const Operand& a, const MatrixProfile& profile,
                                      bool is_symmetric) {
  using P = Preconditioner;
  const Offset n = a.rows();
  if (profile.positive + profile.negative < n) {
    const Krylov method = is_symmetric ? Krylov::minres : Krylov::gmres;
    return {{method, P::ilu}, {method, P::none}};
  }

  const bool may_be_definite = is_symmetric && profile.positive == n;
  const Krylov short_method = may_be_definite ? Krylov::cg : Krylov::bicgstab;
  std::vector<SolveOptions> methods;
  // A graph with hubs has short paths, and its coarse matrices fill in.
  const bool has_hubs = profile.longest_row > 50 * (a.support.nnz() / n);
  const bool is_local = profile.largest_ratio <= 0.9 || (has_hubs && is_dominant(profile));
  if (is_local) methods.push_back({short_method, P::jacobi});
  if (may_be_definite || is_dominant(profile)) {
    methods.push_back({short_method, P::amg});
    methods.back().block_size = profile.block_size;
  }
  if (may_be_definite) methods.push_back({Krylov::cg, P::ilu});
  if (!is_symmetric) methods.push_back({Krylov::bicgstab, P::ilu});
  methods.push_back(is_symmetric ? SolveOptions{Krylov::minres, P::jacobi} : SolveOptions{});
  return methods;
}

double cost_of_iteration(const SolveOptions& options) {
  const double preconditioner = options.preconditioner == Preconditioner::amg   ? 0.75
                                : options.preconditioner == Preconditioner::ilu ? 0.5
                                                                                : 0;
  return (preconditioner + (options.method == Krylov::gmres ? 1 : 0.25)) *
         (options.method == Krylov::bicgstab ? 2 : 1);
}

}  // namespace

Factored to_factor(const Operand& real, const MatrixProfile& profile,
                   const std::optional<Operand>& complex) {
  constexpr double rounding = 4 * epsilon_of(ScalarType::float64);
  const bool is_symmetric = profile.asymmetry <= rounding;
  // MUMPS has no Hermitian factors, and Cholesky of the real form costs no more than a complex LU.
  if (!complex || !has_complex_factors() || is_symmetric) return {real, is_symmetric};
  return {*complex, profile.complex_asymmetry <= rounding};
}

Strategy::Strategy(Operand a, const MatrixProfile& profile, ScalarType precision, Offset columns,
                   const std::optional<Operand>& complex)
    : a_(std::move(a)),
      factored_(to_factor(a_, profile, complex)),
      profile_(profile),
      columns_(static_cast<double>(std::max<Offset>(columns, 2))),  // a gradient changes nothing
      is_symmetric_(counts_as_symmetric(profile, precision)),
      iterative_(methods_for(a_, profile, is_symmetric_)) {
  if (has_direct_solver()) {
    direct_ = {Attempt::Kind::direct, Attempt::Kind::shifted};
    return;
  }
  const auto drop = [&](const SolveOptions& method) {
    const auto is_it = [&](const SolveOptions& other) {
      return other.method == method.method && other.preconditioner == method.preconditioner;
    };
    iterative_.erase(std::remove_if(iterative_.begin(), iterative_.end(), is_it), iterative_.end());
  };
  // The last resort: on a small system it never restarts, and so must end.
  SolveOptions plain{Krylov::gmres, Preconditioner::none};
  if (a_.rows() <= few_rows) {
    plain.restart = static_cast<int>(few_rows);
    // It comes nearest to a factorization, and on a tiny system is as exact.
    const SolveOptions first{Krylov::gmres, Preconditioner::ilu};
    drop(first);
    iterative_.insert(iterative_.begin(), first);
  }
  drop(plain);
  iterative_.push_back(plain);
}

double Strategy::direct_iterations(const Context& ctx) {
  if (direct_iterations_) return *direct_iterations_;
  const DirectCost cost = direct_cost(ctx, factored_.a, factored_.is_symmetric);
  const auto rows = static_cast<double>(factored_.a.rows());
  const double factoring = factor_seconds_per_flop * cost.flops +
                           factor_seconds_per_byte * cost.bytes + factor_seconds_per_row * rows;
  const double substitution =
      substitution_seconds_per_byte * cost.bytes + substitution_seconds_per_row * rows;
  const double iteration = (iteration_seconds_per_entry * static_cast<double>(a_.support.nnz()) +
                            iteration_seconds_per_row * static_cast<double>(a_.rows())) /
                           (ctx.on_device() ? device_speed : 1);
  return direct_iterations_.emplace((factoring / columns_ + substitution) / iteration);
}

bool Strategy::prefers_direct(const Context& ctx) {
  const Offset n = a_.rows();
  if (iterative_.empty() || n <= few_rows || profile_.positive + profile_.negative < n) return true;
  if (direct_.front() == Attempt::Kind::shifted) return true;
  if (attempts_ > 0) return direct_iterations(ctx) <= 6 * hard_iterations;
  const double set_up = set_up_iterations / columns_;
  if (is_dominant(profile_)) {
    const bool is_local = iterative_.front().preconditioner == Preconditioner::jacobi;
    // Convection, unlike a few rows of a boundary, makes it hard.
    if (is_local || profile_.mean_asymmetry <= 0.1) {
      const int hardness = is_symmetric_ ? 1 : 3;
      const bool may_pay =
          n <= hardness * modest_rows || (columns_ >= many_columns && n < many_rows && !is_local);
      return may_pay && direct_iterations(ctx) <= hardness * easy_iterations + set_up;
    }
  }
  // As diffusion on an unstructured mesh is.
  const bool is_nearly_dominant = is_symmetric_ && profile_.positive == n &&
                                  profile_.block_size == 1 && profile_.mean_ratio <= 1.5;
  if (is_nearly_dominant && n >= many_rows) return false;
  return direct_iterations(ctx) <= hard_iterations + set_up;
}

std::optional<Attempt> Strategy::next(const Context& ctx) {
  std::optional<Attempt> attempt;
  if (!direct_.empty() && prefers_direct(ctx)) {
    attempt = {direct_.front()};
    direct_.erase(direct_.begin());
  } else if (!iterative_.empty()) {
    attempt = {Attempt::Kind::iterative, iterative_.front()};
    iteration_cost_ = cost_of_iteration(iterative_.front());
    iterative_.erase(iterative_.begin());
  }
  ++attempts_;
  return attempt;
}

std::function<bool(Offset, double)> Strategy::patience(const Context& ctx, double tolerance) {
  if (direct_.empty() && iterative_.empty()) return nullptr;
  constexpr Offset interval = 10;
  // The least residual so far, at each interval. That of the first steps is left out: it often
  // rises far above |b| before it falls.
  return [=, least = std::vector<double>{INFINITY}](Offset iterations, double residual) mutable {
    if (iterations <= 1) least.assign(1, INFINITY);  // the next columns
    if (iterations >= interval / 2) least.back() = std::min(least.back(), residual);
    if (iterations < interval * static_cast<Offset>(least.size())) return false;
    const double now = least.back();
    least.push_back(now);
    const std::size_t intervals = least.size() - 1;
    const double spent = iteration_cost_ * static_cast<double>(iterations);
    if (intervals < 2 || spent < 30 || now <= tolerance) return false;

    // At the rate of the second half so far.
    const std::size_t half = intervals / 2;
    const double rate = std::log(least[half - 1] / now) /
                        static_cast<double>(interval * static_cast<Offset>(intervals - half));
    const double to_go = rate > 0 ? iteration_cost_ * std::log(now / tolerance) / rate : INFINITY;
    if (to_go <= hard_iterations) return false;
    // A plateau can end, so a method first gets a share of what the next would cost.
    const bool has_stalled = !iterative_.empty() && spent >= 200 && to_go > 3000;
    if (has_stalled || direct_.empty()) return has_stalled;
    return to_go > direct_iterations(ctx) && 4 * spent >= direct_iterations(ctx);
  };
}

}  // namespace spadix::detail
