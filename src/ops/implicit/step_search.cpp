#include <algorithm>
#include <cmath>
#include <spadix/ops/implicit/step_search.hpp>
#include <spadix/ops/pointwise/vectors.hpp>

namespace spadix::detail {
namespace {

/// For a share of a step of that length, from a point of that size.
bool step_creeps(double share, double length, double size) {
  return share < 1e-3 && share * length <= 1e-3 * size;
}

}  // namespace

NewtonPoint point_along(const NonlinearSystem& system, const Array& u, double share,
                        const Array& d) {
  const Array point = system.moved(u, -share, d);
  const Array f = system.tried(point);
  return {share, point, f,
          std::isfinite(system.space.largest(point)) ? system.merit_of(f) : INFINITY};
}

/// Shortens the step until the residual falls enough, by a parabola where that has one to go by.
std::optional<NewtonPoint> StepSearch::backtracked(const NewtonPoint& from, NewtonPoint trial,
                                                   const Array& d) const {
  constexpr int most_trials = 320;     // to cross the range of a double
  constexpr double sufficient = 1e-4;  // Armijo's share of the decrease that is promised
  const double size = space_.largest(from.u);
  const double length = space_.largest(d);
  for (int count = 0; count < most_trials; ++count) {
    const double share = trial.share;
    // On a plateau, a long step is progress even if rounding hides the decrease.
    if (trial.merit <= (1 - sufficient * share) * from.merit &&
        (trial.merit < from.merit || !step_creeps(share, length, size))) {
      return trial;
    }
    const double ratio = trial.merit / from.merit;
    const double least = share * share / (ratio * ratio - 1 + 2 * share);
    const double shorter = std::clamp(least, share / 10, share / 2);
    if (!(shorter * length > epsilon_of(space_.type) * size)) break;
    trial = point_along(system_, from.u, shorter, d);
  }
  return std::nullopt;
}

/// A step down the merit's gradient, from the length at which the linearization is least.
std::optional<NewtonPoint> StepSearch::descended(const NewtonPoint& from) const {
  const Array rows = system_.jacobian.row_sizes();
  const Array d = system_.times(space_.quotient(space_.quotient(from.f, rows), rows), true);
  const double ratio = system_.length_of(d) / system_.merit_of(system_.times(d));
  if (!std::isnormal(ratio)) return std::nullopt;
  scale(space_.ctx, ratio * ratio, d);
  std::optional<NewtonPoint> found = backtracked(from, point_along(system_, from.u, 1, d), d);
  if (found) found->share = 0;
  return found;
}

std::optional<NewtonPoint> StepSearch::next(const NewtonPoint& from, const NewtonPoint& whole,
                                            const Array& d) {
  constexpr int most_short_steps = 2;
  constexpr int most_creeping = 4;
  constexpr int most_leaps = 3;
  constexpr int most_descents = 3;  // on a fine grid they gain little
  const double size = space_.largest(from.u);
  const double length = space_.largest(d);
  std::optional<NewtonPoint> found = backtracked(from, whole, d);
  const bool is_short = !found || found->share < 0.05;

  // A step that is long beside u comes from a nearly singular Jacobian, and may point anywhere.
  const bool is_long = length > 10 * size;
  if (is_long && is_short && descents_ < most_descents && size > 0 && space_.dimension() > 1) {
    std::optional<NewtonPoint> other = descended(from);
    const double gain = std::max(found ? 10 * (from.merit - found->merit) : 0, 1e-3 * from.merit);
    if (other && from.merit - other->merit > gain) {
      ++descents_;
      return other;
    }
  }

  short_steps_ = is_short ? short_steps_ + 1 : 0;
  creeping_ = found && step_creeps(found->share, length, size) ? creeping_ + 1 : 0;
  // A stiff kink, such as a penalty for contact, stops each short step just before it, and only a
  // whole one crosses it. Beyond a kink the residual grows as a low power. From far up an
  // exponential, as a diode has, it would take hundreds of steps to come down.
  const bool is_stuck = !found || short_steps_ > most_short_steps;
  if (is_stuck && !is_long && leaps_ < most_leaps && std::isfinite(whole.merit) &&
      whole.merit <= 16 * point_along(system_, from.u, 0.5, d).merit) {
    ++leaps_;
    note_whole_step();
    return whole;
  }
  if (creeping_ > most_creeping) return std::nullopt;
  return found;
}

}  // namespace spadix::detail
