#pragma once

#include <cstdint>

namespace spadix {

enum class Triangle { lower, upper };
enum class Diagonal { stored, unit };

/// `cg` needs a symmetric positive definite matrix.
enum class Krylov { gmres, cg };
/// `ilu` is the incomplete factorization on the matrix's own pattern. It and `jacobi` need a
/// diagonal without zeros.
enum class Preconditioner { ilu, jacobi, none };

struct SolveOptions {
  Krylov method = Krylov::gmres;
  Preconditioner preconditioner = Preconditioner::ilu;
  /// The bound on |b - A x| / |b| for each right-hand side; 0 stands for 1e-10 in double and 1e-5
  /// in float. Where rounding alone makes the residual larger, that much is accepted, up to the
  /// bound's square root. If the sizes of A's rows differ by over 1e6, it also holds with each row
  /// divided by its size.
  double tolerance = 0;
  std::int64_t max_iterations = 10'000;
  /// GMRES keeps this many vectors.
  int restart = 50;
};

}  // namespace spadix
