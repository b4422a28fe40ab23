#include <algorithm>
#include <cmath>
#include <spadix/optim/line_search.hpp>

namespace spadix::detail {
namespace {

/// The minimum of the cubic through two trials, kept away from both. If `b` failed, a point near
/// `a`.
double between(const Trial& a, const Trial& b) {
  const double width = b.length - a.length;
  const double d1 = a.slope + b.slope - 3 * (b.loss - a.loss) / width;
  const double d2 = std::copysign(std::sqrt(d1 * d1 - a.slope * b.slope), width);
  const double fraction = 1 - (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
  return a.length + width * (std::isfinite(fraction)           ? std::clamp(fraction, 0.1, 0.9)
                             : std::isfinite(b.loss + b.slope) ? 0.5
                                                               : 0.1);
}

}  // namespace

void search_line(const Trial& start, double first_length, int most_trials,
                 const std::function<Trial(double)>& trial_at, const std::function<void()>& keep) {
  constexpr double decrease = 1e-4;
  constexpr double flatness = 0.9;
  constexpr double growth = 4;
  constexpr double rounding = 1e-6;
  Trial best = start;
  std::optional<Trial> beyond;  // once it is set, a good length lies between it and the best
  double length = first_length;
  for (int count = 0; count < most_trials; ++count) {
    const Trial trial = trial_at(length);
    const bool is_finite = std::isfinite(trial.loss) && std::isfinite(trial.slope);
    if (!beyond && trial.slope < flatness * start.slope && trial.loss >= best.loss &&
        trial.loss - best.loss <= rounding * std::abs(best.loss)) {
      length *= growth * growth;  // the step is too short to show in the loss
      continue;
    }
    const double most = trial.bent_change ? start.loss + decrease * *trial.bent_change
                                          : start.loss + decrease * length * start.slope;
    if (!is_finite || trial.loss > most || trial.loss >= best.loss) {
      beyond = trial;
    } else {
      keep();
      if (std::abs(trial.slope) <= -flatness * start.slope) return;
      if (trial.bent_change && trial.slope > 0) return;
      if (trial.slope * (beyond ? beyond->length - best.length : 1) >= 0) beyond = best;
      best = trial;
    }
    length = beyond ? between(best, *beyond) : growth * length;
  }
}

}  // namespace spadix::detail
