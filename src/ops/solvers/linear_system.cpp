#include <algorithm>
#include <cmath>
#include <spadix/backends/primitives/spans.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/extended.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

/// y = |A| x, without an array of the magnitudes.
template <class Scalar>
struct MagnitudeProduct : Adds<double> {
  const Offset* offsets;
  const Index* columns;
  StridedRow<const Scalar> values;
  Strided<const Scalar> x;
  Strided<Scalar> y;

  KOKKOS_FUNCTION Span line(Offset i) const { return {offsets[i], offsets[i + 1]}; }
  KOKKOS_FUNCTION double total(const Span& /*line*/, Offset j, Steps steps) const {
    double sum = 0;
    for (Offset p = steps.begin; p < steps.end; p += steps.step)
      sum += math::fabs(double{values[p]}) * x(columns[p], j);
    return sum;
  }
  KOKKOS_FUNCTION void finish(Offset i, Offset j, double sum) const {
    y(i, j) = static_cast<Scalar>(sum);
  }
};

/// The largest size, and the reciprocal of the least.
template <class Scalar>
struct RangeOfSizes : PanelKernel<Scalar, 0, 2, Reduction::peak> {
  const Scalar* sizes;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals peaks) const {
    raise_peak(peaks[0], sizes[k]);
    raise_peak(peaks[1], 1 / sizes[k]);
  }
};

Array combined(const VectorSpace& space, const pointwise::Kernel& kernel, const Array& a,
               const Array& b) {
  Array result = space.vector();
  kernel.run(space.ctx, a, b, result);
  return result;
}

Array filled(const VectorSpace& space, double value) {
  return constant_array(space.ctx, space.type, space.length, 1, value);
}

/// A power of two near the largest magnitude. Dividing by it is exact, and keeps norms in range.
double scale_of(double largest, ScalarType type) {
  const int limit = type == ScalarType::float32 ? 126 : 1022;
  return std::ldexp(1.0, std::clamp(std::ilogb(largest), -limit, limit));
}

}  // namespace

double VectorSpace::dot(const Array& u, const Array& v) const {
  const Array total = scratch_array(ctx, "spadix::solve::numbers", ScalarType::float64, 1, 1);
  const Array left = contiguous(ctx, u);
  const Array right = contiguous(ctx, v);
  with_scalar(u.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sweep_panel(ctx, "spadix::solve::products", left,
                ColumnProducts<Scalar>{{}, left.as<Scalar>(), right.as<Scalar>()}, total);
  });
  add_shares(total);
  return read_scalar(ctx, total);
}

double VectorSpace::largest(const Array& v) const {
  return largest_of_shares({largest_magnitude(ctx, v)})[0];
}

std::vector<double> VectorSpace::largest_of_shares(std::vector<double> peaks) const {
  for (double& peak : peaks) {
    if (std::isnan(peak)) peak = INFINITY;
  }
  maximize_shares(peaks);
  return peaks;
}

std::optional<Offset> VectorSpace::first_coordinate(Offset element) const {
  return element < length ? std::optional(element) : std::nullopt;
}

Array VectorSpace::vector() const {
  return scratch_array(ctx, "spadix::solve::vector", type, length, 1);
}

double VectorSpace::norm(const Array& v) const { return std::sqrt(dot(v, v)); }

Array VectorSpace::product(const Array& u, const Array& v) const {
  return combined(*this, pointwise::multiply, u, v);
}

Array VectorSpace::quotient(const Array& u, const Array& v) const {
  return combined(*this, pointwise::over, u, v);
}

void SparseOperator::apply(const Array& x, const Array& y) const { spmm(ctx_, 1, a_, x, 0, y); }

void SparseOperator::apply_magnitudes(const Array& x, const Array& y) const {
  const Support& support = a_.support;
  if (!support || support.transposed || support.structure->kind != Structure::Kind::compressed)
    return spmm(ctx_, 1, {support, magnitudes(ctx_, a_.values)}, x, 0, y);
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    reduce_spans(ctx_, "spadix::solve::magnitudes", y.rows, y.cols,
                 support.nnz() / std::max<Offset>(y.rows, 1),
                 MagnitudeProduct<Scalar>{{},
                                          support.structure->offsets.get(),
                                          support.structure->columns.get(),
                                          {a_.values.as<Scalar>(), a_.values.col_stride},
                                          x.strided<const Scalar>(),
                                          y.strided<Scalar>()});
  });
}

std::optional<Array> SparseOperator::diagonal() const {
  return a_.support ? std::optional(diagonal_of(ctx_, in_row_order(ctx_, a_))) : std::nullopt;
}

void SparseOperator::exact_residual(const Array& b, const Array& x, const Array& r) const {
  extended_residual(ctx_, a_, b, x, r);
}

LinearSystem::LinearSystem(const VectorSpace& its_space, const LinearOperator& its_operator)
    : space(its_space), a(its_operator), row_sizes(space.vector()) {
  a.apply_magnitudes(filled(space, 1), row_sizes);
  const Array peaks = scratch_array(space.ctx, "spadix::solve::numbers", ScalarType::float64, 2, 1);
  with_scalar(space.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sweep_panel(space.ctx, "spadix::solve::row_sizes", row_sizes,
                RangeOfSizes<Scalar>{{}, row_sizes.as<Scalar>()}, peaks);
  });
  const auto range = space.largest_of_shares(space.ctx.read(peaks.as<const double>(), 2));
  is_finite = std::isfinite(range[0]) || std::isfinite(space.largest(a.values()));
  row_spread = range[0] * range[1];
}

double LinearSystem::weakest_link() const {
  const auto peaks = space.largest_of_shares(
      {largest_magnitude(space.ctx, row_sizes), largest_reciprocal(space.ctx, a.values())});
  return peaks[0] * peaks[1];
}

double LinearSystem::dominance() const {
  const std::optional<Array> diagonal = a.diagonal();
  if (!diagonal || !std::isfinite(row_spread)) return 0;
  return 2 / space.largest(space.quotient(row_sizes, *diagonal)) - 1;
}

Array LinearSystem::residual(const Array& b, const Array& x) const {
  Array r = space.vector();
  a.apply(x, r);
  axpby(space.ctx, 1, b, -1, r);
  return r;
}

Array LinearSystem::magnitudes_times(const Array& x) const {
  Array y = space.vector();
  a.apply_magnitudes(magnitudes(space.ctx, x), y);
  return y;
}

RightHandSide::RightHandSide(const LinearSystem& system, const Array& given, double most_spread)
    : RightHandSide(system, system.space.largest(given), given, most_spread) {}

RightHandSide::RightHandSide(const LinearSystem& system, double largest, const Array& given,
                             double most_spread)
    : space(system.space), b(space.vector()) {
  const bool evens = std::isfinite(system.row_spread) && system.row_spread > most_spread;
  const auto evened = [&](const Array& v) { return space.quotient(v, system.row_sizes); };
  scale = scale_of(evens ? std::sqrt(largest) * std::sqrt(space.largest(evened(given))) : largest,
                   given.type);
  axpby(space.ctx, 1 / scale, given, 0, b);
  length = space.norm(b);
  if (!evens) return;
  // A residual that is small in this norm is so beside b, both as it is and with the rows evened
  // out.
  const Array even = evened(filled(space, 1 / space.norm(evened(b))));
  weights = combined(space, pointwise::maximum, even, filled(space, 1 / length));
  length = 1;
}

}  // namespace spadix::detail
