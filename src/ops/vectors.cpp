#include <cmath>
#include <spadix/backends/slices.hpp>
#include <spadix/ops/pointwise.hpp>
#include <spadix/ops/reduce.hpp>
#include <spadix/ops/vectors.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct PartialProducts {
  Slices slices;
  const Scalar* a;
  const Scalar* b;
  double* partial;

  KOKKOS_FUNCTION void operator()(Offset slice) const {
    constexpr int chains = 8;  // independent, so that no addition waits for the one before
    const Offset step = slices.step;
    const Offset end = slices.end(slice);
    double sum[chains] = {};
    Offset k = slices.begin(slice);
    for (; k + (chains - 1) * step < end; k += chains * step) {
      for (int c = 0; c < chains; ++c) sum[c] += double{a[k + c * step]} * b[k + c * step];
    }
    for (; k < end; k += step) sum[0] += double{a[k]} * b[k];
    for (int c = 1; c < chains; ++c) sum[0] += sum[c];
    partial[slice] = sum[0];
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
    for_each(ctx, "spadix::dot::slices", slices.count,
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
