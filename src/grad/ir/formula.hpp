// What an Expr points to: the expression as the user wrote it, checked for shapes and types. It is
// lowered to terms only when a call supplies an instance, since the support of a result can take
// kernels to find.
#pragma once

#include <functional>
#include <spadix/formats/structure/operand.hpp>
#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>
#include <spadix/grad/rules/expr_ops.hpp>

namespace spadix::detail {

struct LazyValue;

/// A lowered expression: all its elements, or its values on a canonical support.
struct Value {
  Term term;
  Support support;
  std::shared_ptr<const std::vector<Value>> parts = nullptr;  // in their place, for a bundle
  std::shared_ptr<LazyValue> lazy = nullptr;                  // or this

  Offset rows() const { return support ? support.rows() : term->rows; }
  Offset cols() const { return support ? support.cols() : term->cols; }
};
using Values = std::vector<Value>;

/// A sparse value whose support is costly to find, and need not be if it is read at few positions.
struct LazyValue {
  Offset rows;
  Offset cols;
  std::function<Term(const Support&)> at;
  std::function<Value()> build;
  std::optional<Value> built = std::nullopt;
};

/// `x` itself, unless it is lazy.
const Value& forced(const Value& x);

struct Formula {
  using Lower = std::function<Value(const Setting&, const Values& inputs)>;

  Formula() = default;
  ~Formula() { release(inputs); }
  Formula(const Formula&) = default;
  Formula& operator=(const Formula&) = delete;

  Shape shape;
  std::optional<ScalarType> type;  // none for numbers, which take the type of what they meet
  std::vector<std::shared_ptr<const Formula>> inputs;
  Lower lower;
  /// Bit k is set if `lower` takes input k even while it is lazy, as `values_at` does.
  unsigned takes_lazy = 0;
  /// This many first inputs are a function's results and arguments, and nothing may come between
  /// them.
  std::size_t differentiated = 0;
  std::int64_t serial = next_serial();
  mutable std::shared_ptr<const Formula> next_to_go;  // for `release`

  /// For a sparse matrix in the caller's order of entries. Its one input is then the values.
  Support given;
  /// For an argument of a function: alive for as long as its call is.
  std::weak_ptr<const void> trace;
  /// For a leaf: the caller's elements or values.
  std::shared_ptr<const Operand> operand;
  /// The caller's memory that this node reads, which the guard counts.
  const void* data = nullptr;
  Offset bytes = 0;
};

/// Throws for an Expr that is default-constructed or moved from.
const std::shared_ptr<const Formula>& formula_of(const Expr& x);
std::vector<std::shared_ptr<const Formula>> formulas_of(const Exprs& expressions);
Expr expr_of(std::shared_ptr<const Formula> formula);

inline const Shape& shape_of(const Expr& x) { return formula_of(x)->shape; }

/// The scalar type that the expressions share, if any has one. Throws if they differ.
std::optional<ScalarType> common_type(const char* op, const Exprs& expressions);

void check_same_shape(const char* op, const Expr& a, const Expr& b);

std::shared_ptr<Formula> make_formula(const char* op, const Shape& shape, const Exprs& inputs,
                                      Formula::Lower lower, unsigned takes_lazy = 0);
Expr make_expr(const char* op, const Shape& shape, const Exprs& inputs, Formula::Lower lower,
               unsigned takes_lazy = 0);

/// Several values that are lowered together, and one of them.
Value bundle(Values parts);
Expr part_of(const Expr& bundled, std::size_t index, const Shape& shape);

/// `x` with another rank: a vector is a matrix of one column, and a scalar has one element. `what`
/// names it in the error if it does not fit.
Expr with_rank(const char* op, const Expr& x, int rank, const char* what);

/// `x` with the rank of `shape`. Throws, naming `x` as `what`, unless it then has the shape of
/// `other`.
Expr fitted(const char* op, const char* what, const Expr& x, const char* other, const Shape& shape);

/// Adds the size of the leaves to the setting's input bytes, and lowers the expressions.
Values lower(Setting& setting, const char* op, const Exprs& expressions);

}  // namespace spadix::detail
