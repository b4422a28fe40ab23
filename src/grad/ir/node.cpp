#include <spadix/error.hpp>
#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {
namespace {

struct Tuple final : ViewOp {
  const char* name() const override { return "tuple"; }
  Attributes attributes() const override { return {}; }
  Array view(const Node&, const Arrays& in) const override { return in[0]; }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }
};

}  // namespace

Node::Node(std::shared_ptr<const Op> its_op, Terms its_inputs, TensorType type,
           std::vector<TensorType> all_outputs)
    : TensorType(std::move(type)),
      op(std::move(its_op)),
      inputs(std::move(its_inputs)),
      outputs(std::move(all_outputs)),
      contained(codes(op->code)) {
  if (!inputs.empty() && is_view())
    viewed = inputs[0]->viewed != nullptr ? inputs[0]->viewed : inputs.data();
  for (const Term& input : inputs) {
    contained |= input->contained;
    height = std::max(height, input->height + 1);
  }
}

Batch common_batch(const Terms& inputs) {
  Batch common;
  for (const Term& input : inputs) {
    const Batch& own = input->batch;
    if (own.size() > common.size()) common.insert(common.begin(), own.size() - common.size(), 1);
    for (std::size_t k = 0; k < own.size(); ++k) {
      Offset& extent = common[common.size() - own.size() + k];
      if (extent != own[k] && extent != 1 && own[k] != 1)
        fail("Expr", "batches of ", extent, " and ", own[k], " do not broadcast");
      if (extent == 1) extent = own[k];
    }
  }
  return common;
}

std::shared_ptr<Node> make_tuple_term(std::shared_ptr<const TupleOp> op, Terms inputs,
                                      std::vector<TensorType> outputs) {
  TensorType first = outputs.at(0);
  return std::make_shared<Node>(std::move(op), std::move(inputs), std::move(first),
                                std::move(outputs));
}

Term output_of(const Term& several, std::size_t index) {
  return std::make_shared<Node>(std::make_shared<OutputOp>(index), Terms(1, several),
                                several->outputs.at(index));
}

Term tuple_of(Terms members) { return make_term<Tuple>(std::move(members), 0, 0); }

std::vector<TensorType> types_of(const Terms& terms) {
  std::vector<TensorType> types;
  types.reserve(terms.size());
  for (const Term& x : terms) types.push_back(static_cast<const TensorType&>(*x));
  return types;
}

std::shared_ptr<Node> copy_on(const Term& term, Terms inputs) {
  auto node = std::make_shared<Node>(term->op, std::move(inputs),
                                     static_cast<const TensorType&>(*term), term->outputs);
  node->take_age_of(*term);
  return node;
}

bool contain(const Terms& roots, Codes wanted) {
  return std::any_of(roots.begin(), roots.end(),
                     [&](const Term& x) { return x->contains(wanted); });
}

}  // namespace spadix::detail
