// Stable sorts. Each array has a spare of its length, since a radix sort moves the elements back and forth.
#include "algorithms.cuh"

#ifdef PLAIN_LOOPS
#include <cstring>
#include <utility>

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
  return scratch.run([=](void* memory, size_t& bytes) mutable {
    bytes = n * sizeof(int);
    if (!memory) return cudaSuccess;
    int* const places = (int*)memory;
    // A pass for each byte, lowest first. Their number is even, so the result ends where the input was.
    return serially(stream, [=]() mutable {
      for (unsigned shift = 0; shift < 8 * sizeof(Key); shift += 8) {
        int starts[257] = {};
        for (int i = 0; i < n; i++) starts[(places[i] = rank_of(keys[i]) >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
        for (int i = 0; i < n; i++) {
          const int place = starts[places[i]]++;
          spare_keys[place] = keys[i];
          if (values) spare_values[place] = values[i];
        }
        std::swap(keys, spare_keys), std::swap(values, spare_values);
      }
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
