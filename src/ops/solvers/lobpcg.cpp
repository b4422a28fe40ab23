// LOBPCG (Knyazev, 2001). Each iteration takes the best block from the span of the last one, the
// steps that led to it and its preconditioned residuals. Both projections are computed anew each
// time, so no rounding error builds up, and the basis is made orthonormal in its coefficients
// unless that would lose digits.
#include <algorithm>
#include <cmath>
#include <spadix/ops/solvers/ritz_search.hpp>

namespace spadix::detail {
namespace {

class Lobpcg {
 public:
  Lobpcg(const Context& ctx, EigenTask& task, const InverseMaker& maker, ShiftedInverse& inverse)
      : ctx_(ctx),
        task_(task),
        pencil_(task.pencil),
        maker_(maker),
        inverse_(inverse),
        space_(ctx, task.pencil, task.block_width()) {}

  std::optional<RitzPairs> run(const std::function<bool(Offset, double)>& gives_up) {
    start(0);
    for (Offset own = 1, next_widening = 30, misses = 0;; ++own) {
      take_best_block();
      if (judge_->is_done) {
        if (!inverse_.factor || !has_missed_some(ctx_, task_, maker_, pairs_)) return pairs_;
        if (++misses > 3) task_.fail("it keeps missing an eigenvalue", "Ask for more pairs");
        start(space_.widen(ctx_, task_.wanted));
        continue;
      }
      if (task_.iterations >= task_.most_iterations) {
        task_.fail("no convergence", inverse_.factor ? "Raise max_iterations"
                                                     : "Raise max_iterations, or use another "
                                                       "preconditioner or Method::shift_invert");
      }
      if (gives_up && gives_up(own, judge_->excess * task_.tolerance)) return std::nullopt;
      ++task_.iterations;
      inverse_.factor ? raise_shift() : lower_shift();
      if (own >= next_widening && is_crowded()) {
        next_widening = 3 * own;
        start(space_.widen(ctx_, task_.wanted));
      } else {
        add_residuals();
      }
    }
  }

 private:
  /// Random vectors, preconditioned once and no more: a mode that the preconditioner overlooks must
  /// keep a share that shows in the residuals. Plain ones behind them make sure of the rank.
  void start(Offset kept) {
    const Offset width = space_.width;
    const Array plain = space_.all.columns(width, width - kept);
    space_.draw(ctx_, plain);
    inverse_.apply(ctx_, task_.op, pencil_.times_mass(ctx_, plain, space_.room),
                   space_.all.columns(kept, plain.cols));
    fixed_ = kept;
    used_ = width + plain.cols;
    first_ = width;
    judge_.emplace(task_);
  }

  void take_best_block() {
    const Offset width = space_.width;
    Projection projection;
    const auto project = [&] {
      projection = project_onto(ctx_, pencil_.a, pencil_.mass(), used(), space_.room);
      if (!projection.a.is_finite() || !projection.m.is_finite())
        task_.fail("the iteration overflows", "Scale the rows and columns");
      return gram_basis(projection.m, false);
    };
    GramBasis basis = project();
    if (basis.growth > (judge_->has_stalled(2) ? 10 : 300)) {
      used_ = space_.orthonormalize(ctx_, fixed_, used_, 1e6);
      basis = project();
    }
    if (basis.c.cols < width) task_.fail("the block has lost its rank", "M may be singular");

    const SmallEigen found = ritz_step(projection.a, basis, width);
    const SmallMatrix c = block_and_steps(found, basis, width, first_);
    recombine(ctx_, used(), c, 0, space_.room);
    fixed_ = c.cols;
    pairs_ = {space_.block(), {found.values.begin(), found.values.begin() + width}, {}};
    pairs_.residuals =
        pencil_residuals(ctx_, pencil_.a, pencil_.mass(), pairs_.vectors, pairs_.values,
                         pencil_.weights, residuals(), block_within(space_.room, width, width));
    judge_->assess(ctx_, pairs_);
  }

  /// The settled vectors stay in the block, but get no directions of their own.
  void add_residuals() {
    first_ = judge_->settled;
    const Offset active = space_.width - first_;
    inverse_.apply(ctx_, task_.op, residuals().columns(first_, active),
                   space_.all.columns(fixed_, active));
    used_ = fixed_ + active;
  }

  /// A value below the shift shows that the preconditioner is for an indefinite matrix.
  void lower_shift() {
    const Reals& w = pairs_.values;
    const double depth = inverse_.shift - w[0];
    const double spread = w[task_.wanted] - w[0];
    if (depth <= 0.01 * spread + 1e-10 * pencil_.bounds.median_size) return;
    const double shift = std::max(pencil_.bounds.lower, w[0] - std::max(depth, 0.1 * spread));
    if (shift < inverse_.shift) inverse_ = maker_.definite(ctx_, false, shift);
  }

  /// Factors for a shift just below the first unsettled value. They may be indefinite in the span
  /// of the settled vectors, which the block holds anyway.
  void raise_shift() {
    if (++since_shift_ < 4 || judge_->iterations_to_go() < 8) return;
    const Offset settled = judge_->settled;
    const double value = pairs_.values[settled];
    const double distance = value - inverse_.shift;
    const double back =
        std::max({0.1 * (pairs_.values.back() - value),
                  std::min(pairs_.residuals[settled], distance / 16), 1e-12 * std::abs(value)});
    if (distance <= 6 * back) return;
    if (settled != settled_at_refusal_) refused_ = INFINITY;
    const double shift = value - back < refused_ ? value - back : (inverse_.shift + refused_) / 2;
    const auto closer = maker_.factored(ctx_, shift);
    since_shift_ = 0;
    if (closer && closer->factor->negative_pivots() <= settled) {
      inverse_ = *closer;
    } else {
      refused_ = shift;
      settled_at_refusal_ = settled;
    }
  }

  /// Whether the block ends too near to the wanted values for them to converge soon.
  bool is_crowded() const {
    const double last = pairs_.values[task_.wanted - 1];
    return pairs_.values.back() - last < 0.1 * (last - inverse_.shift) &&
           judge_->iterations_to_go() > 20 && space_.width < 2 * task_.block_width() + 8;
  }

  Array used() const { return space_.all.columns(0, used_); }
  Array residuals() const { return block_within(space_.room, space_.width); }

  const Context& ctx_;
  EigenTask& task_;
  const Pencil& pencil_;
  const InverseMaker& maker_;
  ShiftedInverse& inverse_;
  SearchSpace space_;
  std::optional<RitzJudge> judge_;
  RitzPairs pairs_;
  Offset fixed_ = 0;  // the columns of the block and the steps
  Offset used_ = 0;
  Offset first_ = 0;  // of the vectors whose residuals are among those
  Offset since_shift_ = 0;
  double refused_ = INFINITY;  // a shift that had unsettled eigenvalues below it
  Offset settled_at_refusal_ = 0;
};

}  // namespace

std::optional<RitzPairs> smallest_pairs(const Context& ctx, EigenTask& task,
                                        const InverseMaker& maker, ShiftedInverse& inverse,
                                        const std::function<bool(Offset, double)>& gives_up) {
  return Lobpcg(ctx, task, maker, inverse).run(gives_up);
}

}  // namespace spadix::detail
