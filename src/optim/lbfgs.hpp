#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <spadix/formats/dense.hpp>
#include <spadix/optim/parameters.hpp>

namespace spadix {

struct LbfgsOptions {
  /// How many past steps model the curvature. Each takes two copies of the parameters.
  int history = 10;
  /// To converge, the gradient's norm must be at most this times that at the start. With t its
  /// square root, the last five steps must also be under t |x|, and |gradient| |x| under
  /// t max(|loss|, 1).
  double tolerance = 1e-8;
  /// Of the objective, in one line search.
  int max_evaluations = 30;
  /// With a dist::Communicator: the positions, from 0, of the parameters that all ranks hold alike.
  /// Each rank holds its own part of the others.
  std::vector<std::size_t> replicated = {};
};

/// Limited-memory BFGS, with a line search for the strong Wolfe conditions (Nocedal and Wright,
/// Numerical Optimization).
class Lbfgs {
 public:
  enum class Status {
    moving,
    converged,
    stalled  // the line search finds no lower loss, as at the limit of rounding
  };

  /// At the parameters' present values.
  struct Progress {
    Status status;
    double loss;
    double gradient_norm;
    std::int64_t evaluations;  // so far
  };

  /// The parameters are as for the other optimizers, and of one precision. With a
  /// dist::Communicator in place of the instance, the ranks minimize one loss together.
  template <class Exec, class... Parameters>
  Lbfgs(const Exec& exec, const LbfgsOptions& options, const Parameters&... parameters)
      : Lbfgs(options, detail::make_context(exec), detail::operands<true>(parameters...)) {}

  Lbfgs(const Lbfgs&) = delete;
  Lbfgs& operator=(const Lbfgs&) = delete;
  Lbfgs(Lbfgs&&) = default;  // NOLINT(performance-noexcept-move-constructor): a deque's allocates
  Lbfgs& operator=(Lbfgs&&) = default;
  ~Lbfgs() = default;

  /// One iteration. `objective()` returns what value_and_grad does at the parameters' values: a
  /// tuple of the loss and their gradients. A trial whose loss is not finite, or that throws Error,
  /// is shortened. If that does not help, the step throws with the parameters where it began.
  /// Fences.
  template <class Objective>
  Progress step(const Objective& objective) {
    return iterate([&] {
      return std::apply(
          [](double loss, const auto&... gradients) {
            return Evaluation(loss, detail::operands<false>(gradients...));
          },
          objective());
    });
  }

  /// Forgets the history. Call it after changing the objective or the parameters between steps.
  void reset();

 private:
  using Evaluation = std::pair<double, std::vector<detail::Operand>>;
  using Evaluate = std::function<Evaluation()>;

  /// All the parameters' values in one row of reals, and the gradient there.
  struct Point {
    detail::Array x;
    detail::Array gradient;
    double loss;
  };
  struct Pair {
    detail::Array s;  // a step
    detail::Array y;  // the change in the gradient
    double sy;
  };

  Lbfgs(const LbfgsOptions& options, const detail::Context& ctx,
        std::vector<detail::Operand> parameters);

  void check_arguments();
  Progress iterate(const Evaluate& evaluate);
  detail::Array new_row() const;
  detail::Array part(const detail::Array& row, std::size_t parameter) const;
  double dot(const detail::Array& a, const detail::Array& b) const;
  double norm_of(const detail::Array& a) const;
  void check_agreement(const Point& point) const;
  void move_to(const detail::Array& x) const;
  Point evaluate_at(const Evaluate& evaluate, const detail::Array& x);
  detail::Array direction() const;
  std::optional<Point> search(const Evaluate& evaluate);
  double scale_of_point() const;
  bool is_stationary(bool has_stalled) const;

  detail::Context ctx_;
  LbfgsOptions options_;
  std::vector<detail::Operand> parameters_;
  std::vector<std::int64_t> starts_{0};  // of each parameter in a row, and then its length
  Point point_{};
  std::deque<Pair> history_;
  double first_norm_ = 0;
  double least_scale_ = 0;  // what |x| counts as when it nears 0
  int short_steps_ = 0;     // in a row
  bool has_converged_ = false;
  std::int64_t evaluations_ = 0;
};

}  // namespace spadix
