#include <cmath>
#include <spadix/backends/compat.hpp>
#include <spadix/backends/elementwise.hpp>
#include <spadix/optim/adam.hpp>

namespace spadix {
namespace detail {
namespace {

template <class Scalar>
struct AdamStep {
  Strided<Scalar> parameter;
  Strided<const Scalar> gradient;
  Strided<Scalar> mean;
  Strided<Scalar> mean_square;
  Scalar mean_weight;    // 1 - beta1
  Scalar square_weight;  // 1 - beta2
  Scalar step_size;      // learning_rate / (1 - beta1^t)
  Scalar root_scale;     // 1 / sqrt(1 - beta2^t)
  Scalar epsilon;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j) const {
    const Scalar g = gradient(i, j);
    const Scalar m = mean(i, j) + mean_weight * (g - mean(i, j));
    const Scalar v = mean_square(i, j) + square_weight * (g * g - mean_square(i, j));
    mean(i, j) = m;
    mean_square(i, j) = v;
    parameter(i, j) -= step_size * m / (math::sqrt(v) * root_scale + epsilon);
  }
};

/// The kernel and the moments follow the order of the parameter's memory.
Array oriented(const Array& array, const Array& parameter) {
  return parameter.has_unit_col_stride() ? array : array.transposed();
}

void check_option(const char* name, double value, double limit) {
  if (value >= 0 && value < limit) return;
  fail("Adam", name, " is ", value, " but must be at least 0 and below ", limit);
}

}  // namespace
}  // namespace detail

using namespace detail;

void Adam::set_options(const AdamOptions& options) {
  check_option("learning_rate", options.learning_rate, INFINITY);
  check_option("beta1", options.beta1, 1);
  check_option("beta2", options.beta2, 1);
  check_option("epsilon", options.epsilon, INFINITY);
  options_ = options;
}

void Adam::add(const Operand& parameter) {
  const std::string name = join("parameter ", parameters_.size());
  check_operands(ctx_, "Adam", {{name.c_str(), parameter}});
  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    if (may_overlap(parameters_[k].operand.values, parameter.values)) {
      fail("Adam", name, " shares memory with parameter ", k);
    }
  }
  const Array shape = oriented(parameter.values, parameter.values);
  const auto zeros = [&] {
    Array moment = scratch_array(ctx_, "spadix::adam::moment", shape.type, shape.rows, shape.cols);
    fill(ctx_, moment, 0);
    return moment;
  };
  parameters_.push_back({parameter, zeros(), zeros()});
}

void Adam::update(const std::vector<Operand>& gradients) {
  const Region region("spadix::adam::call");
  if (gradients.size() != parameters_.size()) {
    fail("Adam", "there are ", gradients.size(), " gradients for ", parameters_.size(),
         " parameters");
  }
  for (std::size_t k = 0; k < gradients.size(); ++k) {
    const Operand& parameter = parameters_[k].operand;
    const std::string name = join("gradient ", k);
    check_shape("Adam", {name.c_str(), gradients[k]}, parameter.shape(), "like its parameter");
    check_operands(ctx_, "Adam", {{name.c_str(), gradients[k]}}, {{"parameter", parameter}});
    if (!(gradients[k].support == parameter.support)) {
      fail("Adam", name,
           parameter.support ? " must share its parameter's pattern, as with_values gives"
                             : " is sparse but its parameter is dense");
    }
  }

  const auto t = static_cast<double>(++steps_);
  for (std::size_t k = 0; k < gradients.size(); ++k) {
    const Parameter& state = parameters_[k];
    const Array parameter = oriented(state.operand.values, state.operand.values);
    const Array gradient = oriented(gradients[k].values, state.operand.values);
    with_scalar(parameter.type, [&](auto zero) {
      using Scalar = decltype(zero);
      const AdamStep<Scalar> step{
          parameter.strided<Scalar>(),
          gradient.strided<const Scalar>(),
          state.mean.strided<Scalar>(),
          state.mean_square.strided<Scalar>(),
          static_cast<Scalar>(1 - options_.beta1),
          static_cast<Scalar>(1 - options_.beta2),
          static_cast<Scalar>(options_.learning_rate / (1 - std::pow(options_.beta1, t))),
          static_cast<Scalar>(1 / std::sqrt(1 - std::pow(options_.beta2, t))),
          static_cast<Scalar>(options_.epsilon)};
      for_elements(ctx_, "spadix::adam::step", parameter.rows, parameter.cols, step);
    });
  }
}

}  // namespace spadix
