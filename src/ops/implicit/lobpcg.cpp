// LOBPCG (Knyazev, 2001). Each iteration takes the best block from the span of the last one, the
// steps that led to it and its preconditioned residuals. Both projections are computed anew each
// time, so no rounding error builds up, and the basis is made orthonormal in its coefficients
// unless that would lose digits.
#include <algorithm>
#include <cmath>
#include <spadix/ops/implicit/ritz_search.hpp>
#include <spadix/ops/products/gemm.hpp>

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
    is_tied_ = false;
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

    SmallEigen found = ritz_step(projection.a, basis, width);
    if (const Offset first = first_of_tie(found.values); first <= task_.wanted)
      break_tie(found, basis, first);
    const SmallMatrix c = block_and_steps(found, basis, width, first_);
    recombine(ctx_, used(), c, 0, space_.room);
    fixed_ = c.cols;
    pairs_ = {space_.block(), {found.values.begin(), found.values.begin() + width}, {}};
    pairs_.residuals =
        pencil_residuals(ctx_, pencil_.a, pencil_.mass(), pairs_.vectors, pairs_.values,
                         pencil_.weights, residuals(), block_within(space_.room, width, width));
    judge_->assess(ctx_, pairs_);
  }

  /// Of the values that only rounding tells from the block's last, once progress has ended.
  Offset first_of_tie(const Reals& values) const {
    Offset first = space_.width;
    if (!judge_->has_stalled(2) && !is_tied_) return first;
    const double last = values[first - 1];
    const double noise = 1e-13 * (pencil_.bounds.median_size + std::abs(last));
    const double residual = pairs_.residuals[judge_->settled];
    const double width = is_tied_ ? noise : std::min(noise, 1e-3 * residual);
    while (first > 0 && last - values[first - 1] <= width) --first;
    return first;
  }

  /// If an eigenvalue has more vectors than the block has room for, the Ritz values cannot tell the
  /// accurate ones from those that are off by the root of epsilon. Their residuals can.
  void break_tie(SmallEigen& found, const GramBasis& basis, Offset first) {
    is_tied_ = true;
    const SmallMatrix& z = found.vectors;
    const Offset count = z.cols - first;
    const SmallMatrix tied = z.part(0, first, z.rows, count);
    const Array x = tall_block(ctx_, pencil_.rows(), count);
    const Array r = tall_block(ctx_, pencil_.rows(), count);
    gemm(ctx_, 1, used(), uploaded(ctx_, product_of(basis.c, tied)), 0, x);
    const Reals values(found.values.begin() + first, found.values.end());
    const Reals common(count, values[(space_.width - first) / 2]);
    pencil_residuals(ctx_, pencil_.a, pencil_.mass(), x, common, pencil_.weights, r, space_.room);
    const SmallMatrix turn = symmetric_eigen(inner_products(ctx_, r, r).symmetric(), true).vectors;
    found.vectors = z.part(0, 0, z.rows, first).beside(product_of(tied, turn));
    for (Offset j = 0; j < count; ++j) {
      double& value = found.values[first + j] = common[0];
      for (Offset i = 0; i < count; ++i) value += turn(i, j) * turn(i, j) * (values[i] - common[0]);
    }
  }

  /// The settled vectors stay in the block, but get no directions of their own.
  void add_residuals() {
    Offset active = space_.width - judge_->settled;
    if (!inverse_.factor) active = std::min(space_.width, in_whole_panels(active));
    first_ = space_.width - active;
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
  bool is_tied_ = false;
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
