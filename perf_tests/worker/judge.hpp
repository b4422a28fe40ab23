// Checks any library's answer to a system, with plain loops on the host.
#pragma once

#include "systems.hpp"

namespace perf {

struct Answer {
  std::vector<double> x;
  /// Of |x|^2, or empty.
  std::vector<double> gradient;
};

/// Reads and removes `found.x` and `found.gradient`. A file that is absent counts as empty.
Answer take_answer(const std::string& folder);

class Judge {
 public:
  /// Gradients are for `parameters`, and scaling those must scale the matrix alike. Both arguments
  /// must outlive the judge.
  Judge(const System& system, const std::vector<double>& parameters)
      : system_(system), parameters_(parameters) {}

  /// As JSON: `residual` is |b - A x| / |b|, `rounding` is eps | |A| |x| | / |b|, and `error` is
  /// the relative error of the gradient, which must also agree with the first that was judged.
  std::string fields(const Answer& answer);

 private:
  double gradient_error(const Answer& answer);

  const System& system_;
  const std::vector<double>& parameters_;
  std::vector<double> first_gradient_;
};

}  // namespace perf
