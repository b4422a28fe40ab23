// Direct solves that are refined and judged. All arrays hold double.
#pragma once

#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {

class RefinedFactor {
 public:
  /// Of `a`, which is the system's matrix or, without a shift, the complex one behind it. Its
  /// values were rounded to `precision`. With `is_shifted` it factors a matrix with a slightly
  /// larger diagonal, from which refinement finds one of the solutions of a singular system. Throws
  /// SolveFailure.
  RefinedFactor(const char* op, const LinearSystem& system, const Operand& a, bool is_symmetric,
                ScalarType precision, bool is_shifted, Offset peers = 1);

  /// x = A^-1 b, where with `transposed` the system is that of the transpose. Returns the largest
  /// relative residual, or throws SolveFailure and leaves x as it was.
  double solve(const char* op, const LinearSystem& system, bool transposed, const Array& b,
               const Array& x) const;

  std::string method() const;

 private:
  Array refined(const LinearSystem& system, bool transposed, const Array& b) const;
  std::optional<std::string> fault_of(const LinearSystem& system, bool transposed,
                                      const Answer& answer) const;

  DirectFactor factor_;
  ScalarType precision_;
  bool is_symmetric_;
  bool is_shifted_;
};

}  // namespace spadix::detail
