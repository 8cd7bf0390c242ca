#include <cub/device/device_reduce.cuh>
#include <utility>

// The sum of `in` with CUB. With no scratch memory it only says how much it needs.
extern "C" cudaError_t peer_cub_sum(void* scratch, size_t* scratch_bytes, const float* in, float* out, int n,
                                    cudaStream_t stream) {
  return cub::DeviceReduce::Sum(scratch, *scratch_bytes, in, out, n, stream);
}

constexpr int ROWS = 8;  // rows that a thread walks

// The plain method: one sweep over memory for each iteration.
__global__ void sweep(double* __restrict__ next, const double* __restrict__ now, int n, unsigned long long* residual) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  double change = 0;
#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    const int y = blockIdx.y * ROWS + r;
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) continue;
    const size_t at = size_t(y) * n + x;
    const double value = 0.25 * (now[at + 1] + now[at - 1] + now[at - n] + now[at + n]);
    next[at] = value;
    change = fmax(change, fabs(value - now[at]));
  }
  for (int step = 16; step; step /= 2) change = fmax(change, __shfl_down_sync(~0u, change, step));
  // Non-negative doubles order as their bits do.
  const unsigned long long bits = __double_as_longlong(change);
  if (threadIdx.x % 32 == 0 && bits > *residual) atomicMax(residual, bits);
}

// Queues all the iterations and never looks whether to stop. An even number leaves the result in `now`.
extern "C" cudaError_t peer_jacobi(double* now, double* next, int n, int iterations, unsigned long long* residuals,
                                   cudaStream_t stream) {
  for (int i = 0; i < iterations; i++, std::swap(now, next)) {
    sweep<<<dim3((n + 255) / 256, (n + ROWS - 1) / ROWS), 256, 0, stream>>>(next, now, n, residuals + i);
  }
  return cudaGetLastError();
}
