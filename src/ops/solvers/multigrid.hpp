#pragma once

#include <spadix/ops/solvers/options.hpp>
#include <spadix/ops/solvers/preconditioning.hpp>
#include <vector>

namespace spadix::detail {

/// Smoothed aggregation: `apply` is one cycle, which is linear, and symmetric if the matrix is.
/// With CG or MINRES in the options the matrix is trusted to be so, and for CG the cycle may be in
/// float.
class Multigrid final : public Preconditioning {
 public:
  /// `a` is square and `in_row_order`, and is not needed afterwards. Throws Error for a block size
  /// or a near null space that does not suit it, and SolveFailure for a zero on its diagonal or a
  /// value that is not finite. With 2 `parts` it is a real form, and the options speak of complex
  /// unknowns.
  Multigrid(const Context& ctx, const Operand& a, const SolveOptions& options, int parts = 1);
  /// For new values on the pattern of `before`, whose aggregates it keeps unless they leave out a
  /// region that now needs some. That one stays as it is.
  Multigrid(const Context& ctx, const Operand& a, const Multigrid& before);

  /// The arrays may have any strides.
  void apply(const Context& ctx, bool transposed, const Array& r, const Array& z) const override;

  struct Size {
    Offset rows;
    Offset entries;
  };
  /// Of each level's matrix, from the finest.
  const std::vector<Size>& sizes() const;
  /// For a symmetric matrix with a positive diagonal: whether the cycle is positive definite. If it
  /// is not, neither is the matrix.
  bool is_definite() const;

 private:
  struct Hierarchy;
  std::shared_ptr<const Hierarchy> hierarchy_;
};

}  // namespace spadix::detail
