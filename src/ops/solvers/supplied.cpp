#include <algorithm>
#include <cmath>
#include <iomanip>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/real_form.hpp>
#include <spadix/ops/solvers/supplied.hpp>
#include <spadix/ops/solvers/verdict.hpp>

namespace spadix::detail {
namespace {

/// |r| / |b|, for a b that is not zero.
double relative_residual(const LinearSystem& system, const Array& b, const Array& r) {
  const RightHandSide rhs(system, b);
  const Array scaled = system.space.vector();
  axpby(system.space.ctx, 1 / rhs.scale, r, 0, scaled);
  return rhs.relative(scaled);
}

}  // namespace

void hand_over(const Context& ctx, const char* op, const SolverCallback& callback, double tolerance,
               Operand a, const Array& b, const Array& x) {
  const bool transposed = a.support.transposed;
  const Operand rows = in_row_order(ctx, transposed ? a.transposed() : a);
  if constexpr (has_complex) {
    if (is_complex(rows.values.type)) a = real_form(ctx, rows);
  }
  a.support.transposed = transposed;
  const auto supplied = [&](const Array& given, const Array& result) {
    call_solver(ctx, callback, rows, transposed, given, result);
  };
  const VectorSpace space(ctx, x.type, x.rows);
  const SparseOperator product(ctx, a);
  solve_and_judge(op, LinearSystem(space, product), supplied, tolerance, b, x);
}

Array zeros_like(const Context& ctx, const Array& b) {
  Array zeros = scratch_array(ctx, "spadix::solve::solution", b.type, b.rows, b.cols);
  fill(ctx, zeros, 0);
  return zeros;
}

void call_solver(const Context& ctx, const SolverCallback& callback, const Operand& rows,
                 bool transposed, const Array& b, const Array& x) {
  if (!is_complex(rows.values.type)) return callback(ctx, rows, transposed, b, x);
  const Array given =
      scratch_array(ctx, "spadix::solve::copy", rows.values.type, b.rows / 2, b.cols);
  const Array found = zeros_like(ctx, given);
  const auto sign = [&](int part) { return part == 1 && transposed ? -1 : 1; };
  for (const int k : {0, 1}) axpby(ctx, sign(k), rows_of_part(b, k), 0, given.part(k));
  callback(ctx, rows, transposed, given, found);
  for (const int k : {0, 1}) axpby(ctx, sign(k), found.part(k), 0, rows_of_part(x, k));
}

double judge(const char* op, const char* solver, const LinearSystem& system,
             const SuppliedSolve& solve, const std::function<void(const Answer&)>& check,
             const Array& b, const Array& x) {
  const VectorSpace& space = system.space;
  const Context& ctx = space.ctx;
  double worst = 0;
  std::vector<std::pair<Offset, Verdict>> doubts;
  // Each column is read many times.
  const Array sides = contiguous(ctx, b.transposed()).transposed();
  const Array solutions = contiguous(ctx, x.transposed()).transposed();
  for (Offset j = 0; j < b.cols; ++j) {
    const Array rhs = sides.columns(j, 1);
    const Array solution = solutions.columns(j, 1);
    const Array r = system.residual(rhs, contiguous(ctx, solution));
    if (space.largest(rhs) == 0) {
      check({j, rhs, solution, r, space.largest(r) == 0 ? 0 : INFINITY, ""});
      continue;
    }
    const Verdict verdict(system, rhs, solution, r);
    const double relative = relative_residual(system, rhs, r);
    check({j, rhs, solution, r, relative, verdict.remark()});
    worst = std::max(worst, relative);
    if (verdict.is_in_doubt()) doubts.emplace_back(j, verdict);
  }
  if (doubts.empty() || !solve) return worst;

  // The solver sees the shape that it saw before, and residuals of the size of its b, in case its
  // own tolerance is absolute.
  const Array residuals = zeros_like(ctx, b);
  const Array corrections = zeros_like(ctx, b);
  copy(ctx, b, residuals);
  std::vector<double> factors;
  for (const auto& [j, verdict] : doubts) {
    const int shift = std::ilogb(space.largest(b.columns(j, 1))) -
                      std::ilogb(space.largest(verdict.exact_residual()));
    factors.push_back(std::ldexp(1.0, std::clamp(shift, 0, 60)));
    axpby(ctx, factors.back(), verdict.exact_residual(), 0, residuals.columns(j, 1));
  }
  solve(residuals, corrections);
  for (std::size_t k = 0; k < doubts.size(); ++k) {
    const auto& [j, verdict] = doubts[k];
    scale(ctx, 1 / factors[k], corrections.columns(j, 1));
    if (const auto fault = verdict.settle(corrections.columns(j, 1)))
      fail_solve(op, *fault, " (", solver, ", right-hand side ", j, ")");
  }
  if (solutions.data != x.data) copy(ctx, solutions, x);
  return worst;
}

void solve_and_judge(const char* op, const LinearSystem& system, const SuppliedSolve& solve,
                     double tolerance, const Array& b, const Array& x) {
  const Context& ctx = system.space.ctx;
  if (!system.is_finite) fail_solve(op, "the matrix holds NaN or infinity");
  require_finite_sides(op, system.space, b);
  const Array result = zeros_like(ctx, b);
  solve(contiguous(ctx, b), result);
  const auto require_small = [&](const Answer& answer) {
    if (answer.relative_residual <= tolerance) return;
    fail_solve(op, "the application's solver left a relative residual of ", std::setprecision(3),
               answer.relative_residual, " for right-hand side ", answer.column,
               ", above the tolerance of ", tolerance, answer.remark);
  };
  judge(op, "the application's solver", system, solve, require_small, b, result);
  copy(ctx, result, x);
}

}  // namespace spadix::detail
