// A histogram of equal bins. It is not CUB's, whose rule for a value near an edge differs between releases, and whose
// temporary memory grows with the bins times the blocks.
#include "algorithms.cuh"

constexpr uint32_t SHARED_BINS = 8192;

// `low <= value < high`. Integers are exact. Floats round a product and a quotient, in double precision.
template <class T> __device__ uint32_t bin_of(T value, T low, T high, uint32_t bins) {
  if constexpr (std::is_integral_v<T>) {
    using Wide = std::conditional_t<sizeof(T) == 4, uint64_t, unsigned __int128>;
    return Wide(Wrapping<T>(value) - Wrapping<T>(low)) * bins / (Wrapping<T>(high) - Wrapping<T>(low));
  } else {
    return fmin((double(value) - low) * bins / (double(high) - low), bins - 1.0);
  }
}

// With few bins many threads hit each, so a block counts in shared memory first.
template <class T> __global__ void count_values(const T* values, size_t n, T low, T high, uint32_t* counts, uint32_t bins) {
  __shared__ uint32_t own[SHARED_BINS];
  const uint32_t shared = bins <= SHARED_BINS ? bins : 0;
  for (uint32_t bin = threadIdx.x; bin < shared; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += size_t(gridDim.x) * blockDim.x) {
    const T value = values[i];
    if (value >= low && value < high) atomicAdd((shared ? own : counts) + bin_of(value, low, high, bins), 1u);
  }
  __syncthreads();
  for (uint32_t bin = threadIdx.x; bin < shared; bin += blockDim.x)
    if (own[bin]) atomicAdd(counts + bin, own[bin]);
}

template <class T> cudaError_t histogram(const T* values, int n, T low, T high, uint32_t* counts, uint32_t bins, cudaStream_t stream) {
  if (cudaError_t error = cudaMemsetAsync(counts, 0, bins * sizeof *counts, stream)) return error;
  count_values<T><<<blocks_for(n / 64), 256, 0, stream>>>(values, n, low, high, counts, bins);
  return cudaSuccess;
}
