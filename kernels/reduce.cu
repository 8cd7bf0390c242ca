#include "pack.cuh"

enum class Reduction : uint32_t { sum, min, max };

namespace {

constexpr int threads = 512, packs_each = 8, warps = threads / 32;

// `x != x` makes a NaN win from either side.
template <Reduction how, class T> __device__ T combine(T x, T y) {
  if constexpr (how == Reduction::sum) return plus(x, y);
  else return (how == Reduction::min ? x < y : x > y) || x != x ? x : y;
}

template <Reduction how, class T> __device__ void reduce_tile(const T* in, size_t n, T identity, T* out, T* of_warp) {
  constexpr size_t width = Pack<T>::width, length = threads * packs_each * width;
  const size_t start = blockIdx.x * length;

  // Both branches combine the same elements in the same order.
  T value = identity;
  if (start + length <= n && uintptr_t(in) % 16 == 0) {
#pragma unroll
    for (int k = 0; k < packs_each; k++) {
      const Pack<T> pack = reinterpret_cast<const Pack<T>*>(in + start)[k * threads + threadIdx.x];
#pragma unroll
      for (size_t c = 0; c < width; c++) value = combine<how>(value, pack.at[c]);
    }
  } else {
#pragma unroll 2
    for (int k = 0; k < packs_each; k++) {
      const size_t first = start + (k * threads + threadIdx.x) * width;
#pragma unroll
      for (size_t i = 0; i < width; i++) value = combine<how>(value, first + i < n ? in[first + i] : identity);
    }
  }

  for (int step = 16; step > 0; step /= 2) value = combine<how>(value, __shfl_down_sync(~0u, value, step));
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < warps; warp++) value = combine<how>(value, of_warp[warp]);
    out[blockIdx.x] = value;
  }
}

}  // namespace

// out[b] = the sum, minimum or maximum of the b-th 64 KiB of `in`. Launch one block of 512 threads for each element of
// `out`, and then again on `out` until one element is left.
//
// A thread combines its elements in registers, a warp by shuffles, and the block through shared memory. There are no
// atomics, and the tiles do not follow the GPU's size, so the order of a floating-point sum depends on n alone.
template <class T>
__global__ void __launch_bounds__(threads)
    reduce(Reduction how, const T* __restrict__ in, size_t n, T identity, T* __restrict__ out) {
  __shared__ T of_warp[warps];
  if (how == Reduction::sum) reduce_tile<Reduction::sum>(in, n, identity, out, of_warp);
  else if (how == Reduction::min) reduce_tile<Reduction::min>(in, n, identity, out, of_warp);
  else reduce_tile<Reduction::max>(in, n, identity, out, of_warp);
}
