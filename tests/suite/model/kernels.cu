// The kernels of the model test. Each idles first, so that a missing wait shows. Launch one block.
#include <cstddef>
#include <cstdint>

namespace {

__device__ void idle(long long cycles) {
  if (cycles == 0) return;
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

}  // namespace

// to[i] = to[i] * factor + offset, wrapping.
__global__ void scale(uint32_t* to, size_t n, uint32_t factor, uint32_t offset, long long cycles) {
  idle(cycles);
  for (size_t i = threadIdx.x; i < n; i += blockDim.x) to[i] = to[i] * factor + offset;
}

// to[i] = to[i] * 31 + from[i], wrapping.
__global__ void blend(const uint32_t* from, uint32_t* to, size_t n, long long cycles) {
  idle(cycles);
  for (size_t i = threadIdx.x; i < n; i += blockDim.x) to[i] = to[i] * 31u + from[i];
}
