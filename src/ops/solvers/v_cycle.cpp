#include <cmath>
#include <spadix/formats/structure/entries.hpp>
#include <spadix/ops/products/spmm_update.hpp>
#include <spadix/ops/solvers/v_cycle.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// The inverse roots of Chebyshev's polynomial on the upper part of the spectrum. Eigenvalues off
/// the real axis get Jacobi's steps, which damp the whole disc that holds them.
std::vector<double> smoother_steps(const Grid& grid) {
  const int degree = grid.masses ? 2 : 2;
  if (grid.mirrored) return std::vector<double>(degree, 1.5 / grid.radius);
  const double lowest = grid.radius / (grid.masses ? 8 : 8);
  std::vector<double> steps;
  for (int k = 0; k < degree; ++k) {
    const double root = std::cos(std::acos(-1.0) * (k + 0.5) / degree);
    steps.push_back(2 / (grid.radius + lowest + (grid.radius - lowest) * root));
  }
  return steps;
}

/// out_ij = left_i a_ij right_j, or with `divides` a_ij right_j / left_i.
template <class Scalar>
struct ScaleEntries {
  RowEntries rows;
  const double* values;
  const double* left;
  const double* right;
  bool divides;
  Scalar* out;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    const double factor = divides ? 1 / left[i] : left[i];
    for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p)
      out[p] = static_cast<Scalar>(values[p] * (factor * right[rows.columns[p]]));
  }
};

Operand scaled_entries(const Context& ctx, ScalarType type, const Operand& a, const Array& left,
                       const Array& right, bool divides) {
  Operand result{a.support, grid_array(ctx, 1, a.support.nnz(), type)};
  with_scalar(type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::amg::scale", a.rows(),
             ScaleEntries<Scalar>{row_entries(ctx, a.support), a.values.as<const double>(),
                                  left.as<const double>(), right.as<const double>(), divides,
                                  result.values.as<Scalar>()},
             4 * mean_length(a.support));
  });
  return result;
}

Operand restrictor_of(const Context& ctx, const Operand& prolongator, const Support& support) {
  const Buffer<Offset> order = row_groups(ctx, prolongator.support.flipped())->order;
  if (!order) return {support, prolongator.values};
  Operand result{support, grid_array(ctx, 1, support.nnz(), prolongator.values.type)};
  collect(ctx, {support.nnz(), support.nnz(), order, nullptr}, prolongator.values, result.values);
  return result;
}

}  // namespace

VCycle::VCycle(const Context& ctx, ScalarType type, std::vector<Grid>& grids,
               const std::vector<Coarsening>& plans, std::vector<Operand>& prolongators,
               std::optional<CoarsestInverse> coarsest)
    : type_(type), coarsest_(std::move(coarsest)) {
  for (std::size_t l = 0; l + (coarsest_ ? 1 : 0) < grids.size(); ++l) {
    const Grid grid = std::move(grids[l]);
    Level& level = levels_.emplace_back();
    if (l < plans.size()) {
      level.prolongator = scaled_entries(ctx, type, std::exchange(prolongators[l], {}), grid.scales,
                                         grids[l + 1].scales, true);
      level.restrictor = restrictor_of(ctx, level.prolongator, plans[l].restrictor);
    }
    level.a = scaled_entries(ctx, type, grid.a, grid.scales, grid.scales, false);
    level.transposed = grid.mirrored ? scaled_entries(ctx, type, {grid.a.support, *grid.mirrored},
                                                      grid.scales, grid.scales, false)
                                     : level.a;
    level.steps = smoother_steps(grid);
  }
}

Array VCycle::descend(const Context& ctx, std::size_t depth, bool transposed,
                      const Array& b) const {
  const auto vectors = [&](Offset rows) {
    return scratch_array(ctx, "spadix::amg::vectors", type_, rows, b.cols);
  };
  Array x = vectors(b.rows);
  if (depth == levels_.size()) {
    coarsest_.value().solve(ctx, transposed, b, x);
    return x;
  }
  const Level& level = levels_[depth];
  const Operand& a = transposed ? level.transposed : level.a;
  const std::vector<double>& steps = level.steps;
  Array spare = vectors(b.rows);
  const auto smooth_from = [&](std::size_t first) {
    for (std::size_t k = first; k < steps.size(); ++k) {
      spmm_update(ctx, -steps[k], a, x, {steps[k], &b}, {1, &x}, spare);
      std::swap(x, spare);
    }
  };

  // From zero, the first two steps take one product.
  spmm_update(ctx, -steps[0] * steps[1], a, b, {steps[0] + steps[1], &b}, {}, x);
  smooth_from(2);
  if (level.prolongator.support) {
    const Array coarse = vectors(level.restrictor.rows());
    spmm_update(ctx, -1, a, x, {1, &b}, {}, spare);
    spmm_update(ctx, 1, level.restrictor, spare, {}, {}, coarse);
    Array xc = descend(ctx, depth + 1, transposed, coarse);
    spmm_update(ctx, 1, level.prolongator, xc, {1, &x}, {}, x);
  }
  smooth_from(0);
  return x;
}

}  // namespace spadix::detail
