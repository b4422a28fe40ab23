// What an Expr points to: the expression as the user wrote it, checked for shapes and types. It is
// lowered to terms only when a call supplies an instance, since the support of a result can take
// kernels to find.
#pragma once

#include <functional>
#include <spadix/formats/operand.hpp>
#include <spadix/grad/expr.hpp>
#include <spadix/grad/node.hpp>
#include <spadix/grad/setting.hpp>

namespace spadix::detail {

/// A lowered expression: all its elements, or its values on a canonical support.
struct Value {
  Term term;
  Support support;

  Offset rows() const { return support ? support.rows() : term->rows; }
  Offset cols() const { return support ? support.cols() : term->cols; }
};
using Values = std::vector<Value>;

struct Formula {
  using Lower = std::function<Value(const Setting&, const Values& inputs)>;

  Formula() = default;
  ~Formula() { release(inputs); }
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;

  Shape shape;
  std::optional<ScalarType> type;  // none for numbers, which take the type of what they meet
  std::vector<std::shared_ptr<const Formula>> inputs;
  Lower lower;

  // Leaves only.
  Term stored;  // the values in the caller's order: what a gradient is taken with respect to
  const void* data = nullptr;
  Offset bytes = 0;
};

/// Throws for an Expr that is default-constructed or moved from.
const std::shared_ptr<const Formula>& formula_of(const Expr& x);

inline const Shape& shape_of(const Expr& x) { return formula_of(x)->shape; }

/// The scalar type that the expressions share, if any has one. Throws if they differ.
std::optional<ScalarType> common_type(const char* op, const std::vector<Expr>& expressions);

Expr make_expr(const char* op, const Shape& shape, const std::vector<Expr>& inputs,
               Formula::Lower lower);

/// Adds the size of the leaves of `x` to the setting's input bytes, and lowers it.
Value lower(Setting& setting, const Expr& x);

}  // namespace spadix::detail
