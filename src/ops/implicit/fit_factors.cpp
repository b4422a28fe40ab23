#include <algorithm>
#include <cmath>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/blocks.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/ops/implicit/fit_factors.hpp>
#include <spadix/ops/implicit/short_qr.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/extended.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>

namespace spadix::detail {
namespace {

/// The entries of T, those of T^T, and the diagonal.
Support augmented_positions(const Context& ctx, const Support& tall) {
  const Offset order = tall.rows() + tall.cols();
  const Support diagonal{
      *tall.structure->cached(ctx, [&] { return diagonal_positions(ctx, order, order); })};
  const PlacedSupport both = joined(ctx, {tall, 0, tall.rows()}, {tall.flipped(), tall.rows(), 0});
  return joined(ctx, both, {diagonal, 0, 0}).support;
}

/// A column of zeros gets -1 on the diagonal, which keeps its unknown at 0.
Operand augmented_matrix(const Context& ctx, const ScaledMatrix& even, double weight) {
  const Operand& tall = even.matrix;
  const Support positions = augmented_positions(ctx, tall.support);
  const Offset count = tall.support.nnz();
  const Array values = new_panel(ctx, 1, positions.nnz());
  copy(ctx, tall.values, values.columns(0, count));
  copy(ctx, tall.values, values.columns(count, count));
  fill(ctx, values.columns(2 * count, tall.rows()), weight);
  std::vector<double> corner = elements_on_host(ctx, even.scales);
  for (double& element : corner) element = element == 0 ? -1 : 0;
  copy(ctx, panel_of(ctx, corner, tall.cols()),
       values.columns(2 * count + tall.rows(), tall.cols()));
  return in_row_order(ctx, {positions, values});
}

Array rows_from(const Array& x, Offset first) {
  return x.transposed().columns(first, x.rows - first).transposed();
}

}  // namespace

FitFactors FitFactors::dense(const Context& ctx, const ScaledMatrix& even, double cutoff,
                             bool is_uneven) {
  const auto qr = std::make_shared<const ShortQr>(ctx, even.matrix, cutoff);
  FitFactors factors;
  factors.method = "qr";
  factors.tall_ = even.matrix;
  factors.inverse_ = [qr](const Context& own, const Array& s) { return qr->solve(own, s); };
  NullVectors found = qr->null_vectors(elements_on_host(ctx, even.scales));
  factors.has_dependent_columns = !found.vectors.empty();
  if (is_uneven && factors.has_dependent_columns) {
    const Array zeros = zero_panel(ctx, even.matrix.rows(), 1);
    for (std::vector<double>& vector : found.vectors) {
      const Array x = panel_of(ctx, vector);
      factors.refine(ctx, false, zeros, x);
      vector = elements_on_host(ctx, x);
    }
  }
  factors.null_space = NullSpace(ctx, std::move(found), even.scales, cutoff);
  return factors;
}

double FitFactors::sparse_flops(const Context& ctx, const Support& tall) {
  if (!has_direct_solver() || tall.rows() + tall.cols() > max_extent) return INFINITY;
  const Support positions = augmented_positions(ctx, tall);
  const Support pattern{coalesced(ctx, positions.structure).structure};
  return direct_cost(ctx, {pattern, new_panel(ctx, 1, pattern.nnz())}, true).flops;
}

std::optional<FitFactors> FitFactors::sparse(const Context& ctx, const ScaledMatrix& even,
                                             double cutoff) {
  // The first weight lets the pivots follow the plan, and serves up to a condition near 1e7. The
  // second puts many off, so it needs a cheap plan and few more rows than columns.
  constexpr double cheap_flops = 1e9;
  const Offset rows = even.matrix.rows();
  const Offset cols = even.matrix.cols();
  for (const double weight : {1.0, 0x1p-30}) {
    if (weight < 1 && (rows > 4 * cols || sparse_flops(ctx, even.matrix.support) > cheap_flops))
      break;
    try {
      const DirectFactor factor(ctx, augmented_matrix(ctx, even, weight), true, "lstsq");
      FitFactors factors;
      factors.method = "ldlt";
      factors.tall_ = even.matrix;
      factors.inverse_ = [=](const Context& own, const Array& s) {
        const Array both = zero_panel(own, rows + cols, s.cols);
        axpby(own, -1 / weight, s, 0, rows_from(both, rows));
        factor.solve(own, false, both, both);
        return in_double(own, rows_from(both, rows));
      };
      if (factors.has_full_rank(ctx, even.scales, cutoff)) return factors;
    } catch (const SolveFailure&) {  // NOLINT(bugprone-empty-catch): singular, or too large
    }
  }
  return std::nullopt;
}

bool FitFactors::has_full_rank(const Context& ctx, const Array& scales, double cutoff) const {
  constexpr double recovered = 1e-8;
  const Array x = panel_of(ctx, probe_vector(ctx, scales, 0));
  const Array once = inverse_(ctx, x);
  const double growth = length_of(ctx, inverse_(ctx, once)) / length_of(ctx, once);
  if (!(growth * cutoff * cutoff < 1)) return false;
  refine(ctx, false, zero_panel(ctx, tall_.rows(), 1), x);
  return length_of(ctx, x) <= recovered;
}

double FitFactors::refine(const Context& ctx, bool is_wide, const Array& b, const Array& x) const {
  constexpr int most_steps = 40;
  constexpr int free_steps = 3;  // the first corrections may be larger than x
  constexpr double rounding = 2 * epsilon_of(ScalarType::float64);
  const Array s = new_panel(ctx, tall_.cols(), x.cols);
  const auto correction = [&] {
    if (is_wide) {
      extended_residual(ctx, tall_.transposed(), b, x, s);
      Array moved = new_panel(ctx, x.rows, x.cols);
      extended_product(ctx, tall_, inverse_(ctx, s), moved);
      return moved;
    }
    const Array r =
        scratch_array(ctx, "spadix::lstsq::residual", ScalarType::extended, b.rows, b.cols);
    extended_residual(ctx, tall_, b, x, r);
    extended_product(ctx, tall_.transposed(), r, s);
    return inverse_(ctx, s);
  };

  std::vector<double> floors = panel_peaks(ctx, b);
  const std::vector<double> starts = panel_peaks(ctx, x);
  for (std::size_t j = 0; j < floors.size(); ++j) floors[j] = std::max(floors[j], starts[j]);
  double last = INFINITY;
  for (int step = 0; step < most_steps; ++step) {
    const Array moved = correction();
    axpby(ctx, 1, moved, 1, x);
    const std::vector<double> moves = panel_peaks(ctx, moved);
    const std::vector<double> sizes = panel_peaks(ctx, x);
    double change = 0;
    for (std::size_t j = 0; j < moves.size(); ++j)
      raise_peak(change, moves[j] == 0 ? 0 : moves[j] / std::max(sizes[j], floors[j]));
    if (!(change > rounding) || (step >= free_steps && change > 0.7 * last)) return change;
    last = change;
  }
  return last;
}

}  // namespace spadix::detail
