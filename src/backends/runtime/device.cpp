#include <spadix/backends/runtime/device.hpp>

namespace spadix::detail {

#ifdef KOKKOS_ENABLE_CUDA
namespace {

void check_cuda(const char* label, cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the application would meet it again
  throw Error(join(label, ": CUDA: ", cudaGetErrorString(status)));
}

}  // namespace

void select_device(const Context& ctx, const char* label) {
  check_cuda(label, cudaSetDevice(device_of(ctx).cuda_device()));
}

void launch_kernel(const Context& ctx, const char* label, const void* kernel, const void* argument,
                   Offset teams, int threads, int shared_bytes) {
  namespace tools = Kokkos::Tools;
  if (teams > max_extent) throw Error(join(label, ": ", teams, " teams exceed one launch"));
  select_device(ctx, label);
  const bool is_watched = tools::profileLibraryLoaded();
  std::uint64_t id = 0;
  if (is_watched)
    tools::beginParallelFor(label, tools::Experimental::device_id(device_of(ctx)), &id);
  void* arguments[] = {const_cast<void*>(argument)};
  const cudaError_t status = cudaLaunchKernel(kernel, dim3(teams), dim3(threads), arguments,
                                              shared_bytes, device_of(ctx).cuda_stream());
  if (is_watched) tools::endParallelFor(id);
  check_cuda(label, status);
}
#endif

Offset queue_of([[maybe_unused]] const Context& ctx) {
#ifdef KOKKOS_ENABLE_CUDA
  if (ctx.on_device()) return reinterpret_cast<std::intptr_t>(device_of(ctx).cuda_stream());
#endif
  return -1;
}

}  // namespace spadix::detail
