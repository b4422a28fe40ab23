#include <algorithm>
#include <spadix/backends/primitives/host_loops.hpp>

namespace spadix::detail {

void for_parts(const Context& ctx, const char* label, int parts, FunctionRef<int> body) {
  if (parts == 0) return;
  // Waking the other threads would cost more than a small job. A tool still sees every launch.
  if (parts == 1 && !Kokkos::Profiling::profileLibraryLoaded()) return body(0);
  with_host_exec(ctx, [&](const auto& exec) {
    using Exec = std::decay_t<decltype(exec)>;
    // Kokkos' dynamic schedule starts from the static split, so threads keep to their own memory
    // and steal parts only from one that has fallen behind.
    if (parts > exec.concurrency()) {
      using Policy = Kokkos::RangePolicy<Exec, Kokkos::Schedule<Kokkos::Dynamic>>;
      Kokkos::parallel_for(label, Policy(exec, 0, parts).set_chunk_size(1), body);
    } else {
      using Policy = Kokkos::RangePolicy<Exec>;
      Kokkos::parallel_for(label, Policy(exec, 0, parts).set_chunk_size(1), body);
    }
  });
}

int count_parts(const Context& ctx, Offset work) {
  constexpr Offset least_work = 1 << 13;  // less is not worth a second thread
  constexpr Offset steal_work = 1 << 18;  // less is not worth stealing
  constexpr Offset most_per_thread = 16;
  if (work < 2 * least_work) return 1;
  const Offset threads = ctx.threads();
  if (threads == 1 || work < threads * least_work) {
    return static_cast<int>(std::clamp<Offset>(work / least_work, 1, threads));
  }
  return static_cast<int>(threads *
                          std::clamp<Offset>(work / (threads * steal_work), 1, most_per_thread));
}

}  // namespace spadix::detail
