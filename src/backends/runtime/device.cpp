#include <spadix/backends/runtime/device.hpp>

namespace spadix::detail {

#ifdef KOKKOS_ENABLE_CUDA

int last_launch_error() { return cudaPeekAtLastError(); }

void check_launch(const char* label, int earlier) {
  const int error = last_launch_error();
  if (error == cudaSuccess || error == earlier) return;
  throw Error(
      join(label, ": CUDA did not run the kernel: ", cudaGetErrorString(cudaGetLastError())));
}

Offset queue_of(const Context& ctx) {
  return ctx.on_device() ? reinterpret_cast<std::intptr_t>(device_of(ctx).cuda_stream()) : -1;
}

#else

int last_launch_error() { return 0; }
void check_launch(const char* /*label*/, int /*earlier*/) {}

Offset queue_of(const Context& ctx) {
  return ctx.on_device() ? Offset{Kokkos::Tools::Experimental::device_id(device_of(ctx))} : -1;
}

#endif

}  // namespace spadix::detail
