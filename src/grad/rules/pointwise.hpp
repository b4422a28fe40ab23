// What all element-by-element ops share: each is a Rule.
#pragma once

#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/ops/pointwise/kernels.hpp>

namespace spadix::detail::term {

struct Rule;

/// What an adjoint has to work with: y = f(a, b), and the cotangent g of y.
struct Primals {
  Term g;
  Term a;
  Term b;
  Term y;
  const Rule& rule;  // of f
};

/// How an op treats zeros and sums, which decides the support of its result and the rewrites.
enum class Kind {
  other,
  additive,  // linear in both operands together
  product,   // linear in each, and absent where either is
  quotient,  // linear in the first, and absent where that is
  adjoint,   // the same, and zero even where the first is a stored zero
  mask,      // the same again, and absent where the second is too
};

struct Rule {
  const pointwise::Kernel& kernel;
  Kind kind;
  Term (*da)(const Primals&);  // null if there is no derivative
  Term (*db)(const Primals&);
};

/// The rule on one or two terms of one shape.
Term apply(const Rule& rule, Terms inputs);
/// That of a pointwise node.
const Rule& rule_of(const Node& x);

}  // namespace spadix::detail::term

namespace spadix::detail {

/// What decides the pattern of an op's result.
struct Sparsity {
  bool unites() const { return kind == term::Kind::other || kind == term::Kind::additive; }
  bool either_bounds() const { return kind == term::Kind::product || kind == term::Kind::mask; }

  const char* name;
  term::Kind kind;
  bool keeps_zeros;  // each operand is sparse or a constant, and it gives 0 where all are absent
};

/// An op's operands as terms of one shape, in the order of `terms_of`, and its result's pattern.
struct Aligned {
  Terms terms;
  Support support;
  std::shared_ptr<const ProductPattern> product;
};
Aligned aligned(const Setting& setting, const Sparsity& op, const Shape& shape,
                const Values& operands);

/// The rule on one or two real values that broadcast to `shape`.
Value pointwise_value(const Setting& setting, const term::Rule& rule, const Shape& shape,
                      const Values& operands);

/// Throws unless the operands broadcast to one shape.
Shape broadcast_shape(const char* op, const Exprs& operands);

std::shared_ptr<Formula> pointwise_formula(const term::Rule& rule, const Exprs& operands);
Expr pointwise_expr(const term::Rule& rule, const Exprs& operands);

}  // namespace spadix::detail
