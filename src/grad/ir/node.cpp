#include <spadix/error.hpp>
#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/reach.hpp>

namespace spadix::detail {
namespace {

struct Tuple final : ViewOp {
  const char* name() const override { return "tuple"; }
  Attributes attributes() const override { return {}; }
  Array view(const Node&, const Arrays& in) const override { return in[0]; }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }
};

struct Repeat final : ViewOp {
  Repeat() : ViewOp(Code::repeat) {}
  const char* name() const override { return "repeat"; }
  Attributes attributes() const override { return {}; }
  Array view(const Node& self, const Arrays& in) const override {
    return in[0].repeated(self.members);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override { reach.same(); }
};

}  // namespace

Node::Node(std::shared_ptr<const Op> its_op, Terms its_inputs, const TensorType& type,
           std::vector<TensorType> all_outputs)
    : TensorType(type),
      op(std::move(its_op)),
      inputs(std::move(its_inputs)),
      outputs(std::move(all_outputs)),
      contained(codes(op->code) | (members != 1 ? codes(Code::batch) : 0)) {
  if (!inputs.empty() && is_view())
    viewed = inputs[0]->viewed != nullptr ? inputs[0]->viewed : inputs.data();
  for (const Term& input : inputs) {
    contained |= input->contained;
    height = std::max(height, input->height + 1);
  }
}

Offset common_members(const Terms& inputs) {
  Offset common = 1;
  for (const Term& input : inputs) {
    if (input->members == 1) continue;
    if (common != 1 && common != input->members)
      fail("Expr", "batches of ", common, " and ", input->members, " do not broadcast");
    common = input->members;
  }
  return common;
}

Term repeated(const Term& x, Offset members) {
  if (x->members == members) return x;
  if (x->members != 1) fail("Expr", "a batch of ", x->members, " stands for one of ", members);
  return make_batch_term<Repeat>({x}, {x->scalar, x->rows, x->cols, members});
}

std::shared_ptr<Node> make_tuple_term(std::shared_ptr<const TupleOp> op, Terms inputs,
                                      std::vector<TensorType> outputs) {
  const TensorType first = outputs.at(0);
  return std::make_shared<Node>(std::move(op), std::move(inputs), first, std::move(outputs));
}

Term output_of(const Term& several, std::size_t index) {
  return std::make_shared<Node>(std::make_shared<OutputOp>(index), Terms(1, several),
                                several->outputs.at(index));
}

Term tuple_of(Terms members) {
  const TensorType none{members[0]->scalar, 0, 0};
  return make_batch_term<Tuple>(std::move(members), none);
}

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
