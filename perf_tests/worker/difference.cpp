// Results are compared where they lie: a sweep checks dozens of routes on hundreds of megabytes.
#include <algorithm>

#include "job.hpp"

namespace perf {
namespace {

/// The largest |a - b|, or |a| without b. One that is not finite counts as `unbounded`.
template <class Scalar>
struct LargestGap {
  static constexpr double unbounded = 1e300;

  const Scalar* a;
  const Scalar* b;

  KOKKOS_FUNCTION void operator()(std::int64_t k, double& largest) const {
    double gap = b == nullptr ? a[k] : a[k] - b[k];
    if (gap < 0) gap = -gap;
    if (!(gap < unbounded)) gap = unbounded;
    if (gap > largest) largest = gap;
  }
};

template <class Scalar>
double relative_gap(const Bytes& expected, const void* found) {
  using Gap = LargestGap<Scalar>;
  const auto count = static_cast<std::int64_t>(expected.size() / sizeof(Scalar));
  const Kokkos::RangePolicy<Exec, Kokkos::IndexType<std::int64_t>> all(0, count);
  const auto* a = reinterpret_cast<const Scalar*>(expected.data());
  double gap = 0;
  double scale = 0;
  Kokkos::parallel_reduce("gap", all, Gap{a, static_cast<const Scalar*>(found)},
                          Kokkos::Max<double>(gap));
  Kokkos::parallel_reduce("scale", all, Gap{a, nullptr}, Kokkos::Max<double>(scale));
  if (gap >= Gap::unbounded) return 1;
  return gap > 0 ? gap / std::max(scale, gap) : 0;
}

}  // namespace

Bytes copy_of(const Array& array) {
  const auto size = static_cast<std::size_t>(array.bytes());
  Bytes copy("expected", size);
  const auto* data = static_cast<const std::uint8_t*>(array.data);
  Kokkos::deep_copy(copy, Kokkos::View<const std::uint8_t*>(data, size));
  return copy;
}

double difference(const Bytes& expected, const Array& found, bool is_double) {
  if (static_cast<std::size_t>(found.bytes()) != expected.size()) return 1;
  return is_double ? relative_gap<double>(expected, found.data)
                   : relative_gap<float>(expected, found.data);
}

}  // namespace perf
