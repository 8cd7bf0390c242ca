// Random numbers from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), which turns a 64-bit key and a 128-bit counter
// into 128 random bits. Thread i takes the counter's value plus i, so no number depends on the launch's shape. The counter
// lives on the device and moves on after each fill, which gives each replay of a graph new numbers.
#include <cstddef>
#include <cstdint>

namespace {

struct Block {
  uint32_t words[4];

  // Its `index`th value of type `Word`.
  template <class Word> __device__ Word get(int index) const {
    if constexpr (sizeof(Word) == 4) return words[index];
    else return Word(words[2 * index + 1]) << 32 | words[2 * index];
  }
};

__device__ Block philox(uint64_t key, uint64_t low, uint64_t high) {
  uint32_t a = uint32_t(low), b = low >> 32, c = uint32_t(high), d = high >> 32, k0 = uint32_t(key), k1 = key >> 32;
  for (int round = 0; round < 10; round++, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
    const uint64_t first = uint64_t(0xD2511F53u) * a, second = uint64_t(0xCD9E8D57u) * c;
    a = uint32_t(second >> 32) ^ b ^ k0, b = uint32_t(second);
    c = uint32_t(first >> 32) ^ d ^ k1, d = uint32_t(first);
  }
  return {{a, b, c, d}};
}

// A multiple of 2^-24 or 2^-53 in [0, 1).
template <class T> __device__ T fraction(const Block& block, int index) {
  if constexpr (sizeof(T) == 4) return (block.get<uint32_t>(index) >> 8) * 0x1p-24f;
  else return (block.get<uint64_t>(index) >> 11) * 0x1p-53;
}

// Each of these makes `COUNT` values of one block.
template <class T> struct Bits {
  static constexpr int COUNT = 16 / sizeof(T);
  __device__ T operator()(const Block& block, int index) const { return block.get<T>(index); }
};

// A value takes twice its own bits, as a fraction of `span`, so no value is favoured by more than 2^-32 or 2^-64.
template <class T> struct Integers {
  static constexpr int COUNT = 8 / sizeof(T);
  T low, span;
  __device__ T operator()(const Block& block, int index) const {
    if constexpr (sizeof(T) == 4) return low + T(__umul64hi(block.get<uint64_t>(index), span));
    const uint64_t upper = block.get<uint64_t>(1), carried = __umul64hi(block.get<uint64_t>(0), span);
    return low + __umul64hi(upper, span) + (upper * span + carried < carried);
  }
};

template <class T> struct Uniform {
  static constexpr int COUNT = 16 / sizeof(T);
  T low, high;
  __device__ T operator()(const Block& block, int index) const {
    const T value = fma(fraction<T>(block, index), high - low, low);
    return value < high ? value : low;  // Rounding can reach the end of the range.
  }
};

// Box and Muller's method: two fractions give two values.
template <class T> struct Normal {
  static constexpr int COUNT = 16 / sizeof(T);
  T mean, deviation;
  __device__ T operator()(const Block& block, int index) const {
    const T radius = sqrt(-2 * log(1 - fraction<T>(block, index & ~1))), half_turns = 2 * fraction<T>(block, index | 1);
    if constexpr (sizeof(T) == 4) return mean + deviation * radius * (index & 1 ? sinpif(half_turns) : cospif(half_turns));
    else return mean + deviation * radius * (index & 1 ? sinpi(half_turns) : cospi(half_turns));
  }
};

template <class T, class Draw> __global__ void draw_all(uint64_t key, const uint64_t* counter, T* out, size_t n, Draw draw) {
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i * Draw::COUNT < n; i += size_t(gridDim.x) * blockDim.x) {
    const uint64_t low = counter[0] + i;
    const Block block = philox(key, low, counter[1] + (low < i));
#pragma unroll
    for (int index = 0; index < Draw::COUNT; index++)
      if (i * Draw::COUNT + index < n) out[i * Draw::COUNT + index] = draw(block, index);
  }
}

__global__ void advance(uint64_t* counter, uint64_t blocks) {
  counter[0] += blocks;
  counter[1] += counter[0] < blocks;
}

template <class T, class Draw> void fill(uint64_t key, uint64_t* counter, T* out, size_t n, Draw draw, cudaStream_t stream) {
  const size_t blocks = (n + Draw::COUNT - 1) / Draw::COUNT, groups = (blocks + 255) / 256;
  if (n == 0) return;
  draw_all<<<unsigned(groups < 65536 ? groups : 65536), 256, 0, stream>>>(key, (const uint64_t*)counter, out, n, draw);
  advance<<<1, 1, 0, stream>>>(counter, blocks);
}

}  // namespace

template <class T> void random_bits(uint64_t key, uint64_t* counter, T* out, size_t n, cudaStream_t stream) {
  fill(key, counter, out, n, Bits<T>{}, stream);
}

template <class T> void random_integers(uint64_t key, uint64_t* counter, T* out, size_t n, T low, T span, cudaStream_t stream) {
  fill(key, counter, out, n, Integers<T>{low, span}, stream);
}

template <class T> void random_uniform(uint64_t key, uint64_t* counter, T* out, size_t n, T low, T high, cudaStream_t stream) {
  fill(key, counter, out, n, Uniform<T>{low, high}, stream);
}

template <class T> void random_normal(uint64_t key, uint64_t* counter, T* out, size_t n, T mean, T deviation, cudaStream_t stream) {
  fill(key, counter, out, n, Normal<T>{mean, deviation}, stream);
}
