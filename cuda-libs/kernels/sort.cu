// Stable sorts. Each array has a spare of its length, since a radix sort moves the elements back and forth.
#include "algorithms.cuh"

#ifdef __CUDA_SIM__
#include <algorithm>
#include <cstring>

// An unsigned number that orders keys as CUB does: floats by their sign and bits, with both zeros equal.
template <class Key> uint64_t rank_of(Key key) {
  constexpr uint64_t SIGN = uint64_t(1) << (8 * sizeof(Key) - 1), ALL = SIGN | (SIGN - 1);
  uint64_t bits = 0;
  if (key != 0) std::memcpy(&bits, &key, sizeof key);
  if constexpr (std::is_floating_point_v<Key>) return bits ^ (bits & SIGN ? ALL : SIGN);
  else return std::is_signed_v<Key> ? bits ^ SIGN : bits;
}

template <class Key>
cudaError_t radix_sort(Key* keys, Key* spare_keys, uint32_t* values, uint32_t* spare_values, int n, Scratch scratch, cudaStream_t stream) {
  return scratch.run([=](void* memory, size_t& bytes) {
    bytes = n * sizeof(int);
    if (!memory) return cudaSuccess;
    int* const order = (int*)memory;
    return serially(stream, [=] {
      for (int i = 0; i < n; i++) order[i] = i, spare_keys[i] = keys[i];
      for (int i = 0; i < n && values; i++) spare_values[i] = values[i];
      std::sort(order, order + n, [=](int a, int b) { return std::pair(rank_of(keys[a]), a) < std::pair(rank_of(keys[b]), b); });
      for (int i = 0; i < n; i++) keys[i] = spare_keys[order[i]];
      for (int i = 0; i < n && values; i++) values[i] = spare_values[order[i]];
    });
  });
}
#else
#include <cub/device/device_radix_sort.cuh>

template <class T> cudaError_t move_back(cub::DoubleBuffer<T> buffers, int n, cudaStream_t stream) {
  if (buffers.selector == 0) return cudaSuccess;
  return cudaMemcpyAsync(buffers.Alternate(), buffers.Current(), n * sizeof(T), cudaMemcpyDefault, stream);
}

template <class Key>
cudaError_t radix_sort(Key* keys, Key* spare_keys, uint32_t* values, uint32_t* spare_values, int n, Scratch scratch, cudaStream_t stream) {
  return scratch.run([=](void* memory, size_t& bytes) {
    cub::DoubleBuffer<Key> all_keys(keys, spare_keys);
    cub::DoubleBuffer<uint32_t> all_values(values, spare_values);
    constexpr int BITS = 8 * sizeof(Key);
    cudaError_t error = values ? cub::DeviceRadixSort::SortPairs(memory, bytes, all_keys, all_values, n, 0, BITS, stream)
                               : cub::DeviceRadixSort::SortKeys(memory, bytes, all_keys, n, 0, BITS, stream);
    if (error || !memory || (error = move_back(all_keys, n, stream))) return error;
    return move_back(all_values, n, stream);
  });
}
#endif

static __global__ void number(uint32_t* indices, size_t n) {
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += size_t(gridDim.x) * blockDim.x) indices[i] = i;
}

// `indices` gets where each sorted key came from. If there are `items` of `size` bytes, `sorted` gets them in that order.
template <class Key>
cudaError_t sort_indices(Key* keys, Key* spare_keys, uint32_t* indices, uint32_t* spare_indices, int n, const uint8_t* items,
                         uint8_t* sorted, size_t size, Scratch scratch, cudaStream_t stream) {
  number<<<blocks_for(n), 256, 0, stream>>>(indices, n);
  const cudaError_t error = radix_sort(keys, spare_keys, indices, spare_indices, n, scratch, stream);
  if (!error && scratch.suffices() && items) gather(items, indices, nullptr, n, size, sorted, stream);
  return error;
}
