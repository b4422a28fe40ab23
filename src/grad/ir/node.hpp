// The graph that is differentiated, rewritten and run. Every node is a dense matrix: the values of
// a sparse one are a node of 1 x nnz, and its support is an attribute of the ops that use them. So
// a cotangent always has its node's shape, and no rule can meet a format that it does not know.
#pragma once

#include <optional>
#include <spadix/formats/structure/array.hpp>
#include <spadix/formats/structure/structure.hpp>
#include <spadix/grad/ir/dag.hpp>
#include <string>
#include <typeinfo>
#include <unordered_map>
#include <vector>

namespace spadix::detail {

struct Node;
class Rewriter;
using Term = std::shared_ptr<const Node>;
using Terms = std::vector<Term>;
using Arrays = std::vector<Array>;

/// The axes that a sum shrinks to extent 1.
struct Axes {
  bool rows;
  bool cols;
};

/// Where a node can be other than zero: on `support`, or where one of `inputs` is.
struct Bound {
  Support support;
  Terms inputs;
  bool transposed = false;  // whether the inputs count as their transposes
};

class Op {
 public:
  virtual ~Op() = default;

  virtual const char* name() const = 0;
  /// The sparse matrix that the kernel walks, if any.
  virtual Support support() const { return {}; }

  /// A view runs no kernel: its result is memory that exists already.
  virtual bool is_view() const = 0;
  virtual Array view(const Node& self, const Arrays& inputs) const = 0;
  /// `out` is uninitialized, and contiguous by rows or by columns.
  virtual void run(const Context& ctx, const Arrays& inputs, const Array& out) const = 0;
  /// Whether `out` may be exactly one of the inputs.
  virtual bool runs_in_place() const { return false; }

  /// Whether `run_with` can compute the next kernel, which does not read this one, in the same
  /// pass.
  virtual bool runs_with(const Node& /*self*/, const Node& /*next*/) const { return false; }
  virtual void run_with(const Context& /*ctx*/, const Arrays& /*inputs*/, const Array& /*out*/,
                        const Arrays& /*next_inputs*/, const Array& /*next_out*/) const {}

  /// Work that the adjoints of all the inputs share. They get its result in place of `g`.
  virtual Term prepared(const Term& /*self*/, const Term& g) const { return g; }
  /// The cotangent of one input, given the cotangent `g` of the result. If `g` is a densified
  /// sparse matrix, an op may work on its entries alone.
  virtual Term adjoint(const Term& self, const Term& g, std::size_t input) const = 0;
  /// False if the result is piecewise constant in that input, and `adjoint` is never asked.
  virtual bool has_derivative(std::size_t /*input*/) const { return true; }

  /// None if structure alone does not tell.
  virtual std::optional<Bound> bound(const Context& /*ctx*/, const Node& /*self*/) const {
    return std::nullopt;
  }

  // The hooks of the rewriter. Each takes one step and returns null if it has none to offer.

  /// Whether the op has `rewritten`. The rewriter skips the parts of a graph in which none does.
  virtual bool rewrites() const { return false; }
  /// Something equal to this node and cheaper.
  virtual Term rewritten(const Term& /*self*/, Rewriter& /*rewriter*/) const { return nullptr; }
  /// This node's values at `support`, without computing the rest.
  virtual Term restricted(const Term& /*self*/, const Support& /*support*/,
                          Rewriter& /*rewriter*/) const {
    return nullptr;
  }
  /// This node's sums, without computing the node.
  virtual Term summed(const Term& /*self*/, Axes /*axes*/, Rewriter& /*rewriter*/) const {
    return nullptr;
  }
  /// Some of this node's columns, without computing the rest.
  virtual Term sliced(const Term& /*self*/, Offset /*first*/, Offset /*count*/) const {
    return nullptr;
  }
  /// Whether the node is larger than what it is made from, and `summed` avoids making it.
  virtual bool is_factored(const Node& /*self*/) const { return false; }
};

class KernelOp : public Op {
 public:
  bool is_view() const final { return false; }
  Array view(const Node& /*self*/, const Arrays& /*inputs*/) const final { return {}; }
};

class SupportOp : public KernelOp {
 public:
  explicit SupportOp(Support support) : support_(std::move(support)) {}
  Support support() const final { return support_; }

 private:
  Support support_;
};

/// A kernel whose result is constant, or piecewise so.
class ConstantOp : public KernelOp {
 public:
  bool has_derivative(std::size_t /*input*/) const final { return false; }
  Term adjoint(const Term&, const Term&, std::size_t) const final { return nullptr; }
};

class ViewOp : public Op {
 public:
  bool is_view() const final { return true; }
  void run(const Context& /*ctx*/, const Arrays& /*inputs*/, const Array& /*out*/) const final {}
};

/// The serial of a node that is recomputed, and so runs only when its first reader does.
inline constexpr std::int64_t recomputed = std::numeric_limits<std::int64_t>::max();

struct Node {
  Node(std::shared_ptr<const Op> node_op, Terms node_inputs, Offset node_rows, Offset node_cols)
      : op(std::move(node_op)), inputs(std::move(node_inputs)), rows(node_rows), cols(node_cols) {
    factored = op->is_factored(*this);
    settled = !op->rewrites();
    if (!inputs.empty() && op->is_view()) {
      viewed = inputs[0]->viewed != nullptr ? inputs[0]->viewed : inputs.data();
    }
    for (const Term& input : inputs) settled = settled && input->settled;
  }
  ~Node() { release(inputs); }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  double size() const { return static_cast<double>(rows) * static_cast<double>(cols); }

  std::shared_ptr<const Op> op;
  Terms inputs;
  Offset rows;
  Offset cols;
  /// For a view of another node: the first node along such inputs that is not one.
  const Term* viewed = nullptr;
  bool factored = false;
  bool settled = false;  // whether no op rewrites, from here down
  /// Programs run nodes in this order, but each no later than its first reader.
  std::int64_t serial = next_serial();
  mutable Term next_to_go;  // for `release`
};

template <class OpType, class... Attributes>
Term make_term(Terms inputs, Offset rows, Offset cols, Attributes&&... attributes) {
  return std::make_shared<Node>(std::make_shared<OpType>(std::forward<Attributes>(attributes)...),
                                std::move(inputs), rows, cols);
}

/// Null unless the op is of exactly this type.
template <class OpType>
const OpType* op_as(const Term& term) {
  const Op& op = *term->op;
  return typeid(op) == typeid(OpType) ? static_cast<const OpType*>(&op) : nullptr;
}

/// For an op that is linear in three roles, and computes the one numbered `target` from the two
/// that follow it cyclically: all three, in order.
template <class T>
std::array<T, 3> in_roles(std::size_t target, const T& own, const T& next, const T& last) {
  std::array<T, 3> all;
  all[target] = own;
  all[(target + 1) % 3] = next;
  all[(target + 2) % 3] = last;
  return all;
}

/// The same op on other inputs of the same shapes.
inline Term with_inputs(const Term& term, Terms inputs) {
  if (inputs == term->inputs) return term;
  auto node = std::make_shared<Node>(term->op, std::move(inputs), term->rows, term->cols);
  node->serial = term->serial;
  return node;
}

}  // namespace spadix::detail
