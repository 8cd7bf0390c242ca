#include <cstddef>

// c[i] = a[i] + b[i], one thread for each element. Every side of the launch benchmarks runs this same kernel.
extern "C" __global__ void add_plain(const float* a, const float* b, float* c, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
