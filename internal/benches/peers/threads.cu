// What one of several host threads does in the rows for threads.
#include "threads.cuh"

extern "C" cudaError_t peer_set_bias(float value) { return cudaMemcpyToSymbol(bias, &value, sizeof value); }

extern "C" cudaError_t peer_launch_biased(const float* a, const float* b, float* c, unsigned n, size_t times, cudaStream_t stream) {
  for (size_t i = 0; i < times; i++) add_biased<<<1, n, 0, stream>>>(a, b, c, n);
  return cudaGetLastError();
}
