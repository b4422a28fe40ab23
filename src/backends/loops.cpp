#include <algorithm>
#include <spadix/backends/loops.hpp>

namespace spadix::detail {
namespace {

struct Part {
  const std::function<void(int)>* body;
  void operator()(int part) const { (*body)(part); }
};

}  // namespace

void for_parts(const Context& ctx, const char* label, int parts,
               const std::function<void(int)>& body) {
  if (parts == 0) return;
  with_host_exec(ctx, [&](const auto& exec) {
    using Exec = std::decay_t<decltype(exec)>;
    // Kokkos' dynamic schedule starts from the static split, so threads keep to their own memory
    // and steal parts only from one that has fallen behind.
    if (parts > exec.concurrency()) {
      using Policy = Kokkos::RangePolicy<Exec, Kokkos::Schedule<Kokkos::Dynamic>>;
      Kokkos::parallel_for(label, Policy(exec, 0, parts).set_chunk_size(1), Part{&body});
    } else {
      using Policy = Kokkos::RangePolicy<Exec>;
      Kokkos::parallel_for(label, Policy(exec, 0, parts).set_chunk_size(1), Part{&body});
    }
  });
}

int count_parts(const Context& ctx, Offset work) {
  constexpr Offset least_work = 1 << 13;  // less is not worth a second thread
  constexpr Offset steal_work = 1 << 18;  // less is not worth stealing
  constexpr Offset most_per_thread = 16;
  const Offset threads = ctx.threads();
  if (threads == 1 || work < threads * least_work) {
    return static_cast<int>(std::clamp<Offset>(work / least_work, 1, threads));
  }
  return static_cast<int>(threads *
                          std::clamp<Offset>(work / (threads * steal_work), 1, most_per_thread));
}

}  // namespace spadix::detail
