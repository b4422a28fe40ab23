#pragma once

#include <spadix/formats/dense.hpp>
#include <vector>

namespace spadix {

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

/// Kingma and Ba's Adam. At step t, for each value p with gradient g:
///   m = beta1 m + (1 - beta1) g,  v = beta2 v + (1 - beta2) g^2,
///   p -= learning_rate (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + epsilon).
class Adam {
 public:
  /// The parameters are views or sparse matrices, whose values are shared and updated in place.
  /// Throws Error for an option out of range, or parameters that share memory.
  template <class Exec, class... Parameters>
  Adam(const Exec& exec, const AdamOptions& options, const Parameters&... parameters)
      : ctx_(detail::make_context(exec)) {
    set_options(options);
    (add(detail::describe_output(parameters)), ...);
  }

  // Two copies would share their moments but count steps apart.
  Adam(const Adam&) = delete;
  Adam& operator=(const Adam&) = delete;
  Adam(Adam&&) = default;
  Adam& operator=(Adam&&) = default;
  ~Adam() = default;

  /// Takes one gradient for each parameter, of the same shape and, if it is sparse, the same
  /// pattern. Throws Error, and changes nothing, if one does not fit. Does not fence.
  template <class... Gradients>
  void step(const Gradients&... gradients) {
    update({detail::describe(gradients)...});
  }

  const AdamOptions& options() const { return options_; }
  /// Applies from the next step on, as for a learning-rate schedule.
  void set_options(const AdamOptions& options);

 private:
  struct Parameter {
    detail::Operand operand;
    detail::Array mean;
    detail::Array mean_square;
  };

  void add(const detail::Operand& parameter);
  void update(const std::vector<detail::Operand>& gradients);

  detail::Context ctx_;
  AdamOptions options_;
  std::vector<Parameter> parameters_;
  std::int64_t steps_ = 0;
};

}  // namespace spadix
