#include <cmath>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/singular.hpp>

namespace spadix::detail {
namespace {

/// Multiplies by plus or minus `size`, in no order.
struct ScatterSigns {
  double* values;
  double size;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    std::uint64_t bits = (static_cast<std::uint64_t>(i) + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 31U)) * 0xBF58476D1CE4E5B9U;
    values[i] *= (bits >> 63U) != 0 ? size : -size;
  }
};

}  // namespace

void require_balance(const char* op, const LinearSystem& system, const MatrixProfile& profile,
                     bool transposed, ScalarType precision, const Array& b) {
  const double unit = epsilon_of(precision);
  const bool is_symmetric = profile.asymmetry <= 4 * unit;
  if (!(is_symmetric || transposed) || profile.imbalance > unit) return;
  const VectorSpace& space = system.space;
  const Array ones = space.vector();
  fill(space.ctx, ones, 1);
  for (Offset j = 0; j < b.cols; ++j) {
    const Array column = contiguous(space.ctx, b.columns(j, 1));
    if (std::abs(space.dot(column, ones)) > 1e-4 * space.dot(magnitudes(space.ctx, column), ones)) {
      fail_solve(op, unsolvable, ": its ", is_symmetric ? "rows" : "columns",
                 " sum to zero, but right-hand side ", j, " does not", singular_remedy);
    }
  }
}

void require_stable_in_float(const char* op, const LinearSystem& system, const Array& b,
                             const Array& x, const SuppliedSolve& solve) {
  constexpr double rounding = epsilon_of(ScalarType::float32) / 2;
  const VectorSpace& space = system.space;
  const auto size_of_rows = [&](const Array& v) {
    return space.largest(space.quotient(v, system.row_sizes));
  };
  for (Offset j = 0; j < b.cols; ++j) {
    const double x_size = space.largest(x.columns(j, 1));
    const double b_size = size_of_rows(b.columns(j, 1));
    if (rounding * x_size <= b_size / 2) continue;
    const Array change = system.magnitudes_times(x.columns(j, 1));
    if (rounding * size_of_rows(change) <= b_size / 2) continue;
    for_each(space.ctx, "spadix::solve::perturb", change.rows,
             ScatterSigns{change.as<double>(), rounding});
    const Array effect = zeros_like(space.ctx, change);
    solve(change, effect);
    if (!(space.largest(effect) <= x_size / 10)) {
      fail_solve(op, "the matrix is singular, or too nearly so for float: the rounding of its ",
                 "entries decides the solution for right-hand side ", j, singular_remedy,
                 ", or assemble and solve in double");
    }
  }
}

}  // namespace spadix::detail
