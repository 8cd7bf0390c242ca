#include <cstddef>

// Idles for some tens of milliseconds, so that a missing wait shows; then data[i] *= 2. Launch one block.
__global__ void double_late(float* data, size_t n) {
  for (const long long start = clock64(); clock64() - start < 60'000'000;) {
  }
  for (size_t i = threadIdx.x; i < n; i += blockDim.x) data[i] *= 2;
}
