// Kernels that the checks of .ci/cuda must reject, and some that they must accept.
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
#elif defined(LOADED)  // as this type
template <class Scalar>
struct Kernel;

template <class Kernel, int pack, int packs>
struct PlantedTeams;

template <class Teams>
__global__ void kernel(const LOADED* x, const int* slots, LOADED* y) {
  __shared__ int staged[256];
  staged[threadIdx.x] = __ldg(slots + threadIdx.x);
  __syncthreads();
#pragma unroll
  for (int k = 0; k < 4; ++k) y[256 * k + threadIdx.x] = __ldg(x + staged[k] + threadIdx.x);
}
template __global__ void kernel<PlantedTeams<Kernel<float>, 4, 1>>(const LOADED*, const int*,
                                                                   LOADED*);
#endif

}  // namespace spadix
