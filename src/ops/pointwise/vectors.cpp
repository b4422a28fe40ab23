#include <cmath>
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

double reduced(const Context& ctx, void (*reduce)(const Context&, const Array&, const Array&),
               const Array& a) {
  const Array result = scratch_array(ctx, "spadix::reduce::result", a.type, 1, 1);
  reduce(ctx, a, result);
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
  return reduced(ctx, sum, partial);
}

double length_of(const Context& ctx, const Array& a) { return std::sqrt(inner_product(ctx, a, a)); }

Array magnitudes(const Context& ctx, const Array& a) {
  Array result = scratch_array(ctx, "spadix::abs::result", a.type, a.rows, a.cols);
  pointwise::abs.run(ctx, a, a, result);
  return result;
}

double largest_magnitude(const Context& ctx, const Array& a) {
  return reduced(ctx, peak, magnitudes(ctx, a));
}

}  // namespace spadix::detail
