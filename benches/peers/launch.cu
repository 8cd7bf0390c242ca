#include "add_plain.cuh"

// Launches one block `times` times, as C++ does.
extern "C" cudaError_t peer_launch(const float* a, const float* b, float* c, unsigned n, size_t times,
                                   cudaStream_t stream) {
  for (size_t i = 0; i < times; i++) add_plain<<<1, n, 0, stream>>>(a, b, c, n);
  return cudaGetLastError();
}
