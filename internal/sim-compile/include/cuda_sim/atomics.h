// Atomic functions. The block and system forms are as strong as the plain ones.
#pragma once

namespace cuda_sim {
// The runtime's `Update`. It tells the checker whether a plain read before the atomic function is harmless.
enum class Update : unsigned { combine, swap, bound, exchange, mask };
}  // namespace cuda_sim

extern "C" {
uint64_t cudaSimAtomicBegin(void* address, size_t size, cuda_sim::Update, cuda_sim::Line) noexcept;
bool cudaSimAtomicCommit(void* address, size_t size, cuda_sim::Update, uint64_t* old, uint64_t next) noexcept;
// Returns `old`. The compiler drops a pure call whose result is not used, so the checker learns which results are.
__attribute__((pure)) uint64_t cudaSimAtomicResult(uint64_t old) noexcept;
}

namespace cuda_sim {

// Replaces the value `old` at `address` with `next(old)`, and returns `old`.
template <class T, class Next>
__attribute__((always_inline)) inline T atomic(T* address, Update update, Line at, Next next) {
    uint64_t old = cudaSimAtomicBegin(address, sizeof(T), update, at);
    while (!cudaSimAtomicCommit(address, sizeof(T), update, &old, bit_cast<uint64_t>(T(next(bit_cast<T>(old)))))) {}
    return bit_cast<T>(cudaSimAtomicResult(old));
}

// In global memory a GPU adds floats with denormals taken as zero.
inline float atomic_sum(const float* address, float a, float b) {
    auto flushed = [=](float x) { return x != 0 && fabsf(x) < 0x1p-126f && !cudaSimIsShared(address) ? copysignf(0, x) : x; };
    return flushed(flushed(a) + flushed(b));
}

}  // namespace cuda_sim

#define CUDA_SIM_ATOMIC_IN(name, T, update, next) \
    __attribute__((always_inline)) inline T name(T* address, T value, cuda_sim::Line at = {}) { \
        return cuda_sim::atomic(address, cuda_sim::Update::update, at, [=](T old) { return next; }); \
    }
#define CUDA_SIM_ATOMIC(name, ...) \
    CUDA_SIM_ATOMIC_IN(name, __VA_ARGS__) \
    CUDA_SIM_ATOMIC_IN(name##_block, __VA_ARGS__) CUDA_SIM_ATOMIC_IN(name##_system, __VA_ARGS__)

#define CUDA_SIM_CAS_IN(name, T) \
    __attribute__((always_inline)) inline T name(T* address, T expected, T value, cuda_sim::Line at = {}) { \
        return cuda_sim::atomic(address, cuda_sim::Update::swap, at, [=](T old) { return old == expected ? value : old; }); \
    }
#define CUDA_SIM_CAS(T) \
    CUDA_SIM_CAS_IN(atomicCAS, T) CUDA_SIM_CAS_IN(atomicCAS_block, T) CUDA_SIM_CAS_IN(atomicCAS_system, T)

#define CUDA_SIM_ORDERED_ATOMICS(T) \
    CUDA_SIM_ATOMIC(atomicMin, T, bound, value < old ? value : old) \
    CUDA_SIM_ATOMIC(atomicMax, T, bound, value > old ? value : old) \
    CUDA_SIM_ATOMIC(atomicAnd, T, mask, old & value) \
    CUDA_SIM_ATOMIC(atomicOr, T, mask, old | value) \
    CUDA_SIM_ATOMIC(atomicXor, T, combine, old ^ value)
#define CUDA_SIM_INTEGER_ATOMICS(T) \
    CUDA_SIM_ORDERED_ATOMICS(T) CUDA_SIM_CAS(T) \
    CUDA_SIM_ATOMIC(atomicAdd, T, combine, uint64_t(old) + value) CUDA_SIM_ATOMIC(atomicExch, T, exchange, value)

CUDA_SIM_INTEGER_ATOMICS(int)
CUDA_SIM_INTEGER_ATOMICS(unsigned)
CUDA_SIM_INTEGER_ATOMICS(unsigned long long)
CUDA_SIM_ORDERED_ATOMICS(long long)
CUDA_SIM_CAS(unsigned short)
CUDA_SIM_ATOMIC(atomicSub, int, combine, unsigned(old) - value)
CUDA_SIM_ATOMIC(atomicSub, unsigned, combine, old - value)
CUDA_SIM_ATOMIC(atomicInc, unsigned, combine, old >= value ? 0 : old + 1)
CUDA_SIM_ATOMIC(atomicDec, unsigned, combine, old == 0 || old > value ? value : old - 1)
CUDA_SIM_ATOMIC(atomicAdd, float, combine, cuda_sim::atomic_sum(address, old, value))
CUDA_SIM_ATOMIC(atomicAdd, double, combine, old + value)
CUDA_SIM_ATOMIC(atomicExch, float, exchange, value)
