#include <spadix/error.hpp>
#include <spadix/formats/conversion.hpp>
#include <spadix/formats/structure_algebra.hpp>
#include <spadix/optim/parameters.hpp>

namespace spadix::detail {

void check_parameters(const Context& ctx, const char* op, const std::vector<Operand>& parameters) {
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const std::string name = join("parameter ", k);
    check_operands(ctx, op, {{name.c_str(), parameters[k]}});
    for (std::size_t i = 0; i < k; ++i) {
      if (may_overlap(parameters[i].values, parameters[k].values))
        fail(op, name, " shares memory with parameter ", i);
    }
  }
}

void check_gradient_count(const char* op, std::size_t gradients, std::size_t parameters) {
  if (gradients != parameters)
    fail(op, "there are ", gradients, " gradients for ", parameters, " parameters");
}

Operand checked_gradient(const Context& ctx, const char* op, std::size_t index,
                         const Operand& parameter, Operand gradient) {
  if (parameter.rank == 1 && gradient.shape() == Shape{2, parameter.cols(), 1}) {
    gradient = gradient.transposed();
    gradient.rank = 1;
  }
  const std::string name = join("gradient ", index);
  check_shape(op, {name.c_str(), gradient}, parameter.shape(), "like its parameter");
  check_operands(ctx, op, {{name.c_str(), gradient}}, {{"parameter", parameter}});
  return gradient;
}

Array gradient_values(const Context& ctx, const Operand& parameter, const Operand& gradient) {
  const Support& at = parameter.support;
  if (gradient.support == at) return gradient.values;
  if (!at) return elements_of(ctx, gradient);

  const auto scratch = [&](Offset count) {
    return scratch_array(ctx, "spadix::optimizer::gradient", gradient.values.type, 1, count);
  };
  if (!gradient.support) {
    Array sampled = scratch(at.nnz());
    sample(ctx, at, gradient.values, sampled);
    return sampled;
  }
  const Operand g = without_repeats(ctx, gradient);
  const Mapped canonical = coalesced(ctx, at.structure);
  Array sums = scratch(canonical.structure->nnz);
  collect(ctx, *lookup(ctx, g.support, {canonical.structure, at.transposed}), g.values, sums);
  if (!canonical.map) return sums;
  Array values = scratch(at.nnz());
  distribute(ctx, *canonical.map, sums, values);
  return values;
}

}  // namespace spadix::detail
