// What the algorithms share. Each is a host launcher that calls CUB or has one thread run a plain loop.
#pragma once
#include <cstddef>
#include <cstdint>
#include <type_traits>

// The simulator's source front end has no CUB.
#if defined(__CUDA_SIM__) && !defined(__NVCC__)
#define PLAIN_LOOPS
#else
#include <thrust/iterator/counting_iterator.h>
#endif

// Temporary memory. A launcher sets `*needed`, and does its work only if it has that much.
struct Scratch {
  uint8_t* memory;
  size_t bytes;
  size_t* needed;

  // `call` follows CUB's convention: given no memory, it only says how much it needs.
  template <class Call> cudaError_t run(Call call) const {
    if (cudaError_t error = call(nullptr, *needed)) return error;
    return suffices() ? call(memory, *needed) : cudaSuccess;
  }

  bool suffices() const { return *needed <= bytes; }
};

// The type in which `T` is added, so that integers wrap.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::common_type<T>>::type;

inline unsigned blocks_for(size_t threads) { return unsigned(threads / 256 < 65536 ? threads / 256 + 1 : 65536); }

template <class Word>
static __global__ void gather_words(const Word* from, const uint32_t* indices, const uint32_t* count, size_t most, size_t words, Word* to) {
  const size_t n = (count ? *count : most) * words;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += size_t(gridDim.x) * blockDim.x)
    to[i] = from[indices[i / words] * words + i % words];
}

// to[i] = from[indices[i]], for elements of `size` bytes. There are `*count` of them, or without that `most`.
inline void gather(const void* from, const uint32_t* indices, const uint32_t* count, size_t most, size_t size, void* to, cudaStream_t stream) {
  const auto with = [&](auto word) {
    using Word = decltype(word);
    const size_t words = size / sizeof(Word);
    gather_words<Word><<<blocks_for(most * words), 256, 0, stream>>>((const Word*)from, indices, count, most, words, (Word*)to);
  };
  const uintptr_t bits = uintptr_t(from) | uintptr_t(to) | size;
  bits % 8 == 0 ? with(uint64_t()) : bits % 4 == 0 ? with(uint32_t()) : with(uint8_t());
}

#ifdef PLAIN_LOOPS
template <class Loop> __global__ void plain_loop(Loop loop) { loop(); }

template <class Loop> cudaError_t serially(cudaStream_t stream, Loop loop) {
  plain_loop<<<1, 1, 0, stream>>>(loop);
  return cudaGetLastError();
}
#endif
