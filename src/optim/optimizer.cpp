#include <algorithm>
#include <spadix/backends/buffer_pool.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/conversion.hpp>
#include <spadix/formats/structure_algebra.hpp>
#include <spadix/optim/optimizer.hpp>

namespace spadix::detail {

void check_options(const char* op, const Method& method) {
  for (const auto& [name, value, limit] : method.options) {
    if (!(value >= 0 && value < limit)) {
      fail(op, name, " is ", value, " but must be at least 0 and below ", limit);
    }
  }
}

Optimizer::Optimizer(const Context& ctx, const Method& method,
                     const std::vector<Operand>& parameters)
    : ctx_(ctx), pooled_(ctx.with_pool()), method_(method) {
  for (const Operand& parameter : parameters) {
    const std::string name = join("parameter ", parameters_.size());
    check_operands(ctx_, method.name, {{name.c_str(), parameter}});
    for (std::size_t k = 0; k < parameters_.size(); ++k) {
      if (may_overlap(parameters_[k].operand.values, parameter.values)) {
        fail(method.name, name, " shares memory with parameter ", k);
      }
    }
    parameters_.push_back({parameter, {}});
  }
  set_method(method);
}

Array Optimizer::new_state(const Operand& parameter) const {
  const char* label = "spadix::optimizer::state";
  const Array& like = parameter.values;
  return like.has_unit_col_stride()
             ? scratch_array(ctx_, label, like.type, like.rows, like.cols)
             : scratch_array(ctx_, label, like.type, like.cols, like.rows).transposed();
}

void Optimizer::set_method(const Method& method) {
  check_options(method.name, method);
  for (Parameter& parameter : parameters_) {
    while (parameter.state.size() < method.state_count(method)) {
      parameter.state.push_back(new_state(parameter.operand));
      fill(ctx_, parameter.state.back(), 0);
    }
  }
  method_ = method;
}

Update Optimizer::update_for(const Parameter& parameter, const Operand& gradient) const {
  const Operand& p = parameter.operand;
  Update update{p.values, {}, gradient.values, {}, nullptr, nullptr};
  std::copy_n(parameter.state.begin(), method_.state_count(method_), update.state.begin());
  if (gradient.support == p.support) return update;

  const Operand g = gradient.support ? without_repeats(pooled_, gradient) : gradient;
  if (g.support && method_.lazy) {
    update.gradient = g.values;
    if (p.support) {
      const Mapped canonical = coalesced(ctx_, p.support.structure);
      update.found = lookup(ctx_, {canonical.structure, p.support.transposed}, g.support);
      update.stored = canonical.map;
    } else {
      update.at = g.support;
    }
    return update;
  }

  const auto scratch = [&](Offset rows, Offset cols) {
    return scratch_array(pooled_, "spadix::optimizer::gradient", p.values.type, rows, cols);
  };
  update.gradient = scratch(p.values.rows, p.values.cols);
  if (!p.support) {
    densify(pooled_, g.support, g.values, update.gradient);
  } else if (!g.support) {
    sample(pooled_, p.support, g.values, update.gradient);
  } else if (const Mapped canonical = coalesced(ctx_, p.support.structure); canonical.map) {
    const Array sums = scratch(1, canonical.structure->nnz);
    collect(pooled_, *lookup(ctx_, g.support, {canonical.structure, p.support.transposed}),
            g.values, sums);
    distribute(pooled_, *canonical.map, sums, update.gradient);
  } else {
    collect(pooled_, *lookup(ctx_, g.support, p.support), g.values, update.gradient);
  }
  return update;
}

void Optimizer::step(std::vector<Operand> gradients) {
  const char* op = method_.name;
  const Region region("spadix::optimizer::call");
  if (gradients.size() != parameters_.size()) {
    fail(op, "there are ", gradients.size(), " gradients for ", parameters_.size(), " parameters");
  }
  for (std::size_t k = 0; k < gradients.size(); ++k) {
    const Operand& parameter = parameters_[k].operand;
    Operand& gradient = gradients[k];
    if (parameter.rank == 1 && gradient.shape() == Shape{2, parameter.cols(), 1}) {
      gradient = gradient.transposed();
      gradient.rank = 1;
    }
    const std::string name = join("gradient ", k);
    check_shape(op, {name.c_str(), gradient}, parameter.shape(), "like its parameter");
    check_operands(ctx_, op, {{name.c_str(), gradient}}, {{"parameter", parameter}});
  }

  // Everything that can fail for want of memory comes before the first change.
  pooled_.pool()->next_round();
  std::vector<Update> updates;
  for (std::size_t k = 0; k < gradients.size(); ++k) {
    updates.push_back(update_for(parameters_[k], gradients[k]));
  }
  ++steps_;
  for (const Update& update : updates) method_.apply(ctx_, method_, steps_, update);
}

}  // namespace spadix::detail
