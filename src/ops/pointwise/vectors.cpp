#include <cmath>
#include <spadix/backends/primitives/panels.hpp>
#include <spadix/backends/primitives/slices.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/reduce.hpp>
#include <spadix/ops/pointwise/vectors.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct PartialProducts {
  Slices slices;
  const Scalar* a;
  const Scalar* b;
  double* partial;

  KOKKOS_FUNCTION void operator()(Offset slice) const {
    partial[slice] = slices.sum<double>(slice, [&](Offset k) { return double{a[k]} * b[k]; });
  }
};

template <class Scalar>
struct LargestMagnitude : PanelKernel<Scalar, 0, 1, Reduction::peak> {
  const Scalar* a;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals peaks) const {
    raise_peak(peaks[0], a[k]);
  }
};

template <class Scalar>
struct LargestReciprocal : PanelKernel<Scalar, 0, 1, Reduction::peak> {
  const Scalar* a;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals peaks) const {
    const double reciprocal = 1 / double{a[k]};
    raise_peak(peaks[0], a[k] == 0 ? 0 : reciprocal);
  }
};

Array reduction_result(const Context& ctx) {
  return scratch_array(ctx, "spadix::reduce::result", ScalarType::float64, 1, 1);
}

template <template <class> class Kernel>
double peak_over(const Context& ctx, const Array& a) {
  const Array packed = a.transposed().is_contiguous() ? a : contiguous(ctx, a);
  const Array result = reduction_result(ctx);
  with_scalar(a.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_panel(ctx, "spadix::max::magnitudes", a.size(), 1, Kernel<Scalar>{{}, packed.as<Scalar>()},
              result.as<double>());
  });
  return read_scalar(ctx, result);
}

}  // namespace

double inner_product(const Context& ctx, const Array& a, const Array& b) {
  const Slices slices(ctx, a.size());
  const Array partial =
      scratch_array(ctx, "spadix::dot::partial", ScalarType::float64, slices.count, 1);
  with_scalar(a.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each<true>(ctx, "spadix::dot::slices", slices.count,
                   PartialProducts<Scalar>{slices, a.as<const Scalar>(), b.as<const Scalar>(),
                                           partial.as<double>()},
                   slices.length);
  });
  const Array result = reduction_result(ctx);
  sum(ctx, partial, result);
  return read_scalar(ctx, result);
}

double length_of(const Context& ctx, const Array& a) { return std::sqrt(inner_product(ctx, a, a)); }

Array magnitudes(const Context& ctx, const Array& a) {
  Array result = scratch_array(ctx, "spadix::abs::result", a.type, a.rows, a.cols);
  pointwise::abs.run(ctx, a, a, result);
  return result;
}

double largest_magnitude(const Context& ctx, const Array& a) {
  return peak_over<LargestMagnitude>(ctx, a);
}

double largest_reciprocal(const Context& ctx, const Array& a) {
  return peak_over<LargestReciprocal>(ctx, a);
}

}  // namespace spadix::detail
