#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/solvers/preconditioner.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {

ApproximateInverse::ApproximateInverse(const LinearSystem& system, const Operand& a,
                                       Preconditioner kind)
    : ctx_(system.space.ctx), kind_(kind) {
  if (kind == Preconditioner::none) return;
  factors_ = in_row_order(ctx_, a);
  if (kind == Preconditioner::ilu) factors_ = incomplete_lu(ctx_, factors_);
  zero_pivot = system.space.first_coordinate(first_bad_pivot(ctx_, factors_));
  diagonal_ = diagonal_of(ctx_, factors_);
  pivot_ratio = system.space.largest(system.space.quotient(system.row_sizes, diagonal_));
}

void ApproximateInverse::apply(const Array& r, const Array& z) const {
  if (kind_ == Preconditioner::none) return copy(ctx_, r, z);
  if (kind_ == Preconditioner::jacobi) return pointwise::divide.run(ctx_, r, diagonal_, z);
  solve_triangle(ctx_, factors_, Triangle::lower, Diagonal::unit, r, z);
  solve_triangle(ctx_, factors_, Triangle::upper, Diagonal::stored, z, z);
}

}  // namespace spadix::detail
