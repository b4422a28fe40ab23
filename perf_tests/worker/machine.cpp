// The clock, and the limits of the machine that each kernel is set against.
#include <algorithm>
#include <spadix/backends/cpu/simd.hpp>

#include "job.hpp"

namespace perf {

double seconds_per_call(const Call& call, double least) {
  Kokkos::fence();
  const Kokkos::Timer timer;
  int calls = 0;
  do {
    call();
    Kokkos::fence();
    ++calls;
  } while (timer.seconds() < least);
  return timer.seconds() / calls;
}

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

template <class Scalar>
struct MultiplyAdds {
  static constexpr int lanes = spadix::detail::native_lanes<Scalar>;
  static constexpr int chains = 12;
  static constexpr int steps = 4096;

  Kokkos::View<Scalar*> data;

  KOKKOS_FUNCTION void operator()(std::int64_t item) const {
    Scalar* own = &data(item * chains * lanes);
    const Scalar factor = own[0];
    spadix::detail::Vector<Scalar, lanes> sums[chains];
    SPADIX_UNROLL
    for (int k = 0; k < chains; ++k) sums[k] = spadix::detail::load_vector<lanes>(own + k * lanes);
    for (int step = 0; step < steps; ++step) {
      SPADIX_UNROLL
      for (int k = 0; k < chains; ++k) sums[k] += factor * sums[k];
    }
    SPADIX_UNROLL
    for (int k = 0; k < chains; ++k) spadix::detail::store_vector<lanes>(own + k * lanes, sums[k]);
  }
};

template <class Scalar>
double flops() {
  using Kernel = MultiplyAdds<Scalar>;
  const std::int64_t items = std::int64_t{8} * Exec().concurrency();
  const Kernel kernel{Kokkos::View<Scalar*>("sums", items * Kernel::chains * Kernel::lanes)};
  return best_rate(2.0 * Kernel::steps * static_cast<double>(kernel.data.size()),
                   [&] { Kokkos::parallel_for("peak", items, kernel); });
}

}  // namespace

Peaks measure_peaks() {
  constexpr std::int64_t count = std::int64_t{1} << 26;
  const Update update{Kokkos::View<double*>("y", count), Kokkos::View<double*>("x", count)};
  return {best_rate(24.0 * count, [&] { Kokkos::parallel_for("bandwidth", count, update); }),
          flops<float>(), flops<double>()};
}

}  // namespace perf
