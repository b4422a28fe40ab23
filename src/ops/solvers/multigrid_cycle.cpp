#include <cmath>
#include <spadix/ops/solvers/multigrid_cycle.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// The inverse roots of Chebyshev's polynomial on the upper part of the spectrum. Eigenvalues off
/// the real axis get Jacobi's steps, which damp the whole disc that holds them.
std::array<double, 2> smoother_steps(const Grid& grid) {
  if (grid.mirrored) return {1.5 / grid.radius, 1.5 / grid.radius};
  const double lowest = grid.radius / 6;
  const double middle = (grid.radius + lowest) / 2;
  const double offset = (middle - lowest) * std::sqrt(0.5);
  return {1 / (middle + offset), 1 / (middle - offset)};
}

}  // namespace

MultigridCycle::MultigridCycle(const Context& ctx, ScalarType type, std::vector<Grid> grids,
                               std::vector<Operand> prolongators,
                               std::optional<CoarsestInverse> coarsest)
    : type_(type),
      takes_one_column_(LevelMatrix::suits_one_column(ctx, grids[0].a.support)),
      coarsest_(std::move(coarsest)) {
  const auto scaled = [&](const Operand& a, LineScales rows, LineScales columns) {
    return LevelMatrix(ctx, type, a, rows, columns, takes_one_column_);
  };
  const Offset finest_entries = grids[0].a.support.nnz();
  Offset visits = 1;
  for (std::size_t l = 0; l + (coarsest_ ? 1 : 0) < grids.size(); ++l) {
    const Grid grid = std::move(grids[l]);  // so that its memory serves the next
    const Array& scales = grid.scales;
    if (l < prolongators.size()) {
      const Operand p = std::move(prolongators[l]);
      const Array& coarse = grids[l + 1].scales;
      transfers_.push_back(
          {scaled(p, {scales, true}, {coarse}), scaled(p.transposed(), {coarse}, {scales, true})});
    }
    // A W-cycle keeps the errors of the levels from adding up, wherever it costs little.
    const bool twice = l > 0 && 8 * visits * grid.a.support.nnz() < finest_entries;
    visits *= twice ? 2 : 1;
    const LevelMatrix a = scaled(grid.a, {scales}, {scales});
    levels_.push_back(
        {a, grid.mirrored ? scaled({grid.a.support, *grid.mirrored}, {scales}, {scales}) : a,
         smoother_steps(grid), twice});
  }
}

Array MultigridCycle::vectors(const Context& ctx, Offset rows, Offset cols) const {
  return scratch_array(ctx, "spadix::amg::vectors", type_, rows, cols);
}

Array MultigridCycle::right_hand_sides(const Context& ctx, Offset rows, Offset cols) const {
  return goes_by_columns(cols) ? vectors(ctx, cols, rows).transposed() : vectors(ctx, rows, cols);
}

Array MultigridCycle::solve(const Context& ctx, bool transposed, const Array& b) const {
  if (!goes_by_columns(b.cols)) return descend(ctx, 0, transposed, b);
  for (Offset j = 0; j < b.cols; ++j) {
    const Array column = b.columns(j, 1).reshaped(b.rows, 1);
    Array x = descend(ctx, 0, transposed, column);
    if (b.cols == 1) return x;
    copy(ctx, x, column);
  }
  return b;
}

Array MultigridCycle::descend(const Context& ctx, std::size_t depth, bool transposed,
                              const Array& b) const {
  if (depth == levels_.size()) {
    Array x = vectors(ctx, b.rows, b.cols);
    coarsest_.value().solve(ctx, transposed, b, x);
    return x;
  }
  const Level& level = levels_[depth];
  Array x = visit(ctx, depth, transposed, b);
  if (level.is_visited_twice) {
    const Array rest = vectors(ctx, b.rows, b.cols);
    (transposed ? level.transposed : level.a).update(ctx, -1, x, {1, &b}, {}, rest);
    axpby(ctx, 1, visit(ctx, depth, transposed, rest), 1, x);
  }
  return x;
}

Array MultigridCycle::visit(const Context& ctx, std::size_t depth, bool transposed,
                            const Array& b) const {
  const LevelMatrix& a = transposed ? levels_[depth].transposed : levels_[depth].a;
  const std::array<double, 2>& steps = levels_[depth].steps;
  Array x = vectors(ctx, b.rows, b.cols);
  const Array spare = vectors(ctx, b.rows, b.cols);

  // From zero, both steps take one product.
  a.update(ctx, -steps[0] * steps[1], b, {steps[0] + steps[1], &b}, {}, x);
  if (depth < transfers_.size()) {
    const auto& [prolongator, restrictor] = transfers_[depth];
    const Array coarse = vectors(ctx, restrictor.rows(), b.cols);
    a.update(ctx, -1, x, {1, &b}, {}, spare);
    restrictor.update(ctx, 1, spare, {}, {}, coarse);
    prolongator.update(ctx, 1, descend(ctx, depth + 1, transposed, coarse), {1, &x}, {}, x);
  }
  a.update(ctx, -steps[0], x, {steps[0], &b}, {1, &x}, spare);
  a.update(ctx, -steps[1], spare, {steps[1], &b}, {1, &spare}, x);
  return x;
}

}  // namespace spadix::detail
