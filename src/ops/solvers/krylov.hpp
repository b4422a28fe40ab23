#pragma once

#include <spadix/error.hpp>
#include <spadix/formats/structure/operand.hpp>
#include <spadix/ops/solvers/options.hpp>

namespace spadix::detail {

/// The iteration has failed, as all the processes that share it find at once.
class SolveFailure : public Error {
 public:
  using Error::Error;
};

/// A square matrix whose rows, like those of its vectors, lie on several processes. Every process
/// calls each function, and the reductions give all the same number.
class SpreadMatrix {
 public:
  virtual ~SpreadMatrix() = default;

  virtual Offset all_rows() const = 0;
  virtual Offset first_row() const = 0;
  /// y = A x. With `is_symmetric`, the transpose may serve in its place.
  virtual void multiply(const Array& x, const Array& y, bool is_symmetric) const = 0;
  /// y = |A| x
  virtual void multiply_magnitudes(const Array& x, const Array& y) const = 0;
  /// Of the values on this process.
  virtual double largest_value() const = 0;

  virtual double total(double own) const = 0;
  /// Not finite if any is NaN.
  virtual double largest(double own) const = 0;
};

/// x = a^-1 b for a square sparse `a`, one column after another. The adjoints are db = a^-T dx and
/// da = -db x^T. Throws Error, with `op` in front, unless each column's true residual is small
/// enough.
///
/// With `spread`, that is the matrix, and `a` is this process's diagonal block, from which the
/// preconditioner is made. All processes then take the same steps, and throw the same errors.
void solve_iteratively(const Context& ctx, const char* op, const Operand& a, const Array& b,
                       const Array& x, const SolveOptions& options,
                       const SpreadMatrix* spread = nullptr);

/// Throws Error for an option out of range.
void check_solve_options(const char* op, const SolveOptions& options);

/// Throws Error unless |b - a x| <= tolerance |b| in each column.
void check_solution(const Context& ctx, const char* op, const Operand& a, const Array& b,
                    const Array& x, double tolerance);

}  // namespace spadix::detail
