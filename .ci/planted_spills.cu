// Kernels that the spill check must reject, and one that it must accept.
namespace spadix {

#if defined(SPILLS)  // more live values than registers
__global__ void __launch_bounds__(1024, 2) kernel(float* x, int count) {
  float sums[64] = {};
  for (int k = 0; k < count; ++k) {
#pragma unroll
    for (int j = 0; j < 64; ++j) sums[j] += x[k * 64 + j];
  }
#pragma unroll
  for (int j = 0; j < 64; ++j) x[j] = sums[j];
}
#elif defined(STACK)  // an array with an index that is known only at run time
__global__ void kernel(float* x, const int* slots, int count) {
  float sums[64] = {};
  for (int k = 0; k < count; ++k) sums[slots[k]] += x[k];
  x[0] = sums[slots[count]];
}
#elif defined(CLEAN)
__global__ void kernel(float* x) { x[threadIdx.x] = 0; }
#endif

}  // namespace spadix
