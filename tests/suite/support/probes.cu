// Kernels that make a missing wait, or a needless one, show.
#include <cstddef>
#include <cstdint>
#include <cstdio>

namespace {

__device__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

}  // namespace

// Idles, then to[i] = value. Launch one block.
__global__ void slow_fill(uint32_t* to, size_t n, uint32_t value, long long cycles) {
  if (threadIdx.x == 0) spin(cycles);
  __syncthreads();
  for (size_t i = threadIdx.x; i < n; i += blockDim.x) to[i] = value;
}

// Idles, then to[i] = from[i]. Launch one block.
__global__ void slow_copy(const uint32_t* from, uint32_t* to, size_t n, long long cycles) {
  if (threadIdx.x == 0) spin(cycles);
  __syncthreads();
  for (size_t i = threadIdx.x; i < n; i += blockDim.x) to[i] = from[i];
}

// A launcher that knows no streams.
void copy_on_default_stream(const uint32_t* from, uint32_t* to, size_t n) { slow_copy<<<1, 64>>>(from, to, n, 0); }

// data[i] = data[i] * factor + offset, wrapping. Any 1D launch does.
__global__ void affine(uint32_t* data, size_t n, uint32_t factor, uint32_t offset) {
  const size_t stride = size_t(gridDim.x) * blockDim.x;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) data[i] = data[i] * factor + offset;
}

// Counts itself in at `counter`, and waits until `parties` have or the time is up. *met says which. The counter comes as
// an integer so that it orders nothing, and `shared` is only there to be ordered by. Launch one thread.
__global__ void meet(uint64_t counter, uint32_t parties, const uint32_t* shared, uint32_t* met, long long cycles) {
  (void)shared;
  unsigned* const arrived = reinterpret_cast<unsigned*>(counter);
  atomicAdd(arrived, 1u);
  const long long start = clock64();
  while (atomicAdd(arrived, 0u) < parties && clock64() - start < cycles) {
  }
  *met = atomicAdd(arrived, 0u) >= parties;
}

// Idles, then faults. Launch one thread.
__global__ void crash(uint32_t* data, long long cycles) {
  (void)data;
  spin(cycles);
  __trap();
}

// Idles, then prints. Launch one thread.
__global__ void say(uint32_t value, long long cycles) {
  spin(cycles);
  printf("the kernel says %u\n", value);
}
