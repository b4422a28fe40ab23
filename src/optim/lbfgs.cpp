#include <cmath>
#include <exception>
#include <spadix/backends/buffer_pool.hpp>
#include <spadix/ops/vectors.hpp>
#include <spadix/optim/lbfgs.hpp>
#include <spadix/optim/line_search.hpp>

namespace spadix {

using namespace detail;

namespace {
constexpr const char* op = "Lbfgs";
constexpr int most_failures = 8;
}  // namespace

Lbfgs::Lbfgs(const LbfgsOptions& options, const Context& ctx, std::vector<Operand> parameters)
    : ctx_(ctx.with_pool()), options_(options), parameters_(std::move(parameters)) {
  if (options.history < 1 || options.max_evaluations < 1 || !(options.tolerance >= 0)) {
    fail(op, "history is ", options.history, ", max_evaluations ", options.max_evaluations,
         " and tolerance ", options.tolerance,
         ", but the first two must be at least 1, and the last at least 0");
  }
  if (parameters_.empty()) fail(op, "there are no parameters");
  check_parameters(ctx_, op, parameters_);
  for (const Operand& parameter : parameters_) {
    check_operands(ctx_, op, {{"parameter 0", parameters_[0]}, {"another", parameter}});
    starts_.push_back(starts_.back() + parameter.values.size());
  }
}

void Lbfgs::reset() {
  point_ = {};
  history_.clear();
}

Array Lbfgs::new_row() const {
  return scratch_array(ctx_, "spadix::lbfgs::vector", parameters_[0].values.type, 1,
                       starts_.back());
}

Array Lbfgs::part(const Array& row, std::size_t parameter) const {
  const Array& like = parameters_[parameter].values;
  return row.columns(starts_[parameter], like.size()).reshaped(like.rows, like.cols);
}

void Lbfgs::move_to(const Array& x) const {
  for (std::size_t k = 0; k < parameters_.size(); ++k)
    copy(ctx_, part(x, k), parameters_[k].values);
}

Lbfgs::Point Lbfgs::evaluate_at(const Evaluate& evaluate, const Array& x) {
  move_to(x);
  ctx_.fence();
  const auto [loss, gradients] = evaluate();
  ++evaluations_;
  check_gradient_count(op, gradients.size(), parameters_.size());
  Point point{x, new_row(), loss};
  for (std::size_t k = 0; k < gradients.size(); ++k) {
    const Operand gradient = checked_gradient(ctx_, op, k, parameters_[k], gradients[k]);
    copy(ctx_, gradient_values(ctx_, parameters_[k], gradient), part(point.gradient, k));
  }
  return point;
}

// The two-loop recursion. Without a history, a step downhill by a tenth of the parameters' length.
Array Lbfgs::direction() const {
  Array d = new_row();
  axpby(ctx_, -1, point_.gradient, 0, d);
  std::vector<double> alphas(history_.size());
  for (std::size_t k = history_.size(); k-- > 0;) {
    alphas[k] = inner_product(ctx_, history_[k].s, d) / history_[k].sy;
    axpby(ctx_, -alphas[k], history_[k].y, 1, d);
  }
  const double size = history_.empty() ? length_of(ctx_, point_.x) : 0;
  scale(ctx_,
        history_.empty()
            ? (size > 0 ? size / 10 : 1) / length_of(ctx_, d)
            : history_.back().sy / inner_product(ctx_, history_.back().y, history_.back().y),
        d);
  for (std::size_t k = 0; k < history_.size(); ++k) {
    const double beta = inner_product(ctx_, history_[k].y, d) / history_[k].sy;
    axpby(ctx_, alphas[k] - beta, history_[k].s, 1, d);
  }
  return d;
}

std::optional<Lbfgs::Point> Lbfgs::search(const Evaluate& evaluate) {
  const Array d = direction();
  const double slope = inner_product(ctx_, point_.gradient, d);
  std::optional<Point> best;
  if (!(slope < 0)) return best;
  Point last{};
  std::exception_ptr failure;
  int failures = 0;
  const auto trial_at = [&](double length) {
    const Array x = new_row();
    copy(ctx_, point_.x, x);
    axpby(ctx_, length, d, 1, x);
    try {
      last = evaluate_at(evaluate, x);
    } catch (const Error&) {  // as from a solve, where the step has gone too far
      failure = std::current_exception();
      if (++failures == most_failures && !best) throw;
      return Trial{length, NAN, NAN};
    }
    return Trial{length, last.loss, inner_product(ctx_, last.gradient, d)};
  };
  try {
    search_line({0, point_.loss, slope}, 1, options_.max_evaluations, trial_at,
                [&] { best = last; });
    if (failure && !best) std::rethrow_exception(failure);
  } catch (...) {
    move_to(point_.x);
    throw;
  }
  return best;
}

Lbfgs::Progress Lbfgs::iterate(const Evaluate& evaluate) {
  const Region region("spadix::lbfgs::call");
  ctx_.pool()->next_round();
  if (!point_.x.owner) {
    const Array x = new_row();
    for (std::size_t k = 0; k < parameters_.size(); ++k)
      copy(ctx_, parameters_[k].values, part(x, k));
    const Point first = evaluate_at(evaluate, x);
    first_norm_ = length_of(ctx_, first.gradient);
    if (!std::isfinite(first.loss + first_norm_))
      fail(op, "at the start the loss is ", first.loss, " and the gradient's norm ", first_norm_);
    point_ = first;
  }
  const auto progress = [&](Status otherwise) {
    const double norm = length_of(ctx_, point_.gradient);
    return Progress{norm <= options_.tolerance * first_norm_ ? Status::converged : otherwise,
                    point_.loss, norm, evaluations_};
  };
  if (const Progress before = progress(Status::moving); before.status == Status::converged)
    return before;

  std::optional<Point> next = search(evaluate);
  if (!next && !history_.empty()) {
    history_.clear();
    next = search(evaluate);
  }
  if (next) {
    // The old point's arrays become the differences.
    axpby(ctx_, 1, next->x, -1, point_.x);
    axpby(ctx_, 1, next->gradient, -1, point_.gradient);
    const double sy = inner_product(ctx_, point_.x, point_.gradient);
    if (sy > 0) history_.push_back({point_.x, point_.gradient, sy});
    if (history_.size() > static_cast<std::size_t>(options_.history)) history_.pop_front();
    point_ = *next;
  }
  move_to(point_.x);
  return progress(next ? Status::moving : Status::stalled);
}

}  // namespace spadix
