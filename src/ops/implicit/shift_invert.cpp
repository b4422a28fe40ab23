// Eigenvalues within the spectrum, as the outer ones of S = (A - shift M)^-1 M, which is symmetric
// in the inner product of M. The search space is that of LOBPCG. Its images under S are carried
// along, so an iteration takes one solve for each unsettled vector.
#include <algorithm>
#include <cmath>
#include <spadix/ops/implicit/ritz_search.hpp>

namespace spadix::detail {
namespace {

/// The least distance from the centre at which a solve is sure to notice a move of the shift.
double least_offset(const EigenTask& task, bool factors) {
  return (factors ? 1e-12 : 1e-5) *
         (task.pencil.bounds.median_size + std::abs(task.centre.value()));
}

class ShiftInvert {
 public:
  ShiftInvert(const Context& ctx, EigenTask& task, const InverseMaker& maker,
              ShiftedInverse& inverse)
      : ctx_(ctx),
        task_(task),
        pencil_(task.pencil),
        maker_(maker),
        inverse_(inverse),
        space_(ctx, task.pencil, task.block_width()),
        judge_(std::in_place, task) {}

  RitzPairs run() {
    start(0);
    for (Offset next_widening = 30, misses = 0;;) {
      take_best_block();
      if (judge_->is_done) {
        if (!inverse_.factor || !has_missed_some(ctx_, task_, maker_, pairs_)) return pairs_;
        if (++misses > 3) task_.fail("it keeps missing an eigenvalue", "Ask for more pairs");
        judge_.emplace(task_);
        start(space_.widen(ctx_, task_.wanted));
        continue;
      }
      if (task_.iterations >= task_.most_iterations)
        task_.fail("no convergence", "Raise max_iterations, or move the shift nearer");
      ++task_.iterations;
      if (move_shift()) {
        start(space_.width);
      } else if (task_.iterations >= next_widening && judge_->iterations_to_go() > 10) {
        next_widening = 3 * task_.iterations;
        start(space_.widen(ctx_, task_.wanted));
      } else if (!add_residuals()) {
        refine();
      }
    }
  }

 private:
  void start(Offset kept) {
    if (images_.cols != space_.all.cols)
      images_ = tall_block(ctx_, pencil_.rows(), space_.all.cols);
    complete_block(kept);
    solve_for(0, space_.width);
    advance_block();
    solve_for(0, space_.width);
  }

  /// Makes it orthonormal, with random vectors after the first `given`.
  void complete_block(Offset given) {
    const Offset width = space_.width;
    for (Offset done = 0, tries = 0; done < width; given = done) {
      if (++tries > 8) task_.fail("the block has lost its rank", "M may be singular");
      space_.draw(ctx_, space_.all.columns(given, width - given));
      done = space_.orthonormalize(ctx_, done, width, 30);
    }
    used_ = first_ = width;
    since_start_ = 0;
  }

  /// A step of inverse iteration, which damps what the solves' rounding has left.
  void advance_block() {
    copy(ctx_, images_.columns(0, space_.width), space_.block());
    complete_block(space_.width);
  }

  void solve_for(Offset first, Offset count) {
    inverse_.apply(ctx_, task_.op,
                   pencil_.times_mass(ctx_, space_.all.columns(first, count), space_.room),
                   images_.columns(first, count));
  }

  /// The block's images as x / d + (A - shift M)^-1 (M x - (A - shift M) x / d), where x is near an
  /// eigenvector with the value shift + d. The solve's error is then a share of the residual.
  void solve_for_corrections(const Reals& inverse_values) {
    const Offset width = space_.width;
    const Array r = block_within(space_.room, width);
    const Array images = images_.columns(0, width);
    Reals values(width);
    Reals negated(width);
    for (Offset j = 0; j < width; ++j) {
      values[j] = value_of(inverse_values[j]);
      negated[j] = -inverse_values[j];
    }
    pencil_residuals(ctx_, pencil_.a, pencil_.mass(), space_.block(), values, pencil_.weights, r,
                     block_within(space_.room, width, width));
    inverse_.apply(ctx_, task_.op, r, images);
    mix_columns(ctx_, inverse_values, space_.block(), negated, images);
  }

  void refine() {
    for (double& inverse_value : inverse_values_)
      inverse_value = 1 / (value_of(inverse_value) - inverse_.shift);
    solve_for_corrections(inverse_values_);
    advance_block();
    solve_for_corrections(inverse_values_);
  }

  double value_of(double inverse_value) const {
    const double least = 1e-8 / (pencil_.bounds.largest_size + std::abs(inverse_.shift) + 1);
    const double most = 1e15 / (std::abs(inverse_.shift) + 1e-30);
    return inverse_.shift +
           1 / std::copysign(std::clamp(std::abs(inverse_value), least, most), inverse_value);
  }

  /// By distance, but the block's last two come from a side that has no spare vector otherwise: a
  /// value there would never grow into the block.
  std::vector<Offset> preferred_order(const Reals& inverse_values) const {
    Reals distances = inverse_values;
    for (double& value : distances) value = task_.distance(value_of(value));
    std::vector<Offset> order = order_by(distances);
    const auto spare = order.begin() + task_.wanted;
    const auto end = order.begin() + space_.width;
    for (const bool side : {false, true}) {
      const auto is_there = [&](Offset k) { return (inverse_values[k] > 0) == side; };
      for (auto place = end - 1; std::count_if(spare, end, is_there) < 2; --place) {
        const auto other = std::find_if(end, order.end(), is_there);
        if (other == order.end()) break;
        if (!is_there(*place)) std::iter_swap(place, other);
      }
    }
    return order;
  }

  void take_best_block() {
    const Offset width = space_.width;
    const Array x = space_.all.columns(0, used_);
    const Array images = images_.columns(0, used_);
    const Array mx = pencil_.times_mass(ctx_, x, space_.room);
    const SmallMatrix h = inner_products(ctx_, mx, images).symmetric();
    const GramBasis basis = gram_basis(inner_products(ctx_, mx, x).symmetric(), false);
    if (!h.is_finite() || basis.c.cols < width)
      task_.fail("the iteration overflows", "Scale the rows and columns");
    SmallEigen found = ritz_step(h, basis, width);
    found = found.chosen(preferred_order(found.values));
    const SmallMatrix c = block_and_steps(found, basis, width, first_);
    recombine(ctx_, x, c, 0, space_.room);
    recombine(ctx_, images, c, 0, space_.room);
    used_ = c.cols;
    inverse_values_.assign(found.values.begin(), found.values.begin() + width);

    const Array judged = space_.all.columns(0, task_.wanted + 1);
    const Projection own = project_onto(ctx_, pencil_.a, pencil_.mass(), judged, space_.room);
    pairs_ = {space_.block(), Reals(judged.cols), {}};
    for (Offset j = 0; j < judged.cols; ++j) pairs_.values[j] = own.a(j, j) / own.m(j, j);
    pairs_.residuals = pencil_residuals(ctx_, pencil_.a, pencil_.mass(), judged, pairs_.values,
                                        pencil_.weights, block_within(space_.room, judged.cols),
                                        block_within(space_.room, width, width));
    for (Offset j = judged.cols; j < width; ++j) pairs_.values.push_back(value_of(found.values[j]));
    judge_->assess(ctx_, pairs_);
  }

  /// False if the images are too inexact to show what the first unsettled vector still lacks.
  bool add_residuals() {
    if (++since_start_ > 20 && judge_->has_stalled(10)) return false;
    first_ = judge_->settled;
    const Offset active = space_.width - first_;
    const Array r = space_.all.columns(used_, active);
    copy(ctx_, images_.columns(first_, active), r);
    Reals factors(inverse_values_.begin() + first_, inverse_values_.end());
    for (double& factor : factors) factor = -factor;
    mix_columns(ctx_, factors, space_.all.columns(first_, active), Reals(active, 1), r);
    const Array own = r.columns(0, 1);
    const double square = column_products(ctx_, own, pencil_.times_mass(ctx_, own, space_.room))[0];
    if (since_start_ > 1 && std::sqrt(square) <= 1e-13 * std::abs(factors[0])) return false;
    const Offset before = used_;
    used_ = space_.orthonormalize(ctx_, before, before + active, 30);
    solve_for(before, used_ - before);
    return true;
  }

  /// A shift on an eigenvalue drowns the others in the solves' rounding, and one far from the
  /// centre favours the wrong ones.
  bool move_shift() {
    const double centre = task_.centre.value();
    const double reach = task_.distance(value_of(inverse_values_[task_.wanted]));
    const double offset = std::abs(inverse_.shift - centre);
    const double least = least_offset(task_, inverse_.factor.has_value());
    double largest = 0;
    for (const double value : inverse_values_) largest = std::max(largest, std::abs(value));
    const bool is_too_near = largest * reach > 1e4;
    const bool is_too_far = offset > 0.2 * reach && offset > 4 * least;
    if (!(is_too_near || is_too_far) || moves_ >= 6) return false;
    ++moves_;
    const double step = std::max(least, (0.011 + 0.0027 * moves_) * reach);
    const double shift = centre + (moves_ % 2 == 0 ? step : -step);
    const auto moved =
        inverse_.factor ? maker_.factored(ctx_, shift) : maker_.iterated(ctx_, shift, &inverse_);
    if (moved) inverse_ = *moved;
    return moved.has_value();
  }

  const Context& ctx_;
  EigenTask& task_;
  const Pencil& pencil_;
  const InverseMaker& maker_;
  ShiftedInverse& inverse_;
  SearchSpace space_;
  Array images_;
  std::optional<RitzJudge> judge_;
  RitzPairs pairs_;
  Reals inverse_values_;  // the block's Ritz values for S
  Offset used_ = 0;
  Offset first_ = 0;  // of the vectors whose residuals are in the space
  Offset since_start_ = 0;
  int moves_ = 0;
};

}  // namespace

RitzPairs nearest_pairs(const Context& ctx, EigenTask& task, const InverseMaker& maker,
                        ShiftedInverse& inverse) {
  return ShiftInvert(ctx, task, maker, inverse).run();
}

ShiftedInverse inverse_at_centre(const Context& ctx, const EigenTask& task,
                                 const InverseMaker& maker, bool factors) {
  const double centre = task.centre.value();
  double offset = least_offset(task, factors);
  if (!factors) return maker.iterated(ctx, centre - offset, nullptr);
  auto inverse = maker.factored(ctx, centre);
  for (int tries = 0; !inverse && tries < 4; ++tries, offset *= 100)
    inverse = maker.factored(ctx, centre - offset);
  if (!inverse) fail_eigen(task.op, "the matrix is singular for every shift near the given one");
  return *inverse;
}

}  // namespace spadix::detail
