#include <algorithm>
#include <cmath>
#include <exception>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/grad/ir/peers.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/optim/lbfgs.hpp>
#include <spadix/optim/line_search.hpp>
#include <utility>

namespace spadix {

using namespace detail;

namespace {

constexpr const char* op = "Lbfgs";
constexpr int most_failures = 8;
/// Ranks with different numbers of threads may round a norm differently.
constexpr double most_rounding = 1e-6;

bool is_same_on_all(Peers& peers, double own) {
  const double largest = peers.largest(own);
  return peers.largest(own == largest || std::isnan(own) ? 0 : 1) == 0;
}

}  // namespace

Lbfgs::Lbfgs(const LbfgsOptions& options, const Context& ctx, std::vector<Operand> parameters)
    : ctx_(ctx.with_pool()), options_(options), parameters_(std::move(parameters)) {
  run_together(ctx_, [&] { check_arguments(); });
  Peers* peers = ctx_.peers();
  if (peers == nullptr) return;
  for (const double own : {options.tolerance, double(options.history),
                           double(options.max_evaluations), double(options.replicated.size())}) {
    if (!is_same_on_all(*peers, own)) fail(op, "the options differ between the ranks");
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
    starts_.push_back(starts_.back() + parameter.values.size());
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
  return scratch_array(ctx_, "spadix::lbfgs::vector", parameters_[0].values.type, 1,
                       starts_.back());
}

Array Lbfgs::part(const Array& row, std::size_t parameter) const {
  const Array& like = parameters_[parameter].values;
  return row.columns(starts_[parameter], like.size()).reshaped(like.rows, like.cols);
}

double Lbfgs::dot(const Array& a, const Array& b) const {
  Peers* peers = ctx_.peers();
  if (peers == nullptr) return inner_product(ctx_, a, b);
  const std::vector<std::size_t>& replicated = options_.replicated;
  double own = 0;
  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    if (peers->is_first() || std::count(replicated.begin(), replicated.end(), k) == 0)
      own += inner_product(ctx_, part(a, k), part(b, k));
  }
  return peers->total(own);
}

double Lbfgs::norm_of(const Array& a) const { return std::sqrt(dot(a, a)); }

// Ranks that saw different losses would take different branches, and wait for each other for ever.
void Lbfgs::check_agreement(const Point& point) const {
  Peers* peers = ctx_.peers();
  if (peers == nullptr) return;
  if (!is_same_on_all(*peers, point.loss))
    fail(op,
         "the loss differs between the ranks: make it with dist::sum, from values that are "
         "replicated");
  for (const std::size_t k : options_.replicated) {
    const double own = length_of(ctx_, part(point.gradient, k));
    const double largest = peers->largest(own);
    const double least = -peers->largest(-own);
    if (std::isfinite(largest) && largest - least > most_rounding * largest) {
      fail(op, "the gradient of the replicated parameter ", k,
           " differs between the ranks: pass the parameter through dist::replicate");
    }
  }
}

void Lbfgs::move_to(const Array& x) const {
  for (std::size_t k = 0; k < parameters_.size(); ++k)
    copy(ctx_, part(x, k), parameters_[k].values);
}

Lbfgs::Point Lbfgs::evaluate_at(const Evaluate& evaluate, const Array& x) {
  Point point{x, {}, 0};
  run_together(ctx_, [&] {
    move_to(x);
    ctx_.fence();
    const auto [loss, given] = evaluate();
    const std::vector<Operand> gradients = checked_gradients(ctx_, op, parameters_, given);
    point = {x, new_row(), loss};
    for (std::size_t k = 0; k < gradients.size(); ++k) {
      copy(ctx_, gradient_values(ctx_, parameters_[k], gradients[k]), part(point.gradient, k));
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
  const double size = history_.empty() ? norm_of(point_.x) : 0;
  scale(ctx_,
        history_.empty() ? (size > 0 ? size / 10 : 1) / norm_of(d)
                         : history_.back().sy / dot(history_.back().y, history_.back().y),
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

Lbfgs::Progress Lbfgs::iterate(const Evaluate& evaluate) {
  const Region region("spadix::lbfgs::call");
  // The ranks meet before their first inner product, in case one has failed since the last step.
  run_together(ctx_, [&] {
    if (parameters_.empty()) fail(op, "the optimizer has been moved from");
  });
  ctx_.pool()->next_round();
  if (!point_.x.owner) {
    const Array x = new_row();
    for (std::size_t k = 0; k < parameters_.size(); ++k)
      copy(ctx_, parameters_[k].values, part(x, k));
    const Point first = evaluate_at(evaluate, x);
    first_norm_ = norm_of(first.gradient);
    if (!std::isfinite(first.loss + first_norm_))
      fail(op, "at the start the loss is ", first.loss, " and the gradient's norm ", first_norm_);
    point_ = first;
  }
  const auto progress = [&](Status otherwise) {
    const double norm = norm_of(point_.gradient);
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
    const Point old = std::exchange(point_, *next);
    move_to(point_.x);
    axpby(ctx_, 1, point_.x, -1, old.x);
    axpby(ctx_, 1, point_.gradient, -1, old.gradient);
    const double sy = dot(old.x, old.gradient);
    if (sy > 0) history_.push_back({old.x, old.gradient, sy});
    if (history_.size() > static_cast<std::size_t>(options_.history)) history_.pop_front();
  } else {
    move_to(point_.x);
  }
  return progress(next ? Status::moving : Status::stalled);
}

}  // namespace spadix
