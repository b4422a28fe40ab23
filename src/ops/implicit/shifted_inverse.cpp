#include <algorithm>
#include <cmath>
#include <spadix/ops/implicit/shifted_inverse.hpp>
#include <spadix/ops/solvers/multigrid.hpp>

namespace spadix::detail {
namespace {

constexpr double lift_for_factors = 2e-14;
/// Well above what a multigrid takes for the rounding error of a zero. It would tie such a vector
/// to the ground, and the iteration could then overlook it.
constexpr double lift_for_preconditioners = 1e-12;

void solve_by_minres(const Context& ctx, const char* op, const ShiftedInverse& inverse,
                     const Array& r, const Array& z) {
  const VectorSpace space(ctx, ScalarType::float64, r.rows);
  const SparseOperator product(ctx, inverse.matrix.value());
  const LinearSystem system(space, product);
  const SolveOptions options{Krylov::minres, Preconditioner::none, 1e-10, 20'000};
  KrylovSolver(op, system, *inverse.preconditioner, false, options).solve(r, std::nullopt, z);
}

}  // namespace

void ShiftedInverse::apply(const Context& ctx, const char* op, const Array& r,
                           const Array& z) const {
  if (matrix) return solve_by_minres(ctx, op, *this, r, z);
  const bool takes_strides = dynamic_cast<const Multigrid*>(preconditioner.get()) != nullptr;
  // In panels, or the pool would keep temporaries for every width that occurs.
  const Offset widest = factor ? 32 : ctx.schedule() == Schedule::teams ? 16 : 8;
  for (Offset first = 0; first < r.cols; first += widest) {
    const Offset count = std::min(widest, r.cols - first);
    const Array from = r.columns(first, count);
    const Array to = z.columns(first, count);
    if (factor) {
      factor->solve(ctx, false, from, to);
    } else if (takes_strides) {
      preconditioner->apply(ctx, false, from, to);
    } else {
      const Array result = to.is_contiguous() ? to : tall_block(ctx, r.rows, count);
      preconditioner->apply(ctx, false, contiguous(ctx, from), result);
      if (result.data != to.data) copy(ctx, result, to);
    }
  }
}

InverseMaker::InverseMaker(const char* op, const Pencil& pencil, const EigenOptions& options)
    : settings{Krylov::cg, options.preconditioner},
      op_(op),
      pencil_(pencil),
      report_(options.report.get()) {
  settings.block_size = options.block_size;
  settings.near_null_space = options.near_null_space;
}

double InverseMaker::likely_shift() const {
  // Gershgorin's bound is far too low for most stiffness matrices.
  return std::max(pencil_.bounds.lower, std::min(0.0, 2 * pencil_.bounds.least_ratio));
}

ShiftedInverse InverseMaker::definite(const Context& ctx, bool factors, double first_shift) const {
  const SpectrumBounds& bounds = pencil_.bounds;
  double shift = first_shift;
  double step = std::max(std::abs(shift), 1e-6 * bounds.median_size);
  for (int tries = 0; tries < 40; ++tries, step *= 30) {
    const auto made = factors ? factored(ctx, shift) : preconditioned(ctx, shift);
    if (made && (!factors || made->factor->negative_pivots() == 0)) return *made;
    // Factors are dear, and the iteration can raise their shift later.
    if (factors && tries > 0 && std::isfinite(bounds.lower))
      step = std::max(step, shift - bounds.lower);
    shift = shift > bounds.lower ? std::max(shift - step, bounds.lower) : shift - step;
  }
  fail_eigen(op_, "no shift makes the matrix positive definite, so M may be singular");
}

std::optional<ShiftedInverse> InverseMaker::factored(const Context& ctx, double shift) const {
  if (report_ != nullptr) ++report_->setups;
  ShiftedInverse made;
  made.shift = shift;
  try {
    made.factor.emplace(ctx, pencil_.shifted(ctx, shift, lift_for_factors), true, op_);
  } catch (const SolveFailure& failure) {
    if (std::string(failure.what()).find("is singular") == std::string::npos) throw;
    return std::nullopt;
  }
  return made;
}

std::optional<ShiftedInverse> InverseMaker::preconditioned(const Context& ctx, double shift) const {
  if (report_ != nullptr) ++report_->setups;
  const Operand b = pencil_.shifted(ctx, shift, lift_for_preconditioners);
  ShiftedInverse made;
  made.shift = shift;
  if (settings.preconditioner == Preconditioner::amg) {
    const auto multigrid = std::make_shared<Multigrid>(ctx, b, settings, pencil_.parts);
    if (!multigrid->is_definite()) return std::nullopt;
    made.preconditioner = multigrid;
    return made;
  }
  VectorSpace space(ctx, ScalarType::float64, b.rows());
  space.parts = pencil_.parts;
  const SparseOperator product(ctx, b);
  made.preconditioner = make_preconditioner(op_, LinearSystem(space, product), b, settings);
  return made;
}

ShiftedInverse InverseMaker::iterated(const Context& ctx, double shift,
                                      const ShiftedInverse* before) const {
  InverseMaker for_minres = *this;
  for_minres.settings.method = Krylov::minres;
  // As far below the spectrum as the shift is within it: the nearest to the matrix's magnitude.
  const double likely = likely_shift();
  ShiftedInverse made = before != nullptr
                            ? *before
                            : for_minres.definite(ctx, false, likely - std::abs(shift - likely));
  made.shift = shift;
  made.matrix = pencil_.shifted(ctx, shift, 0);
  return made;
}

}  // namespace spadix::detail
