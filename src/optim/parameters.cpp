#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/overlap.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/optim/parameters.hpp>

namespace spadix::detail {
namespace {

std::vector<const Array*> arrays_of(const std::vector<Operand>& first,
                                    const std::vector<Operand>& second = {}) {
  std::vector<const Array*> arrays;
  for (const auto* list : {&first, &second}) {
    for (const Operand& operand : *list) arrays.push_back(&operand.values);
  }
  return arrays;
}

}  // namespace

void check_parameters(const Context& ctx, const char* op, const std::vector<Operand>& parameters) {
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    check_operands(ctx, op, {}, {{join("parameter ", k).c_str(), parameters[k]}});
    if (parameters[k].conjugated)
      fail(op, "parameter ", k, " is a conjugate_transposed, which stores no values of its own");
  }
  if (const auto pair = find_overlap(arrays_of(parameters), parameters.size())) {
    fail(op, "parameter ", pair->second, " shares memory with parameter ", pair->first);
  }
}

std::vector<Operand> checked_gradients(const Context& ctx, const char* op,
                                       const std::vector<Operand>& parameters,
                                       std::vector<Operand> gradients) {
  const std::size_t count = parameters.size();
  if (gradients.size() != count) {
    fail(op, "there are ", gradients.size(), " gradients for ", count, " parameters");
  }
  for (std::size_t k = 0; k < count; ++k) {
    Operand& gradient = gradients[k];
    if (parameters[k].rank == 1 && gradient.shape() == Shape{2, parameters[k].cols(), 1}) {
      gradient = gradient.transposed();
      gradient.rank = 1;
    }
    const std::string name = "gradient " + std::to_string(k);
    check_shape(op, {name.c_str(), gradient}, parameters[k].shape(), "like its parameter");
    check_operands(ctx, op, {{name.c_str(), gradient}, {"its parameter", parameters[k]}});
    if (gradient.values.type != parameters[k].values.type) {
      fail(op, name, " holds ", name_of(gradient.values.type), " but its parameter holds ",
           name_of(parameters[k].values.type));
    }
  }
  if (const auto pair = find_overlap(arrays_of(parameters, gradients), count)) {
    fail(op, "gradient ", pair->second - count, " shares memory with parameter ", pair->first);
  }
  return gradients;
}

Array shaped_like(const Array& reals, const Array& like) {
  Array shaped = reals.reshaped(like.rows, like.cols);
  shaped.type = like.type;
  shaped.members = like.members;
  shaped.member_stride = like.rows * like.cols;
  return shaped;
}

Array gradient_values(const Context& ctx, const Operand& parameter, const Operand& gradient) {
  if (gradient.conjugated)
    return gradient_values(ctx, parameter, without_conjugation(ctx, gradient));
  const Support& at = parameter.support;
  if (gradient.support == at) return gradient.values;
  if (!at) return elements_of(ctx, gradient);

  const auto scratch = [&](Offset count) {
    return scratch_array(ctx, "spadix::optimizer::gradient", gradient.values.type, 1, count);
  };
  if (!gradient.support) {
    Array sampled = scratch(at.nnz());
    convert_values(ctx, gradient, {at, sampled});
    return sampled;
  }
  const Operand g = without_repeats(ctx, gradient);
  const Mapped canonical = coalesced(ctx, at.structure);
  Array sums = scratch(canonical.structure->nnz);
  const EntryMapPtr found = lookup(ctx, g.support, {canonical.structure, at.transposed});
  move_parts(g.values, sums,
             [&](const Array& from, const Array& to) { collect(ctx, *found, from, to); });
  if (!canonical.map) return sums;
  Array values = scratch(at.nnz());
  move_parts(sums, values, [&](const Array& from, const Array& to) {
    distribute(ctx, *canonical.map, from, to);
  });
  return values;
}

}  // namespace spadix::detail
