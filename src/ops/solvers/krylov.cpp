#include <algorithm>
#include <iomanip>
#include <spadix/backends/primitives/panels.hpp>
#include <spadix/ops/solvers/iteration.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/verdict.hpp>
#include <utility>

namespace spadix::detail {
namespace {

const char* title_of(Krylov method) {
  switch (method) {
    case Krylov::cg:
      return "CG";
    case Krylov::minres:
      return "MINRES";
    case Krylov::bicgstab:
      return "BiCGStab";
    default:
      return "GMRES";
  }
}

/// The same elements with each column contiguous.
Array by_columns(const Context& ctx, const Array& panel) {
  return contiguous(ctx, panel.transposed()).transposed();
}

Convergence worse_of(Convergence a, Convergence b) {
  return {std::max(a.iterations, b.iterations), std::max(a.residual, b.residual),
          std::max(a.condition, b.condition)};
}

}  // namespace

/// Columns whose right-hand sides are not zero.
struct KrylovSolver::Panel {
  std::vector<Offset> numbers;  // among all the columns
  std::vector<RightHandSide> sides;
  std::vector<Array> guesses;
  Array x;
};

void fail_iteration(const char* op, const std::string& cause, Krylov method, Offset column,
                    Convergence reached, const std::string& remark) {
  throw SolveFailure(join("spadix::", op, ": ", cause, " (", title_of(method), ", right-hand side ",
                          column, ", ", reached.iterations, " iterations, relative residual ",
                          std::setprecision(3), reached.residual, ")", remark));
}

KrylovSolver::KrylovSolver(const char* op, const LinearSystem& system,
                           const Preconditioning& preconditioner, bool transposed,
                           const SolveOptions& options)
    : op_(op),
      options_(options),
      system_(system),
      preconditioner_(preconditioner),
      transposed_(transposed) {
  options_.tolerance = tolerance_in(options, system.space.type);
  if (!system.is_finite) fail_iteration(op, "the matrix holds NaN or infinity", options.method);
}

Offset KrylovSolver::panel_width(Offset columns) const {
  constexpr double most_bytes = 1 << 30;  // unless one column needs more
  const Offset dimension = system_.space.dimension();
  const bool may_use_gmres =
      options_.method == Krylov::gmres || options_.method == Krylov::bicgstab;
  const Offset vectors =
      12 + (may_use_gmres ? system_.space.parts * std::min({Offset{options_.restart},
                                                            options_.max_iterations, dimension})
                          : 0);
  const double fitting =
      most_bytes / static_cast<double>(vectors) /
      static_cast<double>(system_.space.longest_share() * size_of(system_.space.type) + 1);
  // A CPU has saved most of the matrix's traffic by then, and wider panels crowd its caches.
  const int most = system_.space.ctx.schedule() == Schedule::teams ? most_panel_columns : 8;
  const auto widest = static_cast<Offset>(std::clamp<double>(fitting, 1, most));
  return ceil_div(columns, ceil_div(columns, widest));
}

Convergence KrylovSolver::solve(const Array& b, const std::optional<Array>& guess,
                                const Array& x) const {
  if (x.cols == 0) return {};
  const VectorSpace& space = system_.space;
  const Offset width = panel_width(x.cols);
  std::vector<std::pair<Offset, Array>> solutions;
  Convergence worst;
  for (Offset first = 0; first < x.cols; first += width) {
    const Array given = by_columns(space.ctx, b.columns(first, std::min(width, x.cols - first)));
    Panel panel;
    for (Offset j = 0; j < given.cols; ++j) {
      const double largest = space.largest(given.columns(j, 1));
      if (!std::isfinite(largest))
        fail_iteration(op_, "the right-hand side holds NaN or infinity", options_.method,
                       first + j);
      if (largest == 0) continue;
      panel.numbers.push_back(first + j);
      panel.sides.emplace_back(system_, largest, given.columns(j, 1), RightHandSide::usual_spread);
      if (guess) panel.guesses.push_back(guess->columns(first + j, 1));
    }
    if (panel.sides.empty()) continue;
    worst = worse_of(worst, solve_panel(panel));
    for (Offset j = 0; j < panel.x.cols; ++j)
      solutions.emplace_back(panel.numbers[j], panel.x.columns(j, 1));
  }
  if (static_cast<Offset>(solutions.size()) < x.cols) fill(space.ctx, x, 0);
  for (const auto& [number, solution] : solutions) copy(space.ctx, solution, x.columns(number, 1));
  return worst;
}

Convergence KrylovSolver::solve_panel(Panel& panel) const {
  const VectorSpace& space = system_.space;
  Iteration run(system_, preconditioner_, transposed_, panel.sides, options_);
  run.gives_up = gives_up;
  run.run(panel.guesses);
  const Array x = panel.x = by_columns(space.ctx, std::exchange(run.x, {}));
  const Array r = by_columns(space.ctx, std::exchange(run.r, {}));
  const auto reject = [&](int j, const std::string& cause, const std::string& remark = "") {
    fail_iteration(op_, cause, options_.method, panel.numbers[j],
                   {run.columns[j].iterations, run.columns[j].residual}, remark);
  };

  // What an iteration from 0 leaves unsolved is plain to see, but not what a guess has filled in.
  // And BiCGStab learns little of the condition number. The weakest link stands in for both.
  const bool is_blind = options_.method == Krylov::bicgstab;
  const double link =
      !is_rough && (is_blind || !panel.guesses.empty()) ? system_.weakest_link() : 1;
  Convergence worst;
  std::vector<std::pair<int, Verdict>> doubts;
  std::vector<Array> residuals;
  for (int j = 0; j < run.width; ++j) {
    const Progress& column = run.columns[j];
    const double condition = std::max({column.condition(), preconditioner_.pivot_ratio,
                                       column.is_from_guess || is_blind ? link : 1});
    worst = worse_of(worst, {column.iterations, column.residual, condition});
    if (is_rough && !column.failure) continue;
    const Verdict verdict(system_, panel.sides[j].b, x.columns(j, 1), r.columns(j, 1), condition);
    if (column.failure) {
      // BiCGStab can diverge on a regular matrix, so the size of its x then tells nothing.
      const bool has_diverged = is_blind && !(column.residual < 1);
      reject(j, *column.failure,
             join(has_diverged ? "" : verdict.remark(column.met_null_vector),
                  preconditioner_.remark, ". ", column.remedy));
    }
    if (!verdict.is_in_doubt()) continue;
    doubts.emplace_back(j, verdict);
    residuals.push_back(verdict.exact_residual());
  }

  // A run from a guess says nothing of how long one from 0 takes, so a 2-D grid's count stands in.
  const auto on_a_grid =
      static_cast<Offset>(panel.guesses.empty() ? 0 : std::sqrt(space.dimension()));
  const std::vector<Correction> corrections =
      rough_solutions(residuals, 2 * std::max({worst.iterations, on_a_grid, Offset{50}}));
  for (std::size_t k = 0; k < doubts.size(); ++k) {
    const auto& [j, verdict] = doubts[k];
    const auto& [d, has_converged] = corrections[k];
    if (!run.columns[j].is_from_guess) {
      if (const auto fault = verdict.settle(d)) reject(j, *fault, preconditioner_.remark);
    } else if (!has_converged || !verdict.takes(d)) {
      panel.guesses.clear();
      return solve_panel(panel);
    }
  }
  for (int j = 0; j < run.width; ++j) {
    scale(space.ctx, panel.sides[j].scale, x.columns(j, 1));
    if (!std::isfinite(space.largest(x.columns(j, 1))))
      reject(j, join("the solution overflows ", name_of(space.type)));
  }
  return worst;
}

std::vector<KrylovSolver::Correction> KrylovSolver::rough_solutions(
    const std::vector<Array>& residuals, Offset iterations) const {
  if (residuals.empty()) return {};
  SolveOptions options = options_;
  options.tolerance = 1e-3;
  options.max_iterations = iterations;
  // An unfinished BiCGStab may have gone astray, which would tell nothing of the error.
  if (options.method == Krylov::bicgstab) options.method = Krylov::gmres;
  std::vector<RightHandSide> sides;
  sides.reserve(residuals.size());
  for (const Array& r : residuals) sides.emplace_back(system_, r, 1);
  Iteration run(system_, preconditioner_, transposed_, sides, options);
  run.run();
  std::vector<Correction> solutions;
  for (int j = 0; j < run.width; ++j) {
    solutions.push_back({system_.space.vector(), !run.columns[j].failure});
    axpby(system_.space.ctx, sides[j].scale, run.x.columns(j, 1), 0, solutions.back().d);
  }
  return solutions;
}

double tolerance_in(const SolveOptions& options, ScalarType type) {
  return options.tolerance != 0 ? options.tolerance : type == ScalarType::float32 ? 1e-5 : 1e-10;
}

void check_solve_options(const char* op, const SolveOptions& options) {
  if (!(options.tolerance >= 0 && options.tolerance < 1) || options.max_iterations < 1 ||
      options.restart < 1) {
    fail(op, "tolerance is ", options.tolerance, ", max_iterations ", options.max_iterations,
         " and restart ", options.restart,
         ", but the first must be at least 0 and below 1, and the others at least 1");
  }
}

}  // namespace spadix::detail
