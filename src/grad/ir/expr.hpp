#pragma once

#include <cstdint>
#include <memory>
#include <spadix/formats/structure/operand.hpp>
#include <vector>

namespace spadix {

class Expr;

namespace detail {
struct Formula;
struct ExprAccess;
using Exprs = std::vector<Expr>;
Expr leaf(const Operand& operand);
/// A number that a gradient can be taken with respect to.
Expr variable(double value);
Expr complex_expr(const Expr& re, const Expr& im);
}  // namespace detail

/// A handle to a scalar, a vector, a matrix or a batch of matrices that has yet to be computed.
/// Copies are cheap.
class Expr {
 public:
  /// A placeholder to assign to.
  Expr() = default;

  /// A number, which takes the scalar type of whatever it is combined with.
  Expr(double value);
  template <class T>
  Expr(const Kokkos::complex<T>& value) : Expr(detail::complex_expr(value.real(), value.imag())) {}

  /// A Csr, a Coo, a Hybrid, `transposed` of one, or a view of rank 0 to 3. The values are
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

namespace detail {
/// 0 for a matrix's rows and 1 for its columns, along which a vector also lies, and `batch_axis`
/// for a batch's members. Throws if `a` has no such axis.
inline constexpr int batch_axis = -1;
int matrix_axis(const char* op, const Expr& a, int axis);
}  // namespace detail

}  // namespace spadix
