// Barriers, fences, and the functions of a warp.
#pragma once

namespace cuda_sim {

// The runtime's `Scope`, `Collective` and `Tally`.
enum class Scope : unsigned { block, cluster, grid };
enum class Collective : unsigned { sync, read, ballot, match, add, min, max, all_bits, any_bits, odd_bits };
struct Tally {
    unsigned threads, votes;
};

}  // namespace cuda_sim

extern "C" {
cuda_sim::Tally cudaSimBarrier(cuda_sim::Scope, bool vote, cuda_sim::Line) noexcept;
uint64_t cudaSimWarp(cuda_sim::Collective, unsigned mask, uint64_t value, unsigned lane, cuda_sim::Line) noexcept;
unsigned cudaSimActiveMask(cuda_sim::Line) noexcept;
void cudaSimFence(cuda_sim::Scope) noexcept;
}

namespace cuda_sim {

inline unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline unsigned lane() { return thread_rank() % warpSize; }
inline Tally vote(int predicate, Line at) { return cudaSimBarrier(Scope::block, predicate != 0, at); }

// The `value` of lane `source`.
template <class T>
inline T from_lane(unsigned mask, T value, unsigned source, Line at) {
    struct Words { uint64_t word[(sizeof(T) + 7) / 8]; } words = bit_cast<Words>(value);
    for (uint64_t& word : words.word) word = cudaSimWarp(Collective::read, mask, word, source, at);
    __builtin_memcpy(static_cast<void*>(&value), &words, sizeof(T));
    return value;
}

// The type that a warp function's overloads turn `T` into: small integers are promoted.
template <class T>
using Shuffled = std::conditional_t<std::is_integral<T>::value && sizeof(T) < sizeof(int), int, T>;

}  // namespace cuda_sim

inline void __syncthreads(cuda_sim::Line at = {}) { cuda_sim::vote(0, at); }
inline int __syncthreads_count(int predicate, cuda_sim::Line at = {}) { return cuda_sim::vote(predicate, at).votes; }
inline int __syncthreads_or(int predicate, cuda_sim::Line at = {}) { return cuda_sim::vote(predicate, at).votes != 0; }
inline int __syncthreads_and(int predicate, cuda_sim::Line at = {}) { return !cuda_sim::vote(!predicate, at).votes; }

inline void __threadfence_block() { cudaSimFence(cuda_sim::Scope::block); }
inline void __threadfence() { cudaSimFence(cuda_sim::Scope::grid); }
inline void __threadfence_system() { cudaSimFence(cuda_sim::Scope::grid); }

inline unsigned __activemask(cuda_sim::Line at = {}) { return cudaSimActiveMask(at); }
inline void __syncwarp(unsigned mask = ~0u, cuda_sim::Line at = {}) {
    cudaSimWarp(cuda_sim::Collective::sync, mask, 0, 0, at);
}
inline unsigned __ballot_sync(unsigned mask, int predicate, cuda_sim::Line at = {}) {
    return cudaSimWarp(cuda_sim::Collective::ballot, mask, predicate != 0, 0, at);
}
inline int __any_sync(unsigned mask, int predicate, cuda_sim::Line at = {}) {
    return __ballot_sync(mask, predicate, at) != 0;
}
inline int __all_sync(unsigned mask, int predicate, cuda_sim::Line at = {}) { return !__ballot_sync(mask, !predicate, at); }
inline int __uni_sync(unsigned mask, int predicate, cuda_sim::Line at = {}) {
    return __all_sync(mask, predicate, at) || !__any_sync(mask, predicate, at);
}

template <class T>
inline unsigned __match_any_sync(unsigned mask, T value, cuda_sim::Line at = {}) {
    return cudaSimWarp(cuda_sim::Collective::match, mask, cuda_sim::bit_cast<uint64_t>(value), 0, at);
}
template <class T>
inline unsigned __match_all_sync(unsigned mask, T value, int* same, cuda_sim::Line at = {}) {
    unsigned present = __ballot_sync(mask, 1, at);
    *same = __match_any_sync(mask, value, at) == present;
    return *same ? mask : 0;
}

// `width` cuts the warp into segments. A lane whose source is past the end of its segment keeps its own value.
#define CUDA_SIM_SHUFFLE(name, Operand, source) \
    template <class T> \
    inline cuda_sim::Shuffled<T> name(unsigned mask, T value, Operand n, int width = warpSize, cuda_sim::Line at = {}) { \
        const int self = cuda_sim::lane(), first = self & -width, end = first + width, by = n & 31; \
        return cuda_sim::from_lane<cuda_sim::Shuffled<T>>(mask, value, source, at); \
    }
CUDA_SIM_SHUFFLE(__shfl_sync, int, first + (by & (end - first - 1)))
CUDA_SIM_SHUFFLE(__shfl_up_sync, unsigned, self - by >= first ? self - by : self)
CUDA_SIM_SHUFFLE(__shfl_down_sync, unsigned, self + by < end ? self + by : self)
CUDA_SIM_SHUFFLE(__shfl_xor_sync, int, (self ^ by) < end ? self ^ by : self)

// The runtime reduces signed 64-bit values, which hold both 32-bit types in order.
#define CUDA_SIM_REDUCE(name, T, how) \
    inline T name(unsigned mask, T value, cuda_sim::Line at = {}) { \
        return T(cudaSimWarp(cuda_sim::Collective::how, mask, int64_t(value), 0, at)); \
    }
CUDA_SIM_REDUCE(__reduce_add_sync, int, add) CUDA_SIM_REDUCE(__reduce_add_sync, unsigned, add)
CUDA_SIM_REDUCE(__reduce_min_sync, int, min) CUDA_SIM_REDUCE(__reduce_min_sync, unsigned, min)
CUDA_SIM_REDUCE(__reduce_max_sync, int, max) CUDA_SIM_REDUCE(__reduce_max_sync, unsigned, max)
CUDA_SIM_REDUCE(__reduce_and_sync, unsigned, all_bits) CUDA_SIM_REDUCE(__reduce_or_sync, unsigned, any_bits)
CUDA_SIM_REDUCE(__reduce_xor_sync, unsigned, odd_bits)
