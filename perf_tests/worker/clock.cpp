#include <algorithm>
#include <cmath>

#include "job.hpp"

namespace perf {

// A fence after each call would add a device's round trip to kernels that take less than one. So
// each batch queues as many calls as should fill the time that is left.
double seconds_per_call(const Call& call, double least) {
  Kokkos::fence();
  const Kokkos::Timer timer;
  double calls = 0;
  for (int batch = 1;;) {
    for (int k = 0; k < batch; ++k) call();
    Kokkos::fence();
    calls += batch;
    const double seconds = timer.seconds();
    if (seconds >= least) return seconds / calls;
    batch =
        static_cast<int>(std::min(1e6, std::ceil(calls * (least - seconds) / (seconds + 1e-9))));
  }
}

}  // namespace perf
