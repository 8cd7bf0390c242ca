#include <cstddef>

// c[i] = a[i] + b[i], one thread for each element.
template <class T> __global__ void add_generic(const T* a, const T* b, T* c, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

__attribute__((noinline)) cudaError_t run_add(const float* a, const float* b, float* c, size_t n, cudaStream_t stream) {
  add_generic<<<(n + 255) / 256, 256, 0, stream>>>(a, b, c, n);
  return cudaGetLastError();
}
