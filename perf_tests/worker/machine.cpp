// The limits of the machine that each kernel is set against.
#include <algorithm>
#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/primitives/loops.hpp>

#include "job.hpp"

namespace perf {
namespace {

double best_rate(double amount, const Call& call) {
  double best = 0;
  for (int k = 0; k < 7; ++k) best = std::max(best, amount / seconds_per_call(call, 0.02));
  return best;
}

/// In place, so that every byte that crosses the bus is counted.
struct Update {
  Kokkos::View<double*> y;
  Kokkos::View<double*> x;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const { y(i) += 3 * x(i); }
};

constexpr int chains = 12;
constexpr int steps = 4096;

/// `Sum` is a scalar on a device, and a vector on a host.
template <class Sum, class Scalar>
KOKKOS_FORCEINLINE_FUNCTION void multiply_add(Scalar* own) {
  const Scalar factor = own[0];
  Sum sums[chains];
  memcpy(sums, own, sizeof sums);
  for (int step = 0; step < steps; ++step) {
    SPADIX_UNROLL
    for (int k = 0; k < chains; ++k) sums[k] += factor * sums[k];
  }
  memcpy(own, sums, sizeof sums);
}

template <class Scalar>
double flops() {
  using namespace spadix::detail;
  const Context ctx = make_context(Exec());
  const Offset items = Offset{8} * ctx.threads();
  const Offset each = chains * (ctx.on_device() ? 1 : ctx.vector_bytes() / Offset{sizeof(Scalar)});
  const Kokkos::View<Scalar*> sums("sums", items * each);
  Scalar* data = sums.data();
  const auto on_device = KOKKOS_LAMBDA(Offset item) { multiply_add<Scalar>(data + item * each); };
  return best_rate(2.0 * steps * static_cast<double>(sums.size()), [&] {
    if (ctx.on_device()) return for_each(ctx, "peak", items, on_device);
    for_parts(ctx, "peak", static_cast<int>(items), [&](int item) {
      with_width(ctx, [&](auto width) {
        using Sum = Vector<Scalar, decltype(width)::template lanes<Scalar>>;
        width.run([&] { multiply_add<Sum>(data + item * each); });
      });
    });
  });
}

}  // namespace

Peaks measure_peaks() {
  constexpr std::int64_t count = std::int64_t{1} << 26;
  const Update update{Kokkos::View<double*>("y", count), Kokkos::View<double*>("x", count)};
  return {best_rate(24.0 * count, [&] { Kokkos::parallel_for("bandwidth", count, update); }),
          flops<float>(), flops<double>()};
}

}  // namespace perf
