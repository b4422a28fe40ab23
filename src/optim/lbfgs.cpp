#include <algorithm>
#include <cmath>
#include <exception>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/optim/lbfgs.hpp>
#include <utility>

namespace spadix {

using namespace detail;

namespace {

constexpr const char* op = "Lbfgs";
constexpr int most_failures = 8;
/// Fewer in a row also occur on the way into a narrow valley.
constexpr int least_short_steps = 5;
/// Of a pair's curvature. With less in the free elements, it says little about them.
constexpr double least_free_share = 1e-3;

using Fact = Coordinator::Fact;

/// How many real parameters the values are.
Offset count_reals(const Array& values) {
  return values.size() * (is_complex(values.type) ? 2 : 1);
}

}  // namespace

Lbfgs::Lbfgs(const LbfgsOptions& options, const Context& ctx, std::vector<Operand> parameters)
    : ctx_(ctx.with_pool()), options_(options), parameters_(std::move(parameters)) {
  coordinated(ctx_, [&] { check_arguments(); });
  Coordinator* coordinator = ctx_.coordinator();
  if (coordinator == nullptr) return;
  for (const double own : {options.tolerance, double(options.history),
                           double(options.max_evaluations), double(options.replicated.size())}) {
    coordinator->confirm(op, Fact::option, own, 0);
  }
}

void Lbfgs::check_arguments() {
  const LbfgsOptions& options = options_;
  if (options.history < 1 || options.max_evaluations < 1 || !(options.tolerance >= 0)) {
    fail(op, "history is ", options.history, ", max_evaluations ", options.max_evaluations,
         " and tolerance ", options.tolerance,
         ", but the first two must be at least 1, and the last at least 0");
  }
  if (parameters_.empty()) fail(op, "there are no parameters");
  check_parameters(ctx_, op, parameters_);
  for (const Operand& parameter : parameters_) {
    check_operands(ctx_, op, {{"parameter 0", parameters_[0]}, {"another", parameter}});
    starts_.push_back(starts_.back() + count_reals(parameter.values));
  }
  for (const std::size_t k : options.replicated) {
    if (k >= parameters_.size())
      fail(op, "replicated lists parameter ", k, ", but there are ", parameters_.size());
  }
}

bool Lbfgs::is_replicated(std::size_t parameter) const {
  return std::count(options_.replicated.begin(), options_.replicated.end(), parameter) > 0;
}

void Lbfgs::bound(std::int64_t parameter, const Bound& lower, const Bound& upper) {
  const char* call = "Lbfgs::set_bounds";
  const auto k = static_cast<std::size_t>(parameter);
  Coordinator* coordinator = ctx_.coordinator();
  Box own;
  Box all;
  double checksum = 0;
  coordinated(ctx_, [&] {
    if (parameters_.empty()) fail(call, "the optimizer has been moved from");
    if (k >= parameters_.size()) {
      fail(call, "there is no parameter ", parameter, ": they count from 0 to ",
           parameters_.size() - 1);
    }
    own = Box::of(ctx_, call, {join("parameter ", k).c_str(), parameters_[k]}, lower, upper);
    all = box_ ? *box_ : Box::unbounded(ctx_, own.lower.type, starts_.back());
    if (coordinator != nullptr && is_replicated(k)) checksum = own.checksum(ctx_);
  });
  if (coordinator != nullptr) {
    coordinator->confirm(call, Fact::option, double(k), 0);
    coordinator->confirm("Lbfgs::set_bounds of a replicated parameter", Fact::option, checksum, 0);
  }
  copy(ctx_, own.lower, part(all.lower, k));
  copy(ctx_, own.upper, part(all.upper, k));
  box_ = all;
  point_ = {};
}

void Lbfgs::reset() {
  point_ = {};
  first_norm_ = 0;
  history_.clear();
}

Array Lbfgs::new_row() const {
  return scratch_array(ctx_, "spadix::lbfgs::vector", real_type(parameters_[0].values.type), 1,
                       starts_.back());
}

Array Lbfgs::part(const Array& row, std::size_t parameter) const {
  return row.columns(starts_[parameter], starts_[parameter + 1] - starts_[parameter]);
}

double Lbfgs::dot(const Array& a, const Array& b) const {
  Coordinator* coordinator = ctx_.coordinator();
  if (coordinator == nullptr) return inner_product(ctx_, a, b);
  double of_replicated = 0;
  double of_others = 0;
  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    (is_replicated(k) ? of_replicated : of_others) += inner_product(ctx_, part(a, k), part(b, k));
  }
  return coordinator->inner_product(of_replicated, of_others);
}

double Lbfgs::norm_of(const Array& a) const {
  const double squares = dot(a, a);  // in double, which holds those of any float
  if (a.type == ScalarType::float32 || (squares > 0x1p-900 && squares < 0x1p900))
    return std::sqrt(squares);
  const double factor = squares < 1 ? 0x1p600 : 0x1p-600;
  const Array scaled = new_row();
  axpby(ctx_, factor, a, 0, scaled);
  return std::sqrt(dot(scaled, scaled)) / factor;
}

void Lbfgs::check_agreement(const Point& point) const {
  Coordinator* coordinator = ctx_.coordinator();
  if (coordinator == nullptr) return;
  coordinator->confirm(op, Fact::loss, point.loss, 0);
  for (const std::size_t k : options_.replicated)
    coordinator->confirm(op, Fact::gradient_norm, length_of(ctx_, part(point.gradient, k)), k);
}

void Lbfgs::move_to(const Array& x) const {
  for (std::size_t k = 0; k < parameters_.size(); ++k)
    copy(ctx_, shaped_like(part(x, k), parameters_[k].values), parameters_[k].values);
}

Lbfgs::Point Lbfgs::evaluate_at(const Evaluate& evaluate, const Array& x) {
  Point point{};
  coordinated(ctx_, [&] {
    move_to(x);
    ctx_.fence();
    const auto [loss, given] = evaluate();
    const std::vector<Operand> gradients = checked_gradients(ctx_, op, parameters_, given);
    point = {x, new_row(), loss, {}};
    for (std::size_t k = 0; k < gradients.size(); ++k) {
      copy(ctx_, gradient_values(ctx_, parameters_[k], gradients[k]),
           shaped_like(part(point.gradient, k), parameters_[k].values));
    }
    point.projected = box_ ? new_row() : point.gradient;
    if (!box_) return;
    const Array free = box_->free_at(ctx_, x, point.gradient, -1);
    keep_free(ctx_, free, point.gradient, point.projected);
    clear_held_infinities(ctx_, free, point.gradient);  // as of a square root at 0
  });
  ++evaluations_;
  check_agreement(point);
  return point;
}

// Without a history, a step goes downhill by a tenth of the parameters' length.
double Lbfgs::first_scale() const {
  const double size = norm_of(point_.x);
  return (size > 0 ? size / 10 : 1) / norm_of(point_.projected);
}

double Lbfgs::scale_of(const Pair& pair) const {
  const double size = norm_of(pair.y);
  return pair.sy / size / size;
}

// The two-loop recursion, on the free elements if some are held. With no pair to go by, it scales
// the gradient by `otherwise`.
Array Lbfgs::newton_step(const Array* free, double otherwise) const {
  const auto confine = [&](const Array& v) {
    if (free != nullptr) keep_free(ctx_, *free, v, v);
  };
  Array d = new_row();
  axpby(ctx_, -1, point_.gradient, 0, d);
  confine(d);
  std::vector<double> alphas(history_.size());
  std::vector<double> curvatures(history_.size());  // 0 for a pair that is passed over
  std::optional<double> factor;
  for (std::size_t k = history_.size(); k-- > 0;) {
    Pair pair = history_[k];
    if (free != nullptr) {
      pair.y = new_row();
      keep_free(ctx_, *free, history_[k].y, pair.y);
      pair.sy = dot(pair.s, pair.y);
      if (!(pair.sy > least_free_share * history_[k].sy)) continue;
    }
    if (!factor) factor = scale_of(pair);
    curvatures[k] = pair.sy;
    alphas[k] = dot(pair.s, d) / pair.sy;
    axpby(ctx_, -alphas[k], pair.y, 1, d);
  }
  scale(ctx_, factor.value_or(otherwise), d);
  for (std::size_t k = 0; k < history_.size(); ++k) {
    if (curvatures[k] == 0) continue;
    const double beta = dot(history_[k].y, d) / curvatures[k];
    axpby(ctx_, alphas[k] - beta, history_[k].s, 1, d);
    confine(d);
  }
  return d;
}

// An element that a plain gradient step takes to its bound is held out of the model, and takes that
// step. In the model it would steer the others by a move that it cannot make.
Array Lbfgs::direction() const {
  if (!box_) return newton_step(nullptr, history_.empty() ? first_scale() : 0);
  const double plain = history_.empty() ? first_scale() : scale_of(history_.back());
  const Array free = box_->free_along(ctx_, point_.x, point_.gradient, -plain);
  Array d = newton_step(&free, plain);
  const Array held = new_row();
  keep_free(ctx_, free, point_.projected, held);
  axpby(ctx_, 1, point_.projected, -1, held);
  axpby(ctx_, -plain, held, 1, d);
  keep_free(ctx_, box_->free_at(ctx_, point_.x, d, 1), d, d);
  return d;
}

Trial Lbfgs::trial_of(const Point& point, const Array& d, double length) const {
  if (!box_) return {length, point.loss, dot(point.gradient, d)};
  const Array v = new_row();
  keep_free(ctx_, box_->free_at(ctx_, point.x, d, 1), d, v);
  Trial trial{length, point.loss, dot(point.gradient, v)};
  axpby(ctx_, -1, d, 1, v);
  if (norm_of(v) == 0) return trial;
  copy(ctx_, point.x, v);
  axpby(ctx_, -1, point_.x, 1, v);
  trial.bent_change = dot(point_.gradient, v);
  return trial;
}

std::optional<Lbfgs::Point> Lbfgs::search(const Evaluate& evaluate) {
  const Array d = direction();
  const double slope = dot(point_.gradient, d);
  std::optional<Point> best;
  if (!(slope < 0) || (box_ && std::isinf(slope))) return best;
  Point last{};
  std::exception_ptr failure;
  int failures = 0;
  const auto trial_at = [&](double length) {
    const Array x = new_row();
    copy(ctx_, point_.x, x);
    axpby(ctx_, length, d, 1, x);
    if (box_) box_->project(ctx_, x);
    try {
      last = evaluate_at(evaluate, x);
    } catch (const Error&) {  // as from a solve, where the step has gone too far
      failure = std::current_exception();
      if (++failures == most_failures && !best) throw;
      return Trial{length, NAN, NAN};
    }
    return trial_of(last, d, length);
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

double Lbfgs::scale_of_point() const { return std::max(norm_of(point_.x), least_scale_); }

// A steep start makes the first test alone meaningless. The loss must be level too, which a narrow
// valley's floor is not, and the steps must have died down, which they have not on a long slope of
// a loss that is merely small.
bool Lbfgs::is_stationary(bool has_stalled) const {
  const double gradient = norm_of(point_.projected);
  if (gradient == 0) return true;
  if (gradient > options_.tolerance * first_norm_ ||
      (!has_stalled && short_steps_ < least_short_steps))
    return false;
  const double change = gradient * scale_of_point();
  const double loss = std::abs(point_.loss);
  const bool is_rounding = has_stalled && loss <= 16 * epsilon_of(point_.x.type) * change;
  return is_rounding || change <= std::sqrt(options_.tolerance) * std::max(loss, 1.0);
}

void Lbfgs::start(const Evaluate& evaluate) {
  const Array x = new_row();
  for (std::size_t k = 0; k < parameters_.size(); ++k)
    copy(ctx_, parameters_[k].values, shaped_like(part(x, k), parameters_[k].values));
  if (box_) {
    box_->project(ctx_, x);
    if (std::isnan(dot(x, x))) fail(op, "at the start a parameter holds NaN, which no bounds hold");
  }
  const Point first = evaluate_at(evaluate, x);
  const double norm = norm_of(first.projected);
  if (!std::isfinite(first.loss + norm))
    fail(op, "at the start the loss is ", first.loss, " and the gradient's norm ", norm);
  first_norm_ = std::max(first_norm_, norm);  // new bounds do not tighten the tolerance
  point_ = first;
  least_scale_ = std::min(norm_of(x), 1.0);
  short_steps_ = 0;
  has_converged_ = norm == 0;
}

Lbfgs::Progress Lbfgs::iterate(const Evaluate& evaluate) {
  const Region region("spadix::lbfgs::call");
  // Before the first inner product, a coordinator must hear of any failure since the last step.
  coordinated(ctx_, [&] {
    if (parameters_.empty()) fail(op, "the optimizer has been moved from");
  });
  ctx_.pool()->next_round();
  if (!point_.x.owner) start(evaluate);
  const auto progress = [&](Status otherwise) {
    return Progress{has_converged_ ? Status::converged : otherwise, point_.loss,
                    norm_of(point_.projected), evaluations_};
  };
  if (has_converged_) return progress(Status::converged);

  std::optional<Point> next = search(evaluate);
  if (!next && !history_.empty()) {
    history_.clear();
    next = search(evaluate);
  }
  if (next) {
    // The old point's arrays become the differences.
    const Point old = std::exchange(point_, *next);
    move_to(point_.x);
    axpby(ctx_, 1, point_.x, -1, old.x);
    axpby(ctx_, 1, point_.gradient, -1, old.gradient);
    const bool is_short = norm_of(old.x) <= std::sqrt(options_.tolerance) * scale_of_point();
    short_steps_ = is_short ? short_steps_ + 1 : 0;
    const double sy = dot(old.x, old.gradient);
    if (sy > 0) history_.push_back({old.x, old.gradient, sy});
    if (history_.size() > static_cast<std::size_t>(options_.history)) history_.pop_front();
  } else {
    move_to(point_.x);
  }
  has_converged_ = is_stationary(!next);
  return progress(next ? Status::moving : Status::stalled);
}

}  // namespace spadix
