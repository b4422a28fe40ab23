#include <map>
#include <spadix/grad/rules/chain.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/runtime/run.hpp>

namespace spadix::detail {
namespace {

/// Whether a kernel can write to it.
bool is_packed(const Array& a) {
  return a.is_contiguous() || (a.members == 1 && a.transposed().is_contiguous());
}

Arrays member_of(const Arrays& all, Offset index) {
  Arrays own;
  own.reserve(all.size());
  for (const Array& array : all) own.push_back(array.member(index));
  return own;
}
Array member_of(const Array& all, Offset index) { return all.member(index); }

template <class OpType, class Results>
void run_kernel(const Context& ctx, const Node& step, const Arrays& inputs, const Results& out) {
  const auto& op = static_cast<const OpType&>(*step.op);
  if (step.members == 1 || op.takes_batch()) return op.run(ctx, inputs, out);
  for (Offset b = 0; b < step.members; ++b) op.run(ctx, member_of(inputs, b), member_of(out, b));
}

/// Holds each step's result from when it runs until its last reader has.
class Runner {
 public:
  Runner(const Context& ctx, const Plan& plan)
      : ctx_(ctx),
        steps_(plan.steps),
        readers_(steps_.size()),
        values_(steps_.size()),
        is_handed_out_(steps_.size()),
        is_given_(steps_.size()) {
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      for (std::size_t i = 0; i < steps_.arity(k); ++i) ++readers_[steps_.input(k, i)];
    }
    for (const Term& output : plan.outputs) ++readers_[steps_.index(output)];
  }

  void give(const Term& hole, const Array& value) {
    if (!steps_.contains(hole)) return;
    values_[steps_.index(hole)] = value;
    is_given_[steps_.index(hole)] = true;
  }

  /// An output that has no destination gets memory that no input and no destination shares.
  void hand_out(const Term& output) { is_handed_out_[steps_.index(viewed(output))] = true; }

  /// Lets the kernel behind an output write straight to the destination, if it can.
  bool place(const Term& output, const Array& destination) {
    if (output->is(Code::transpose)) return place(output->inputs[0], destination.transposed());
    if (output->is(Code::exchange)) return place(output->inputs[0], destination.exchanged());
    const std::size_t k = steps_.index(output);
    if (output->is_view() || is_handed_out_[k] || is_given_[k] || !is_packed(destination))
      return false;
    Array& slot = output->op->kind == Op::Kind::output ? output_slot(k) : values_[k];
    if (slot.owner) return false;
    slot = destination;
    if (term::is_reshape(output)) {
      const Term& x = output->inputs[0];
      if (const auto like_x = destination.regrouped(x->members, x->rows, x->cols))
        place(x, *like_x);
    }
    return true;
  }

  const Arrays& run_all() {
    Arrays inputs;
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      if (is_given_[k]) continue;
      take_over_inputs(k);
      for (std::size_t i = 0; i < steps_.arity(k); ++i)
        inputs.push_back(values_[steps_.input(k, i)]);
      run_step(k, inputs);
      inputs.clear();
      for (std::size_t i = 0; i < steps_.arity(k); ++i) {
        const std::size_t input = steps_.input(k, i);
        if (--readers_[input] > 0) continue;
        values_[input] = {};
        if (!steps_[input]->outputs.empty()) several_.erase(input);
      }
    }
    return values_;
  }

 private:
  Arrays& results_of(std::size_t k) {
    return several_.try_emplace(k, steps_[k]->outputs.size()).first->second;
  }
  Array& output_slot(std::size_t k) {
    return results_of(steps_.input(k, 0))[static_cast<const OutputOp&>(*steps_[k]->op).index];
  }

  /// Pool memory whose last reader this is, with no view of it alive, can hold a result.
  void take_over_an_input(std::size_t k, const TensorType& type, Array& result) {
    for (std::size_t i = 0; i < steps_.arity(k) && !result.owner; ++i) {
      const std::size_t input = steps_.input(k, i);
      const Array& value = values_[input];
      if (readers_[input] == 1 && value.owner.use_count() == 1 && !steps_[input]->is_view() &&
          value.rows == type.rows && value.cols == type.cols && is_packed(value)) {
        result = value;
      }
    }
  }

  void take_over_inputs(std::size_t k) {
    const Term& step = steps_[k];
    if (step->is(Code::pointwise)) take_over_an_input(k, *step, values_[k]);
    if (term::program_of(step) == nullptr) return;
    const auto& fused = static_cast<const term::Fused&>(*step->op);
    for (std::size_t i = 0; i < step->outputs.size(); ++i) {
      const TensorType& type = step->outputs[i];
      if (type.rows == fused.rows && type.cols == fused.cols)
        take_over_an_input(k, type, results_of(k)[i]);
    }
  }

  void provide(Array& slot, const TensorType& type) const {
    if (!slot.owner)
      slot = scratch_array(ctx_, "spadix::graph::buffer", type.scalar, type.rows, type.cols,
                           type.members);
  }

  /// Whether a reshape has its result without running: in its input, or placed where that was.
  bool reshapes_freely(std::size_t k, const Array& input) {
    const Node& step = *steps_[k];
    if (values_[k].owner) return values_[k].data == input.data;
    const auto view = input.regrouped(step.members, step.rows, step.cols);
    if (!view || is_handed_out_[k]) return false;
    values_[k] = *view;
    return true;
  }

  void run_step(std::size_t k, const Arrays& inputs) {
    const Node& step = *steps_[k];
    switch (step.op->kind) {
      case Op::Kind::kernel:
        if (term::is_reshape(steps_[k]) && reshapes_freely(k, inputs[0])) return;
        provide(values_[k], step);
        return run_kernel<KernelOp>(ctx_, step, inputs, values_[k]);
      case Op::Kind::view:
        values_[k] = static_cast<const ViewOp&>(*step.op).view(step, inputs);
        if (step.members != 1) values_[k] = values_[k].repeated(step.members);
        return;
      case Op::Kind::tuple: {
        Arrays& results = results_of(k);
        for (std::size_t i = 0; i < results.size(); ++i) provide(results[i], step.outputs[i]);
        return run_kernel<TupleOp>(ctx_, step, inputs, results);
      }
      case Op::Kind::output:
        values_[k] = output_slot(k);
        // Each has one such step, and need not live until the last of them.
        if (term::program_of(step.inputs[0]) != nullptr) output_slot(k) = {};
    }
  }

  const Context& ctx_;
  const Ordered<Node>& steps_;
  std::vector<Offset> readers_;
  Arrays values_;
  std::vector<bool> is_handed_out_;
  std::vector<bool> is_given_;
  std::map<std::size_t, Arrays> several_;  // the results of the steps that have several
};

}  // namespace

Arrays run(const Context& ctx, const Plan& plan, const Destinations& destinations,
           const GivenLeaves& given) {
  Runner runner(ctx, plan);
  for (const auto& [hole, value] : given) runner.give(hole, value);
  for (std::size_t k = 0; k < plan.outputs.size(); ++k) {
    if (k >= destinations.size() || !destinations[k]) runner.hand_out(plan.outputs[k]);
  }
  std::vector<std::size_t> to_copy;
  for (std::size_t k = 0; k < destinations.size(); ++k) {
    if (destinations[k] && !runner.place(plan.outputs[k], *destinations[k])) to_copy.push_back(k);
  }
  Arrays outputs = plan.steps.select(runner.run_all(), plan.outputs);
  for (const std::size_t k : to_copy) copy(ctx, outputs[k], *destinations[k]);
  return outputs;
}

}  // namespace spadix::detail
