#include <cmath>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/shifted_lu.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

constexpr double first_shift = 0x1p-8;
constexpr double last_shift = 0x1p12;
/// Once there is a shift, it must give factors that are good, and not barely possible.
constexpr double most_shifted_growth = 64;

/// Of the diagonal entry over the pivot.
struct PivotRange {
  double least;
  double most;
};

template <class Scalar>
struct IsPoorPivot {
  const Scalar* diagonal;
  const Scalar* inverses;
  PivotRange range;

  KOKKOS_FUNCTION bool operator()(Offset i) const {
    const double ratio = double{diagonal[i]} * inverses[i];
    return !(ratio >= range.least && ratio <= range.most) || inverses[i] == 0;
  }
};

Offset first_poor_pivot(const Context& ctx, const Array& diagonal, const IncompleteLu& lu,
                        PivotRange range) {
  Offset row = 0;
  with_scalar(diagonal.type, [&](auto zero) {
    using Scalar = decltype(zero);
    row = find_first(
        ctx, "spadix::ilu::pivots", diagonal.rows,
        IsPoorPivot<Scalar>{diagonal.as<Scalar>(), lu.inverse_pivots.as<Scalar>(), range});
  });
  return row;
}

/// Whether A (L D U)^-1, which should be near the identity, enlarges the row sizes more than `most`
/// times. That must show in the plain norm and with the rows evened out, so no scaling causes it.
bool is_unstable(const Context& ctx, const Operand& a, const Array& row_sizes,
                 const IncompleteLu& lu, double most) {
  const Array z = scratch_array(ctx, "spadix::solve::vector", row_sizes.type, a.rows(), 1);
  lu.solve(ctx, row_sizes, z);
  if (largest_magnitude(ctx, z) <= most) return false;
  const Array back = scratch_array(ctx, "spadix::solve::vector", z.type, a.rows(), 1);
  spmm(ctx, 1, a, z, 0, back);
  pointwise::over.run(ctx, back, row_sizes, z);
  return !(largest_magnitude(ctx, back) <= most * largest_magnitude(ctx, row_sizes) ||
           largest_magnitude(ctx, z) <= most);
}

}  // namespace

ShiftedLu shifted_lu(const Context& ctx, const Operand& a, const Array& row_sizes,
                     bool keeps_signs) {
  const Offset rows = a.rows();
  const Array diagonal = diagonal_of(ctx, a);
  const double lost = 1 / (8 * epsilon_of(diagonal.type));
  ShiftedLu result{{}, rows, rows};
  for (int attempt = 0;; ++attempt) {
    const double shift = attempt == 0 ? 0 : std::ldexp(first_shift, 2 * (attempt - 1));
    result.factors = {};  // so that the next take their memory
    const IncompleteLu& lu = result.factors = IncompleteLu::of(ctx, a, shift);
    const double most = shift == 0 ? lost : most_shifted_growth;
    const Offset zero = result.zero_pivot = first_poor_pivot(ctx, diagonal, lu, {-lost, lost});
    if (shift == 0) result.unshifted_zero_pivot = zero;
    if (shift == last_shift) break;
    if (zero < rows) {
      if (read_scalar(ctx, diagonal.transposed().columns(zero, 1)) == 0) break;
    } else if (keeps_signs ? first_poor_pivot(ctx, diagonal, lu, {0, most}) == rows
                           : !is_unstable(ctx, a, row_sizes, lu, most)) {
      break;
    }
  }
  return result;
}

}  // namespace spadix::detail
