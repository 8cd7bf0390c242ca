#include <cstddef>

// y[i] = a * x[i] + y[i] for i < n, rounded once. Launch one thread for each 4 elements, in 1D blocks.
//
// A thread's elements are a block apart, so a warp reads neighbours wherever the arrays start. It loads them all before
// it stores any, which keeps more loads in flight. `fmaf` is spelled out because compilers differ on fusing `a * x + y`.
__global__ void saxpy(float a, const float* __restrict__ x, float* __restrict__ y, size_t n) {
  constexpr int each = 4;
  const size_t first = size_t(blockIdx.x) * blockDim.x * each + threadIdx.x;
  float result[each];
#pragma unroll
  for (int k = 0; k < each; k++) {
    const size_t i = first + k * blockDim.x;
    result[k] = i < n ? fmaf(a, x[i], y[i]) : 0;
  }
#pragma unroll
  for (int k = 0; k < each; k++) {
    const size_t i = first + k * blockDim.x;
    if (i < n) y[i] = result[k];
  }
}
