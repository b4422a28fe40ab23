#include <algorithm>
#include <cmath>
#include <mutex>
#include <spadix/ops/implicit/eigen_solver.hpp>
#include <spadix/ops/implicit/projected_solve.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/automatic.hpp>
#include <spadix/ops/solvers/finest_grid.hpp>

namespace spadix::detail {
namespace {

using EigenMethod = EigenOptions::Method;

/// Up to here a dense method is as fast as any, and up to the second it may stand in for factors.
constexpr Offset few_rows_for_dense = 100;
constexpr Offset most_rows_for_dense = 512;

/// In the words of `op`, and whether or not a multigrid will be made.
void check_multigrid_options(const Context& ctx, const char* op, const Pencil& pencil,
                             const SolveOptions& settings) {
  if (settings.preconditioner != Preconditioner::amg) return;
  try {
    checked_candidates(ctx, pencil.rows() / pencil.parts, pencil.parts, settings);
  } catch (const Error& error) {
    const std::string message = error.what();
    fail(op, message.substr(message.find(": ") + 2));
  }
}

}  // namespace

class EigenSolver::State {
 public:
  State(const Context& ctx, const char* op, const Operand& a, const std::optional<Operand>& m,
        Offset k, EigenOptions options)
      : options_(std::move(options)) {
    if (a.rows() == 0) return;
    const Reporter reporter(options_.report.get());
    Pencil& pencil = pencil_.emplace(ctx, op, a, m);
    InverseMaker maker(op, pencil, options_);
    check_multigrid_options(ctx, op, pencil, maker.settings);
    if (options_.which == EigenOptions::Which::largest) pencil.negate(ctx);
    if (k == 0) return;

    options_.tolerance = eigen_tolerance(options_, pencil.precision);
    EigenTask task{op, pencil, pencil.parts * k, {}, options_.tolerance, options_.max_iterations};
    if (options_.which == EigenOptions::Which::nearest) {
      const double far = 1e100;  // beyond any bound, and not yet near overflow
      task.centre = std::clamp(options_.shift / pencil.unit(), -far, far);
    }
    const RitzPairs found = search(ctx, task, maker);
    pairs = final_pairs(ctx, task, found);
    options_.near_null_space = {};
    reporter.set_method(task.method);
    reporter.add_solve({task.iterations, task.residual});
  }

  void write_pairs(const Context& ctx, const Array& w, const Array& v) const {
    if (pairs.values.empty()) return;
    SmallMatrix row(1, static_cast<Offset>(pairs.values.size()));
    for (Offset j = 0; j < row.cols; ++j) row(0, j) = pairs.spectrum.wanted[j].value;
    copy(ctx, uploaded(ctx, row), w);
    const double factor = 1 / std::sqrt(pencil_.value().m_unit);
    Array own = pairs.vectors.columns(0, row.cols);
    if (factor != 1) {
      own = tall_block(ctx, own.rows, own.cols);
      axpby(ctx, factor, pairs.vectors.columns(0, row.cols), 0, own);
    }
    copy(ctx, own, v);
    ctx.fence();
  }

  void solve_projected(const Context& ctx, const char* op, const Array& b, const Array& z) {
    if (z.size() == 0) return;
    const std::lock_guard lock(mutex_);
    const Reporter reporter(options_.report.get());
    const Pencil& pencil = pencil_.value();
    if (pairs.vectors.cols == pencil.rows()) return fill(ctx, z, 0);
    const InverseMaker maker(op, pencil, options_);
    const bool may_factor = !all_ && has_direct_solver() && options_.method != EigenMethod::block;
    const DeflatedPencil problem{pencil,
                                 pairs,
                                 all_ ? nullptr : &inverse_,
                                 all_ ? &*all_ : nullptr,
                                 is_inside_,
                                 may_factor ? &maker : nullptr};
    const Array own = in_double(ctx, b);
    reporter.add_solve(solve_deflated(ctx, op, problem, options_.tolerance / 10,
                                      options_.max_iterations, own, own));
    scale(ctx, 1 / pencil.a_unit, own);
    if (!(largest_magnitude(ctx, own) <= largest_in(z.type)))
      fail_eigen(op, "the derivative of an eigenvector overflows ", name_of(z.type));
    copy(ctx, own, z);
    ctx.fence();
  }

  FinalPairs pairs;

 private:
  static void take_up(EigenTask& task, const std::string& method) {
    task.method = task.method.empty() ? method : join(method, " after ", task.method);
  }

  static std::string block_name(const char* method, const InverseMaker& maker) {
    const std::string name = method_name(maker.settings);
    return method + name.substr(std::min(name.find('+'), name.size()));
  }

  RitzPairs search(const Context& ctx, EigenTask& task, InverseMaker& maker) {
    Pencil& pencil = pencil_.value();
    if (task.centre && *task.centre >= pencil.bounds.upper) {
      pencil.negate(ctx);
      task.centre.reset();
    }
    if (task.centre && *task.centre <= pencil.bounds.lower) task.centre.reset();
    if (pencil.rows() <= std::max(few_rows_for_dense, 5 * task.block_width()))
      return dense(ctx, task);
    return task.centre ? near_centre(ctx, task, maker) : lowest(ctx, task, maker);
  }

  RitzPairs dense(const Context& ctx, EigenTask& task) {
    take_up(task, "dense");
    inverse_ = {};
    return all_.emplace(all_pairs(ctx, task));
  }

  bool may_be_dense() const {
    return options_.method == EigenMethod::automatic &&
           pencil_.value().rows() <= most_rows_for_dense;
  }

  /// Whether `inverse_` now has factors. Where they do not fit, `automatic` goes on without.
  bool tries_factors(const std::function<ShiftedInverse()>& make) {
    if (!has_direct_solver() || options_.method == EigenMethod::block) return false;
    try {
      inverse_ = make();
    } catch (const SolveFailure&) {
      if (options_.method == EigenMethod::shift_invert) throw;
      return false;
    }
    return true;
  }

  RitzPairs by_factors(const Context& ctx, EigenTask& task, const InverseMaker& maker) {
    take_up(task, "shift_invert");
    return smallest_pairs(ctx, task, maker, inverse_, nullptr).value();
  }

  /// `automatic` prefers factors where `solve` would, and has as much patience without them.
  RitzPairs lowest(const Context& ctx, EigenTask& task, InverseMaker& maker) {
    const double shift = maker.likely_shift();
    const auto factors = [&] { return maker.definite(ctx, true, shift); };
    bool prefers_factors = options_.method == EigenMethod::shift_invert;
    std::optional<Strategy> strategy;
    std::function<bool(Offset, double)> gives_up;
    if (options_.method == EigenMethod::automatic) {
      const Operand b = task.pencil.shifted(ctx, shift, 1e-12);
      const Attempt first =
          strategy.emplace(b, profile_of(ctx, b), ScalarType::float64, 1).next(ctx).value();
      prefers_factors = first.kind != Attempt::Kind::iterative;
      if (has_direct_solver()) {
        gives_up = strategy->patience(ctx, task.tolerance);
      } else if (may_be_dense()) {
        gives_up = [](Offset iterations, double /*residual*/) { return iterations > 100; };
      }
      if (options_.block_size == 1 && task.pencil.parts == 1)
        maker.settings.block_size = first.options.block_size;
      // The coarse matrices of a graph with hubs would fill in.
      if (!prefers_factors && first.options.preconditioner == Preconditioner::jacobi &&
          maker.settings.preconditioner == Preconditioner::amg) {
        maker.settings.preconditioner = Preconditioner::jacobi;
      }
    }
    if (prefers_factors && tries_factors(factors)) return by_factors(ctx, task, maker);

    take_up(task, block_name("lobpcg", maker));
    inverse_ = maker.definite(ctx, false, shift);
    if (auto found =
            smallest_pairs(ctx, task, maker, inverse_, prefers_factors ? nullptr : gives_up))
      return *found;
    if (tries_factors(factors)) return by_factors(ctx, task, maker);
    if (may_be_dense()) return dense(ctx, task);
    return smallest_pairs(ctx, task, maker, inverse_, nullptr).value();
  }

  RitzPairs near_centre(const Context& ctx, EigenTask& task, InverseMaker& maker) {
    Pencil& pencil = pencil_.value();
    const double centre = task.centre.value();
    if (tries_factors([&] { return inverse_at_centre(ctx, task, maker, true); })) {
      const Offset below = inverse_.factor.value().negative_pivots();
      if (inverse_.shift == centre && (below == 0 || below == pencil.rows())) {
        task.centre.reset();
        if (below > 0) pencil.negate(ctx);
        if (below > 0 || centre < maker.likely_shift())
          inverse_ = maker.definite(ctx, true,
                                    std::max(below > 0 ? -centre : centre, maker.likely_shift()));
        return by_factors(ctx, task, maker);
      }
      take_up(task, "shift_invert");
    } else {
      if (may_be_dense()) return dense(ctx, task);
      if (centre <= 0 && pencil.bounds.least_ratio > 0) {  // most likely below the spectrum
        task.centre.reset();
        RitzPairs found = lowest(ctx, task, maker);
        const double next = found.values[task.wanted] - found.residuals[task.wanted];
        if (centre - found.values[0] <= std::max(next - centre, found.residuals[0])) return found;
        task.centre = centre;
      }
      take_up(task, block_name("shift_invert+minres", maker));
      inverse_ = inverse_at_centre(ctx, task, maker, false);
    }
    is_inside_ = true;
    return nearest_pairs(ctx, task, maker, inverse_);
  }

  std::mutex mutex_;
  EigenOptions options_;
  std::optional<Pencil> pencil_;
  // As in DeflatedPencil.
  ShiftedInverse inverse_;
  std::optional<RitzPairs> all_;
  bool is_inside_ = false;
};

double eigen_tolerance(const EigenOptions& options, ScalarType precision) {
  if (options.tolerance > 0) return options.tolerance;
  return precision == ScalarType::float32 ? 1e-7 : 1e-8;
}

void check_eigen_options(const char* op, const EigenOptions& options) {
  if (!(options.tolerance >= 0 && options.tolerance < 1))
    fail(op, "tolerance is ", options.tolerance, ", but must be at least 0 and below 1");
  if (options.max_iterations < 1)
    fail(op, "max_iterations is ", options.max_iterations, ", but must be at least 1");
  if (!std::isfinite(options.shift)) fail(op, "shift is ", options.shift, ", but must be finite");
  if (options.shift != 0 && options.which != EigenOptions::Which::nearest)
    fail(op, "shift is ", options.shift,
         ", but only Which::nearest reads it: set that, or leave it 0");
  if (options.method == EigenMethod::shift_invert && !has_direct_solver()) {
    fail(op, "Method::shift_invert needs MUMPS, and this build of spadix has none: install it and ",
         "build again, or use Method::block");
  }
}

EigenSolver::EigenSolver(const Context& ctx, const char* op, const Operand& a,
                         const std::optional<Operand>& m, Offset k, const EigenOptions& options) {
  const Region region("spadix::eigsh::pairs");
  check_eigen_options(op, options);
  state_ = std::make_unique<State>(ctx, op, a, m, k, options);
  ctx.fence();
}

EigenSolver::~EigenSolver() = default;

const Spectrum& EigenSolver::spectrum() const { return state_->pairs.spectrum; }

const std::vector<Offset>& EigenSolver::pivots() const { return state_->pairs.pivots; }

void EigenSolver::write_pairs(const Context& ctx, const Array& w, const Array& v) const {
  state_->write_pairs(ctx, w, v);
}

void EigenSolver::solve_projected(const Context& ctx, const char* op, const Array& b,
                                  const Array& z) const {
  const Region region("spadix::eigsh::projected_solve");
  state_->solve_projected(ctx, op, b, z);
}

}  // namespace spadix::detail
