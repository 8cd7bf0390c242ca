#include <cstddef>
#include <cstdint>

// out[i] = in[i - 3] + ... + in[i + 3] for i < n, wrapping, with 0 for what lies past either end. Launch one block of 256
// threads for each 1024 elements.
//
// Seven sums need each element. So a block first copies its tile to shared memory, with a halo of 3 on each side, and
// waits at a barrier until all of it is there.
__global__ void stencil(const int32_t* __restrict__ in, int32_t* __restrict__ out, size_t n) {
  constexpr int radius = 3, threads = 256, each = 4, length = threads * each;
  __shared__ uint32_t tile[length + 2 * radius];
  const size_t start = size_t(blockIdx.x) * length;

#pragma unroll
  for (int k = 0; k <= each; k++) {
    const int at = k * threads + threadIdx.x;
    const size_t i = start + at - radius;  // before the first element this wraps, to far past the last
    if (at < length + 2 * radius) tile[at] = i < n ? in[i] : 0;
  }
  __syncthreads();

#pragma unroll
  for (int k = 0; k < each; k++) {
    const int at = k * threads + threadIdx.x;
    uint32_t sum = 0;
#pragma unroll
    for (int offset = 0; offset <= 2 * radius; offset++) sum += tile[at + offset];
    if (start + at < n) out[start + at] = int32_t(sum);
  }
}
