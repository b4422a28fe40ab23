#pragma once

#include <cstdint>
#include <memory>
#include <spadix/formats/structure/operand.hpp>
#include <string>

namespace spadix {

enum class Triangle { lower, upper };
enum class Diagonal { stored, unit };

/// `cg` needs a symmetric positive definite matrix, and `minres` a symmetric one.
enum class Krylov { gmres, cg, minres, bicgstab };
/// `ilu` is the incomplete factorization on the matrix's own pattern, and `amg` is algebraic
/// multigrid. That and `jacobi` need a diagonal without zeros.
enum class Preconditioner { ilu, jacobi, none, amg };

/// What the solves of the last call did, those of its derivatives among them.
struct SolveReport {
  /// Of the last solve, such as "cg+amg", "cholesky" or "lu".
  std::string method;
  /// The most that one solve took.
  std::int64_t iterations = 0;
  /// The largest |b - A x| / |b|.
  double residual = 0;
  /// The numeric set-ups: factorizations and preconditioners.
  std::int64_t setups = 0;
  double seconds = 0;
};

class NearNullSpace;

namespace detail {
inline const Operand& near_null_vectors(const NearNullSpace& space);
}

/// Vectors that the matrix nearly annuls, such as the rigid motions of an elastic body: a view with
/// a column for each, or one vector. It shares the view's memory.
class NearNullSpace {
 public:
  NearNullSpace() = default;
  template <class View, class = std::enable_if_t<detail::is_operand<View>>>
  NearNullSpace(const View& view) : vectors_(detail::Traits<View>::describe(view)) {}

 private:
  friend const detail::Operand& detail::near_null_vectors(const NearNullSpace&);
  detail::Operand vectors_;
};

inline const detail::Operand& detail::near_null_vectors(const NearNullSpace& space) {
  return space.vectors_;
}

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
  std::shared_ptr<SolveReport> report = nullptr;
  /// For `amg`: the unknowns of a node, which are numbered together.
  int block_size = 1;
  /// For `amg`; by default a constant for each unknown of a node.
  NearNullSpace near_null_space = {};
};

/// Leaves the method to spadix.
struct Automatic {
  /// As in SolveOptions.
  double tolerance = 0;
  std::shared_ptr<SolveReport> report = nullptr;
};

/// Sparse Cholesky, or LU with pivoting.
struct Direct {
  std::shared_ptr<SolveReport> report = nullptr;
};

}  // namespace spadix
