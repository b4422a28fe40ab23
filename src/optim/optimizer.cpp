#include <algorithm>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/optim/optimizer.hpp>
#include <spadix/optim/real_updates.hpp>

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
  coordinated(ctx_, [&] {
    check_parameters(ctx, method.name, parameters);
    for (const Operand& parameter : parameters) parameters_.push_back({parameter, {}});
    set_method(method);
  });
}

Array Optimizer::new_state(const Operand& parameter) const {
  return laid_out_like(ctx_, "spadix::optimizer::state", parameter.values);
}

const Method& Optimizer::method() const {
  if (method_.options.empty()) fail(method_.name, "the optimizer has been moved from");
  return method_;
}

void Optimizer::set_method(const Method& method) {
  coordinated(ctx_, [&] { check_options(this->method().name, method); });
  for (Parameter& parameter : parameters_) {
    while (parameter.state.size() < method.state_count(method)) {
      const Array zeros = new_state(parameter.operand);
      fill(ctx_, zeros, 0);
      parameter.state.push_back(zeros);
    }
  }
  method_ = Method(method);  // whole or not at all
}

Update Optimizer::update_for(const Parameter& parameter, const Operand& gradient) const {
  const Operand& p = parameter.operand;
  Update update{p.values, {}, gradient.values, {}, nullptr, nullptr};
  std::copy_n(parameter.state.begin(), method_.state_count(method_), update.state.begin());
  if (!method_.lazy || !gradient.support || gradient.support == p.support) {
    update.gradient = gradient_values(pooled_, p, gradient);
    return update;
  }
  const Operand g = without_repeats(pooled_, gradient);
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

void Optimizer::step(std::vector<Operand> gradients) {
  const char* op = method().name;
  const Region region("spadix::optimizer::call");
  // Everything that can fail, if only for want of memory, comes before the first change.
  std::vector<Update> updates;
  coordinated(ctx_, [&] {
    std::vector<Operand> operands;
    operands.reserve(parameters_.size());
    for (const Parameter& parameter : parameters_) operands.push_back(parameter.operand);
    gradients = checked_gradients(ctx_, op, operands, std::move(gradients));
    pooled_.pool()->next_round();
    for (std::size_t k = 0; k < gradients.size(); ++k) {
      add_real_updates(pooled_, update_for(parameters_[k], gradients[k]), updates);
    }
  });
  ++steps_;
  for (const Update& update : updates) method_.apply(ctx_, method_, steps_, update);
}

}  // namespace spadix::detail
