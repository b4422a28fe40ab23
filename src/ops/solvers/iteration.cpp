#include <algorithm>
#include <spadix/ops/solvers/iteration.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// The weighted <r, r>, after r = b - r unless b is null.
template <class Scalar>
struct ResidualSquares : PanelKernel<Scalar, 0, 1> {
  const Scalar* b;
  Scalar* r;
  ResidualWeights<Scalar> weighted;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    if (b != nullptr) r[k] = b[k] - r[k];
    const double own = weighted(k, r[k]);
    totals[0] += own * own;
  }
};

/// The weighted lengths of the columns of r, after r = b - r unless b is null.
std::vector<double> measure_residual(const Iteration& run, const Array& b = {}) {
  const Array squares = run.numbers(1);
  with_scalar(run.r.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sweep_panel(
        run.ctx, "spadix::solve::residual", run.r,
        ResidualSquares<Scalar>{{}, b.as<Scalar>(), run.r.as<Scalar>(), {run.weights.as<Scalar>()}},
        squares);
  });
  run.add_up(squares, 0, 1);
  std::vector<double> lengths = run.read(squares, 1);
  for (double& length : lengths) length = std::sqrt(length);
  return lengths;
}

/// One vector of each right-hand side, side by side.
template <class Vector>
Array side_by_side(const Iteration& run, const Vector& vector_of) {
  if (run.width == 1) return vector_of(0);
  Array all = run.panel();
  for (int j = 0; j < run.width; ++j) copy(run.ctx, vector_of(j), all.columns(j, 1));
  return all;
}

Array run_cycle(Iteration& run) {
  switch (run.options.method) {
    case Krylov::cg:
      return cg_cycle(run);
    case Krylov::minres:
      return minres_cycle(run);
    case Krylov::bicgstab:
      return bicgstab_cycle(run);
    default:
      return gmres_cycle(run);
  }
}

const char* remedy_for_slowness(Krylov method) {
  return method == Krylov::cg || method == Krylov::minres
             ? "Check that the matrix is symmetric, or try another preconditioner, more iterations "
               "or spadix::Direct"
             : "Try another preconditioner, more iterations or spadix::Direct";
}

}  // namespace

void Progress::note_size(double size) {
  least_size = std::min(least_size, size);
  largest_size = std::max(largest_size, size);
}

void Progress::fail(std::string cause, const char* its_remedy) {
  failure = std::move(cause);
  remedy = its_remedy;
  is_active = false;
  is_done = true;
}

bool Progress::require_finite(double number) {
  if (std::isfinite(number)) return true;
  fail("the iteration gave NaN or infinity",
       "Scale the matrix, or try another preconditioner or spadix::Direct");
  return false;
}

void Progress::fail_as_singular() {
  met_null_vector = true;
  fail("breakdown: the matrix is singular", "Fix enough unknowns to make it regular");
}

Iteration::Iteration(const LinearSystem& its_system, const Preconditioning& preconditioner,
                     bool transposed, const std::vector<RightHandSide>& sides,
                     const SolveOptions& its_options)
    : system(its_system),
      ctx(system.space.ctx),
      options(its_options),
      width(static_cast<int>(sides.size())),
      parts(options.preconditioner == Preconditioner::amg ? 1 : system.space.parts),
      columns(sides.size()),
      preconditioner_(preconditioner),
      transposed_(transposed),
      sides_(sides) {
  b_ = side_by_side(*this, [&](int j) { return sides[j].b; });
  if (sides[0].weights) weights = side_by_side(*this, [&](int j) { return *sides[j].weights; });
  r = panel();
}

void Iteration::run(const std::vector<Array>& guesses) {
  start_from(guesses);
  while (activate()) {
    add_to_solution(run_cycle(*this));
    const std::vector<double> residuals = renew_residual();
    for (int j = 0; j < width; ++j) {
      Progress& column = columns[j];
      if (column.is_done) continue;
      const double estimate = std::exchange(column.residual, residuals[j]);
      if (column.require_finite(column.residual) && column.residual > options.tolerance)
        column.is_done = column.residual > 2 * estimate && is_rounding_error(j);
    }
  }
  if (x.cols > 0) return;
  x = panel();
  fill(ctx, x, 0);
}

void Iteration::start_from(const std::vector<Array>& guesses) {
  if (guesses.empty()) {
    copy(ctx, b_, r);
    if (!sides_[0].weights) return;
    const std::vector<double> lengths = measure_residual(*this);
    for (int j = 0; j < width; ++j) columns[j].residual = lengths[j] / sides_[j].length;
    return;
  }
  x = panel();
  for (int j = 0; j < width; ++j) axpby(ctx, 1 / sides_[j].scale, guesses[j], 0, x.columns(j, 1));
  std::vector<double> residuals = renew_residual();
  bool drops_any = false;
  for (int j = 0; j < width; ++j) {
    // Where a column of the matrix is empty, the residual does not show what the guess holds.
    columns[j].is_from_guess =
        residuals[j] < 1 && std::isfinite(system.space.largest(x.columns(j, 1)));
    if (columns[j].is_from_guess) continue;
    fill(ctx, x.columns(j, 1), 0);
    drops_any = true;
  }
  if (drops_any) residuals = renew_residual();
  for (int j = 0; j < width; ++j) {
    columns[j].residual = residuals[j];
    columns[j].is_done = residuals[j] <= options.tolerance || is_rounding_error(j);
  }
}

/// Chooses the columns of the next cycle, and tells whether there are any.
bool Iteration::activate() {
  for (int j = 0; j < width; ++j) {
    Progress& column = columns[j];
    if (column.residual <= options.tolerance) column.is_done = true;
    if (!column.is_done && (has_given_up_ || column.iterations >= options.max_iterations)) {
      column.is_done = true;
      if (!is_rounding_error(j))
        column.fail(join("no convergence to ", options.tolerance),
                    remedy_for_slowness(options.method));
    }
    column.is_active = !column.is_done && column.require_finite(column.residual);
  }
  return std::any_of(columns.begin(), columns.end(), [](const Progress& c) { return c.is_active; });
}

void Iteration::add_to_solution(const Array& correction) {
  for (int j = 0; j < width; ++j) {
    if (columns[j].is_done) fill(ctx, correction.columns(j, 1), 0);
  }
  if (x.cols == 0) {
    x = correction;
  } else {
    axpby(ctx, 1, correction, 1, x);
  }
}

std::vector<double> Iteration::renew_residual() {
  system.a.apply(x, r);
  std::vector<double> residuals = measure_residual(*this, b_);
  for (int j = 0; j < width; ++j) residuals[j] /= sides_[j].length;
  return residuals;
}

/// Whether the residual is no more than rounding the solution alone can cause, and still small.
bool Iteration::is_rounding_error(int j) const {
  const double residual = columns[j].residual;
  return residual <= std::sqrt(options.tolerance) &&
         residual <=
             2 * epsilon_of(x.type) * sides_[j].relative(system.magnitudes_times(x.columns(j, 1)));
}

bool Iteration::goes_on() {
  Offset iterations = -1;
  double residual = 0;
  for (const Progress& column : columns) {
    if (!column.is_active) continue;
    iterations = std::max(iterations, column.iterations);
    residual = std::max(residual, column.residual);
  }
  if (gives_up && !has_given_up_ && iterations > asked_at_) {
    asked_at_ = iterations;
    has_given_up_ = gives_up(iterations, residual);
  }
  return iterations >= 0 && !has_given_up_;
}

Array Iteration::panel() const {
  return scratch_array(ctx, "spadix::solve::vector", system.space.type, system.space.length, width);
}

Array Iteration::numbers(Offset count) const {
  return scratch_array(ctx, "spadix::solve::numbers", ScalarType::float64, count, width);
}

void Iteration::add_up(const Array& numbers, Offset first, Offset count) const {
  system.space.add_shares(
      numbers.reshaped(1, numbers.size()).columns(first * width, count * width));
}

std::vector<double> Iteration::read(const Array& numbers, Offset count) const {
  return ctx.read(numbers.as<const double>(), count * width);
}

void Iteration::precondition(const Array& from, const Array& to) const {
  preconditioner_.apply(ctx, transposed_, from, to);
}

void Iteration::advance(int j, double length) {
  Progress& column = columns[j];
  if (!column.require_finite(length)) return;
  ++column.iterations;
  column.residual = length / sides_[j].length;
  column.is_active =
      column.residual > options.tolerance && column.iterations < options.max_iterations;
}

void Iteration::advance(const std::vector<Combination>& combinations) {
  constexpr double least_share = 1e-12;
  std::vector<double> measured;
  for (int j = 0; j < width; ++j) {
    if (!columns[j].is_active) continue;
    const auto [a, b, uu, uv, vv] = combinations[j];
    const double terms = a * (a * uu) + b * (b * vv);
    const double square = terms + 2 * a * (b * uv);
    const bool is_known = std::isnormal(vv) && std::isfinite(terms) && square > least_share * terms;
    if (!is_known && measured.empty()) measured = measure_residual(*this);
    advance(j, is_known ? std::sqrt(square) : measured[j]);
  }
}

}  // namespace spadix::detail
