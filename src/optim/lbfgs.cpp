#include <algorithm>
#include <cmath>
#include <exception>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/optim/lbfgs.hpp>
#include <spadix/optim/line_search.hpp>
#include <utility>

namespace spadix {

using namespace detail;

namespace {

constexpr const char* op = "Lbfgs";
constexpr int most_failures = 8;
/// Fewer in a row also occur on the way into a narrow valley.
constexpr int least_short_steps = 5;

using Fact = Coordinator::Fact;

/// How many real parameters the values are.
Offset count_reals(const Array& values) {
  return values.size() * (is_complex(values.type) ? 2 : 1);
}

/// That many reals in a row, with the type and the shape of `like`.
Array shaped_like(const Array& reals, const Array& like) {
  Array shaped = reals.reshaped(like.rows, like.cols);
  shaped.type = like.type;
  shaped.members = like.members;
  shaped.member_stride = like.rows * like.cols;
  return shaped;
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

void Lbfgs::reset() {
  point_ = {};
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
  const std::vector<std::size_t>& listed = options_.replicated;
  double of_replicated = 0;
  double of_others = 0;
  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    (std::count(listed.begin(), listed.end(), k) > 0 ? of_replicated : of_others) +=
        inner_product(ctx_, part(a, k), part(b, k));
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
  Point point{x, {}, 0};
  coordinated(ctx_, [&] {
    move_to(x);
    ctx_.fence();
    const auto [loss, given] = evaluate();
    const std::vector<Operand> gradients = checked_gradients(ctx_, op, parameters_, given);
    point = {x, new_row(), loss};
    for (std::size_t k = 0; k < gradients.size(); ++k) {
      copy(ctx_, gradient_values(ctx_, parameters_[k], gradients[k]),
           shaped_like(part(point.gradient, k), parameters_[k].values));
    }
  });
  ++evaluations_;
  check_agreement(point);
  return point;
}

// The two-loop recursion. Without a history, a step downhill by a tenth of the parameters' length.
Array Lbfgs::direction() const {
  Array d = new_row();
  axpby(ctx_, -1, point_.gradient, 0, d);
  std::vector<double> alphas(history_.size());
  for (std::size_t k = history_.size(); k-- > 0;) {
    alphas[k] = dot(history_[k].s, d) / history_[k].sy;
    axpby(ctx_, -alphas[k], history_[k].y, 1, d);
  }
  const double size = norm_of(history_.empty() ? point_.x : history_.back().y);
  scale(
      ctx_,
      history_.empty() ? (size > 0 ? size / 10 : 1) / norm_of(d) : history_.back().sy / size / size,
      d);
  for (std::size_t k = 0; k < history_.size(); ++k) {
    const double beta = dot(history_[k].y, d) / history_[k].sy;
    axpby(ctx_, alphas[k] - beta, history_[k].s, 1, d);
  }
  return d;
}

std::optional<Lbfgs::Point> Lbfgs::search(const Evaluate& evaluate) {
  const Array d = direction();
  const double slope = dot(point_.gradient, d);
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
    return Trial{length, last.loss, dot(last.gradient, d)};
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
  const double gradient = norm_of(point_.gradient);
  if (gradient == 0) return true;
  if (gradient > options_.tolerance * first_norm_ ||
      (!has_stalled && short_steps_ < least_short_steps))
    return false;
  const double change = gradient * scale_of_point();
  const double loss = std::abs(point_.loss);
  const bool is_rounding = has_stalled && loss <= 16 * epsilon_of(point_.x.type) * change;
  return is_rounding || change <= std::sqrt(options_.tolerance) * std::max(loss, 1.0);
}

Lbfgs::Progress Lbfgs::iterate(const Evaluate& evaluate) {
  const Region region("spadix::lbfgs::call");
  // Before the first inner product, a coordinator must hear of any failure since the last step.
  coordinated(ctx_, [&] {
    if (parameters_.empty()) fail(op, "the optimizer has been moved from");
  });
  ctx_.pool()->next_round();
  if (!point_.x.owner) {
    const Array x = new_row();
    for (std::size_t k = 0; k < parameters_.size(); ++k)
      copy(ctx_, parameters_[k].values, shaped_like(part(x, k), parameters_[k].values));
    const Point first = evaluate_at(evaluate, x);
    first_norm_ = norm_of(first.gradient);
    if (!std::isfinite(first.loss + first_norm_))
      fail(op, "at the start the loss is ", first.loss, " and the gradient's norm ", first_norm_);
    point_ = first;
    least_scale_ = std::min(norm_of(x), 1.0);
    short_steps_ = 0;
    has_converged_ = first_norm_ == 0;
  }
  const auto progress = [&](Status otherwise) {
    return Progress{has_converged_ ? Status::converged : otherwise, point_.loss,
                    norm_of(point_.gradient), evaluations_};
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
