#pragma once

#include <functional>
#include <optional>

namespace spadix::detail {

/// The loss and its slope at a step length.
struct Trial {
  double length;
  double loss;
  double slope;
  /// If bounds have bent the line by now: the change in the loss that the first gradient predicts.
  std::optional<double> bent_change = std::nullopt;
};

/// Looks for a length that meets the strong Wolfe conditions, starting from `first_length`.
/// `start`, at length 0, has a negative slope. `keep` is called after each trial that is the best
/// so far, so the last one kept is the result; if none is, no lower loss was found. A bent line
/// may be lowest at a corner, so there the weak conditions are enough.
void search_line(const Trial& start, double first_length, int most_trials,
                 const std::function<Trial(double)>& trial_at, const std::function<void()>& keep);

}  // namespace spadix::detail
