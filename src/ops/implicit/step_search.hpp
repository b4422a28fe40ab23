// Where Newton's method goes if its whole step falls short.
#pragma once

#include <spadix/ops/implicit/nonlinear_system.hpp>

namespace spadix::detail {

/// u - share d, for Newton's correction d. The share is 0 for u, and for a point in another
/// direction.
struct NewtonPoint {
  double share;
  Array u;
  Array f;
  double merit;
};

NewtonPoint point_along(const NonlinearSystem& system, const Array& u, double share,
                        const Array& d);

/// It remembers how the last searches of a run went.
class StepSearch {
 public:
  explicit StepSearch(const NonlinearSystem& system) : system_(system), space_(system.space) {}

  void note_whole_step() { short_steps_ = creeping_ = 0; }
  /// From the point of the system's Jacobian. There is none if no step lowers the merit.
  std::optional<NewtonPoint> next(const NewtonPoint& from, const NewtonPoint& whole,
                                  const Array& d);

 private:
  std::optional<NewtonPoint> backtracked(const NewtonPoint& from, NewtonPoint trial,
                                         const Array& d) const;
  std::optional<NewtonPoint> descended(const NewtonPoint& from) const;

  const NonlinearSystem& system_;
  const VectorSpace& space_;
  int short_steps_ = 0;  // in a row
  int creeping_ = 0;     // the same of those that hardly moved
  int leaps_ = 0;
  int descents_ = 0;
};

}  // namespace spadix::detail
