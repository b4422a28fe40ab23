// The graph that the passes work on. Every value in it is dense: the values of a sparse matrix are
// 1 x nnz, and its support is an attribute of the ops that use them. So a cotangent always has its
// value's type, and no rule can meet a format that it does not know.
#pragma once

#include <optional>
#include <spadix/grad/ir/dag.hpp>
#include <spadix/grad/ir/op.hpp>
#include <typeinfo>

namespace spadix::detail {

/// The axes that a sum shrinks to extent 1.
struct Axes {
  bool rows;
  bool cols;
};

/// A matrix for each member of a batch. One member stands for all those of any batch that it meets.
struct TensorType {
  ScalarType scalar;
  Offset rows;
  Offset cols;
  Offset members = 1;

  /// The elements in all.
  double size() const {
    return static_cast<double>(members) * static_cast<double>(rows) * static_cast<double>(cols);
  }
  double bytes() const { return size() * static_cast<double>(size_of(scalar)); }
};

/// An op on its inputs. The base is the type of its result or, for a TupleOp, of the first.
struct Node : TensorType {
  Node(std::shared_ptr<const Op> its_op, Terms its_inputs, const TensorType& type,
       std::vector<TensorType> all_outputs = {});
  ~Node() { release(inputs); }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  bool is(Code code) const { return op->code == code; }
  bool is_view() const { return op->kind == Op::Kind::view; }
  /// Whether this node or one that it depends on has any of the codes.
  bool contains(Codes wanted) const { return (contained & wanted) != 0; }

  /// Nodes run in this order, but each no later than its first reader.
  std::pair<std::int64_t, std::int64_t> age() const {
    return {is_recomputed ? std::numeric_limits<std::int64_t>::max() : turn,
            is_recomputed ? 0 : created};
  }

  void take_age_of(const Node& other) {
    created = other.created;
    turn = other.turn;
    is_recomputed = other.is_recomputed;
  }

  std::shared_ptr<const Op> op;
  Terms inputs;
  std::vector<TensorType> outputs;  // empty but for a TupleOp

  /// For a view of another node: the first node along such inputs that is not one.
  const Term* viewed = nullptr;
  Codes contained;
  /// The length of the longest path to a leaf.
  std::int64_t height = 0;

  std::int64_t created = next_tick();
  /// When the node was created or, for a derivative, when that was asked for.
  mutable std::int64_t turn = created;
  /// Whether it is a checkpoint's second copy of a node.
  bool is_recomputed = false;
  mutable Term next_to_go;  // for `release`
};

/// The inputs' members, broadcast as in NumPy. Throws if they do not fit.
Offset common_members(const Terms& inputs);

template <class OpType, class... Attributes>
Term make_typed_term(Terms inputs, ScalarType scalar, Offset rows, Offset cols,
                     Attributes&&... attributes) {
  const TensorType type{scalar, rows, cols, common_members(inputs)};
  return std::make_shared<Node>(std::make_shared<OpType>(std::forward<Attributes>(attributes)...),
                                std::move(inputs), type);
}

/// With the scalar type of the first input.
template <class OpType, class... Attributes>
Term make_term(Terms inputs, Offset rows, Offset cols, Attributes&&... attributes) {
  const ScalarType scalar = inputs.front()->scalar;
  return make_typed_term<OpType>(std::move(inputs), scalar, rows, cols,
                                 std::forward<Attributes>(attributes)...);
}

/// With a count of members that does not follow from the inputs'.
template <class OpType, class... Attributes>
Term make_batch_term(Terms inputs, const TensorType& type, Attributes&&... attributes) {
  return std::make_shared<Node>(std::make_shared<OpType>(std::forward<Attributes>(attributes)...),
                                std::move(inputs), type);
}

/// `x`, which has one member or already this many, as a batch of them.
Term repeated(const Term& x, Offset members);
/// `x` before it was repeated.
inline const Term& unrepeated(const Term& x) { return x->is(Code::repeat) ? x->inputs[0] : x; }

/// A node with several results. There is at least one.
std::shared_ptr<Node> make_tuple_term(std::shared_ptr<const TupleOp> op, Terms inputs,
                                      std::vector<TensorType> outputs);
/// One of them.
Term output_of(const Term& several, std::size_t index);
/// Terms as one, for a rule to take apart again through its `inputs`. It never runs.
Term tuple_of(Terms members);

std::vector<TensorType> types_of(const Terms& terms);

/// Null unless the op is of exactly this type.
template <class OpType>
const OpType* op_as(const Term& term) {
  const Op& op = *term->op;
  return typeid(op) == typeid(OpType) ? static_cast<const OpType*>(&op) : nullptr;
}

/// A new node that is `term` on other inputs of the same types.
std::shared_ptr<Node> copy_on(const Term& term, Terms inputs);

/// The leaf or kernel whose memory `x` is a view of.
inline const Term& viewed(const Term& x) { return x->viewed != nullptr ? *x->viewed : x; }

/// Whether any of the roots `contains` the codes.
bool contain(const Terms& roots, Codes wanted);

}  // namespace spadix::detail
