// Expressions and the ops that build them. An expression means what it would on dense matrices,
// with NumPy's broadcasting and axis numbers, except that an absent entry, multiplied or divided
// by anything, is zero. Building one runs no kernel and reads no value. Each op throws Error at
// once if shapes or scalar types disagree.
#pragma once

#include <cstdint>
#include <memory>
#include <spadix/formats/operand.hpp>

namespace spadix {

class Expr;

namespace detail {
struct Formula;
struct ExprAccess;
Expr leaf(const Operand& operand);
/// A number that a gradient can be taken with respect to.
Expr variable(double value);
}  // namespace detail

/// A handle to a scalar, a vector or a matrix that has yet to be computed. Copies are cheap.
class Expr {
 public:
  /// A placeholder to assign to.
  Expr() = default;

  /// A number, which takes the scalar type of whatever it is combined with.
  Expr(double value);

  /// A Csr, a Coo, a Hybrid, `transposed` of one, or a view of rank 0, 1 or 2. The values are
  /// shared, and read when the expression is evaluated.
  template <class Matrix, std::enable_if_t<detail::is_operand<Matrix>, int> = 0>
  Expr(const Matrix& matrix) : Expr(detail::leaf(detail::describe(matrix))) {}

  int rank() const;
  /// A negative axis counts from the last.
  std::int64_t extent(int axis) const;

 private:
  friend struct detail::ExprAccess;
  std::shared_ptr<const detail::Formula> formula_;
};

/// Sparse if both operands are, on the union of their patterns.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
/// Element by element. Sparse if either operand is, on the entries that both have.
Expr operator*(const Expr& a, const Expr& b);
/// Sparse if `a` is, on its pattern.
Expr operator/(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);

inline Expr& operator+=(Expr& a, const Expr& b) { return a = a + b; }
inline Expr& operator-=(Expr& a, const Expr& b) { return a = a - b; }
inline Expr& operator*=(Expr& a, const Expr& b) { return a = a * b; }
inline Expr& operator/=(Expr& a, const Expr& b) { return a = a / b; }

/// Sparse if `a` is.
Expr square(const Expr& a);
/// These two apply to absent entries too, as zeros, so their results are dense.
Expr exp(const Expr& a);
Expr log(const Expr& a);

/// The product of matrices or vectors, at most one of them sparse. The result is dense.
Expr matmul(const Expr& a, const Expr& b);
/// c + matmul(a, b)
Expr addmm(const Expr& c, const Expr& a, const Expr& b);
/// A scalar or a vector is its own transpose.
Expr transpose(const Expr& a);

/// Over all elements, or along one axis, which the result lacks.
Expr sum(const Expr& a);
Expr sum(const Expr& a, int axis);
/// Absent entries count as zeros. The mean of no elements is 0.
Expr mean(const Expr& a);
Expr mean(const Expr& a, int axis);

namespace detail {
/// 0 for a matrix's rows and 1 for its columns, along which a vector also lies. Throws if `a` has
/// no such axis.
int matrix_axis(const char* op, const Expr& a, int axis);
}  // namespace detail

}  // namespace spadix
