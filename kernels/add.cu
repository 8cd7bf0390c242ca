#include "pack.cuh"

// Adds pack number `pack` of three aligned arrays.
template <class T>
__device__ void add_pack(const T* a, const T* b, T* c, size_t pack) {
  Pack<T> sum = reinterpret_cast<const Pack<T>*>(a)[pack];
  const Pack<T> other = reinterpret_cast<const Pack<T>*>(b)[pack];
#pragma unroll
  for (size_t k = 0; k < Pack<T>::width; k++) sum.at[k] = plus(sum.at[k], other.at[k]);
  reinterpret_cast<Pack<T>*>(c)[pack] = sum;
}

// c[i] = a[i] + b[i] for i < n. Launch 1D blocks of at least 4, with up to one thread for each 16 bytes of c.
//
// The work is bound by memory, and 16-byte accesses keep a tenth more of it busy than one element a thread. They need
// aligned addresses, so the elements before the first boundary and after the last go singly. Arrays that are offset
// differently have no common boundary; there each thread takes as many elements, a block apart, so that a warp still
// reads neighbours.
template <class T>
__global__ void add(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, size_t n) {
  constexpr size_t width = Pack<T>::width;
  const size_t block_start = size_t(blockIdx.x) * blockDim.x;
  const size_t threads = size_t(gridDim.x) * blockDim.x;
  const size_t i = block_start + threadIdx.x;

  // The usual thread has one pack and no single element. The arithmetic below would delay its loads by 1% of the time.
  const bool aligned = (uintptr_t(a) | uintptr_t(b) | uintptr_t(c)) % 16 == 0;
  if (aligned && i >= width && i < n / width && n / width <= threads) return add_pack(a, b, c, i);

  const size_t offset = uintptr_t(c) % 16;
  if (uintptr_t(a) % 16 != offset || uintptr_t(b) % 16 != offset) {
#pragma unroll 1
    for (size_t start = block_start * width + threadIdx.x; start < n; start += threads * width) {
#pragma unroll
      for (size_t k = 0; k < width; k++) {
        const size_t at = start + k * blockDim.x;
        if (at < n) c[at] = plus(a[at], b[at]);
      }
    }
    return;
  }

  const size_t to_boundary = (16 - offset) % 16 / sizeof(T);
  const size_t head = to_boundary < n ? to_boundary : n;
  const size_t packs = (n - head) / width;
#pragma unroll 1
  for (size_t pack = i; pack < packs; pack += threads) add_pack(a + head, b + head, c + head, pack);
  if (i < width) {
    const size_t tail = head + packs * width + i;
    if (i < head) c[i] = plus(a[i], b[i]);
    if (tail < n) c[tail] = plus(a[tail], b[tail]);
  }
}

// The same sum as a beginner first writes it: the CPU's loop, on one GPU thread. Launch exactly one.
__global__ void add_serial(const float* a, const float* b, float* c, size_t n) {
  for (size_t i = 0; i < n; i++) c[i] = a[i] + b[i];
}
