// nvcc must reject this file: .ci/cuda builds it to show that a kernel cannot call a host function.
#include <spadix/backends/primitives/loops.hpp>

int host_only(int value);

struct Kernel {
  int* out;
  KOKKOS_FUNCTION void operator()(spadix::detail::Offset i) const { out[i] = host_only(out[i]); }
};

void launch(const spadix::detail::Context& ctx, const Kernel& kernel) {
  spadix::detail::for_each(ctx, "planted", 1, kernel);
}
