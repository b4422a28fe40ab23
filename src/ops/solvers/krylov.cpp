#include <algorithm>
#include <iomanip>
#include <spadix/ops/solvers/iteration.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/verdict.hpp>

namespace spadix::detail {
namespace {

/// A^-1 r, to a few digits in every row if that takes no longer than the first solve did, twice.
Array rough_solution(const LinearSystem& system, const Preconditioning& preconditioner,
                     bool transposed, const Array& r, SolveOptions options,
                     Offset first_iterations) {
  options.tolerance = 1e-3;
  options.max_iterations = std::max<Offset>(2 * first_iterations, 100);
  const RightHandSide rhs(system, r, 1);
  Iteration iteration(system, preconditioner, transposed, rhs, options);
  iteration.run();
  scale(system.space.ctx, rhs.scale, iteration.x);
  return iteration.x;
}

}  // namespace

void fail_iteration(const char* op, const std::string& cause, Krylov method, Offset column,
                    Convergence reached, const std::string& remark) {
  throw SolveFailure(join("spadix::", op, ": ", cause, " (", method == Krylov::cg ? "CG" : "GMRES",
                          ", right-hand side ", column, ", ", reached.iterations,
                          " iterations, relative residual ", std::setprecision(3), reached.residual,
                          ")", remark));
}

KrylovSolver::KrylovSolver(const char* op, const LinearSystem& system,
                           const Preconditioning& preconditioner, bool transposed,
                           const SolveOptions& options)
    : op_(op),
      options_(options),
      system_(system),
      preconditioner_(preconditioner),
      transposed_(transposed) {
  if (options_.tolerance == 0)
    options_.tolerance = system.space.type == ScalarType::float32 ? 1e-5 : 1e-10;
  if (!system.is_finite) fail_iteration(op, "the matrix holds NaN or infinity", options.method);
}

Convergence KrylovSolver::solve(const Array& b, const std::optional<Array>& /*guess*/,
                                const Array& x) const {
  const Context& ctx = system_.space.ctx;
  const Array all =
      scratch_array(ctx, "spadix::solve::solution", x.type, x.cols, x.rows).transposed();
  Convergence worst;
  for (Offset j = 0; j < x.cols; ++j) {
    const Convergence own = solve_column(j, b.columns(j, 1), all.columns(j, 1));
    worst = {std::max(worst.iterations, own.iterations), std::max(worst.residual, own.residual)};
  }
  copy(ctx, all, x);
  return worst;
}

Convergence KrylovSolver::solve_column(Offset column, const Array& b, const Array& result) const {
  const VectorSpace& space = system_.space;
  const double largest = space.largest(b);
  if (!std::isfinite(largest))
    fail_iteration(op_, "the right-hand side holds NaN or infinity", options_.method, column);
  if (largest == 0) {
    fill(space.ctx, result, 0);
    return {};
  }

  const RightHandSide rhs(system_, b);
  Iteration iteration(system_, preconditioner_, transposed_, rhs, options_);
  const auto reject = [&](const std::string& cause, const std::string& remark = "") {
    fail_iteration(op_, cause, options_.method, column, {iteration.iterations, iteration.residual},
                   remark);
  };
  const auto failure = iteration.run();
  const Verdict verdict(system_, rhs.b, iteration.x, iteration.true_residual,
                        std::max(iteration.condition(), preconditioner_.pivot_ratio));
  if (failure) reject(*failure, verdict.remark(iteration.met_null_vector));
  if (verdict.is_in_doubt()) {
    const Array d = rough_solution(system_, preconditioner_, transposed_, verdict.exact_residual(),
                                   options_, iteration.iterations);
    if (const auto fault = verdict.settle(d)) reject(*fault);
  }
  axpby(space.ctx, rhs.scale, iteration.x, 0, result);
  if (!std::isfinite(space.largest(result)))
    reject(join("the solution overflows ", name_of(space.type)));
  return {iteration.iterations, iteration.residual};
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
