#include <cstddef>

// y[i] = a * x[i] + y[i]. Launch in one dimension, with a thread for each element.
__global__ void saxpy(float a, const float* x, float* y, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
