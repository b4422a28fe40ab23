// Sparse factorizations, on square matrices that are `in_row_order`.
#pragma once

#include <memory>
#include <spadix/formats/structure/operand.hpp>
#include <vector>

namespace spadix::detail {

/// Whether this build has MUMPS. Without it, everything below throws an Error that says so.
bool has_direct_solver();
/// Whether the matrices below may be complex. If not, their real forms serve, at 2 to 4 times the
/// work.
bool has_complex_factors();

/// Of one factorization, if pivoting adds no fill.
struct DirectCost {
  double flops = 0;
  double bytes = 0;  // of host memory
};

/// Reads no values. The first call for a pattern orders it by a quick rule, and keeps the result.
/// Where that leaves much work, as in 3-D, a factorization orders better and may take a third of
/// it. Both are infinite if the pattern cannot be factored, for a reason that DirectFactor gives.
DirectCost direct_cost(const Context& ctx, const Operand& a, bool is_symmetric);

/// Each unknown's turn in the factorizations on a symmetric pattern, counted from 1.
std::vector<Index> pivot_turns(const Context& ctx, const char* op, const Support& support);

/// The factors of a matrix, in double and in host memory. It keeps no reference to the values.
class DirectFactor {
 public:
  struct Use {
    /// 2 for a real form, so that an error names the complex row.
    int parts;
    /// The factorizations on this pattern that live at once.
    Offset peers;
  };

  /// `is_symmetric` speaks of the values too. Throws SolveFailure if a pivot is zero or the factors
  /// would not fit. A matrix that is singular only up to rounding may pass.
  DirectFactor(const Context& ctx, const Operand& a, bool is_symmetric, const char* op = "solve",
               Use use = {1, 1});
  /// The same from real values in host memory, for their determinant. The order is not 0.
  DirectFactor(const Context& ctx, const Support& support, const std::vector<double>& values,
               bool is_symmetric, const char* op, Use use);

  /// x = A^-1 b or A^-T b, neither refined nor judged. Each has a column for each right-hand side,
  /// any strides and either scalar type, and x may be exactly b. For a complex matrix they are in
  /// real form, and the transpose is A^H.
  void solve(const Context& ctx, bool transposed, const Array& b, const Array& x) const;

  /// The same in place, on columns that lie one after another in host memory, and without
  /// conjugation.
  void solve_on_host(bool transposed, double* columns, Offset count) const;

  /// log |det A|, after the second constructor.
  double log_determinant() const;
  /// A^-T on the pattern of a real matrix, given by rows in host memory.
  std::vector<double> inverse_entries(const std::vector<Offset>& offsets,
                                      const std::vector<Index>& columns) const;

  /// "cholesky", "ldlt" or "lu".
  const char* method() const;

  /// How many eigenvalues are negative, of a real matrix that was factored as symmetric. For the
  /// real form of a Hermitian one, with `parts` of 2, it counts those of the complex matrix. One
  /// that is 0 up to rounding may count either way. Throws Error for any other factors.
  Offset negative_pivots() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace spadix::detail
