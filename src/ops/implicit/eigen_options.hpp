#pragma once

#include <spadix/ops/solvers/options.hpp>

namespace spadix {

struct EigenOptions {
  /// `smallest` and `largest` go by sign, not by magnitude. `nearest` is to the shift.
  enum class Which { smallest, largest, nearest };
  /// `block` is a preconditioned iteration. `shift_invert` factors the matrix, and needs MUMPS.
  enum class Method { automatic, block, shift_invert };

  Which which = Which::smallest;
  /// For `nearest`. It may be an eigenvalue.
  double shift = 0;
  Method method = Method::automatic;
  /// For `block`.
  Preconditioner preconditioner = Preconditioner::amg;
  /// The bound on each pair's residual, beside the size of the wanted eigenvalues; 0 stands for
  /// 1e-8 in double and 1e-7 in float. Where rounding alone makes it larger, that much is accepted.
  double tolerance = 0;
  std::int64_t max_iterations = 1000;
  std::shared_ptr<SolveReport> report = nullptr;
  /// For `amg`, as in SolveOptions.
  int block_size = 1;
  NearNullSpace near_null_space = {};
};

}  // namespace spadix
