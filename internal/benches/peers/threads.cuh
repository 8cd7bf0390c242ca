#include <cstddef>

__constant__ float bias;

// c[i] = a[i] + b[i] + bias, one thread for each element.
__global__ void add_biased(const float* a, const float* b, float* c, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i] + bias;
}
