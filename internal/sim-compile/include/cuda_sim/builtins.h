// What a device thread has around it: its indices, variables, clock and printf.
#pragma once

#ifdef __clang__
#define CUDA_SIM_UNCHECKED __attribute__((no_sanitize("thread", "alignment")))
#else
#define CUDA_SIM_UNCHECKED __attribute__((no_sanitize("thread", "alignment"), noinline))
#endif

namespace cuda_sim {

template <unsigned N>
constexpr int nth(int a = 0, int b = 0, int c = 0) { return N == 0 ? a : N == 1 ? b : c; }
template <int N>
constexpr int constant = N;

__attribute__((error("inline PTX runs only on a GPU"))) void inline_ptx_is_not_simulated();
__attribute__((error("a kernel can launch a kernel only on a GPU"))) void dynamic_parallelism_is_not_simulated();

}  // namespace cuda_sim

// The runtime writes these before it runs or resumes a thread. They are declared constant so that reading them
// costs no call, and therefore are defined in assembly, once for the whole program.
extern "C" {
extern const __thread uint3 threadIdx __asm__("cuda_sim_thread_idx");
extern const __thread uint3 blockIdx __asm__("cuda_sim_block_idx");
extern const __thread dim3 blockDim __asm__("cuda_sim_block_dim");
extern const __thread dim3 gridDim __asm__("cuda_sim_grid_dim");
}
#define CUDA_SIM_INDEX(name) ".weak " name "\n.type " name ",%object\n.size " name ",12\n" name ":\n.zero 12\n"
__asm__(".pushsection .tbss.cuda_sim_indices,\"awTG\",%nobits,cuda_sim_thread_idx,comdat\n.balign 16\n"
        CUDA_SIM_INDEX("cuda_sim_thread_idx") CUDA_SIM_INDEX("cuda_sim_block_idx")
        CUDA_SIM_INDEX("cuda_sim_block_dim") CUDA_SIM_INDEX("cuda_sim_grid_dim") ".popsection");

constexpr int warpSize = 32;

extern "C" {
void* cudaSimShared(size_t size, const char* name) noexcept;
void* cudaSimDynamicShared() noexcept;
void cudaSimReachedEnd() noexcept;
int cudaSimPrintf(const char* format, va_list, cuda_sim::Line) noexcept;
[[noreturn]] void cudaSimTrap() noexcept;
[[noreturn]] void cudaSimTrapAt(cuda_sim::Line) noexcept;
// Ends the calling kernel and says why. It does nothing in host code.
void cudaSimRefuse(const char* reason, cuda_sim::Line) noexcept;
bool cudaSimIsShared(const void* address) noexcept;
long long cudaSimClock() noexcept;
void cudaSimSleep(unsigned nanoseconds) noexcept;
void cudaSimLoad(void* to, const void* from, size_t size, size_t alignment, cuda_sim::Line) noexcept;
void cudaSimStore(void* to, const void* from, size_t size, size_t alignment, cuda_sim::Line) noexcept;
}

__attribute__((format(printf, 2, 3))) CUDA_SIM_UNCHECKED inline int cuda_sim_printf(cuda_sim::Line at, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int result = cudaSimPrintf(format, arguments, at);
    va_end(arguments);
    return result;
}

// A local array has no margins, and a copy that overran it would damage the stack. So these first ask the compiler for its size.
extern "C" {
void cuda_sim_check_length(const void* object, size_t size, size_t room) noexcept;
void* cuda_sim_memmove(void* to, const void* from, size_t size) noexcept __asm__("__tsan_memmove");
void* cuda_sim_memset(void* to, int value, size_t size) noexcept __asm__("__tsan_memset");
#define CUDA_SIM_WRAPPER extern inline __attribute__((gnu_inline, always_inline, artificial)) void*
// The runtime compares the two, since a branch here would be moved away from the caller's line.
#define CUDA_SIM_FITS(object) \
    if (~__builtin_object_size(object, 0)) cuda_sim_check_length(object, size, __builtin_object_size(object, 0))
#define CUDA_SIM_COPY(name)                                                  \
    CUDA_SIM_WRAPPER name(void* to, const void* from, size_t size) noexcept { \
        CUDA_SIM_FITS(from);                                                 \
        CUDA_SIM_FITS(to);                                                   \
        return cuda_sim_memmove(to, from, size);                             \
    }
CUDA_SIM_COPY(memcpy)
CUDA_SIM_COPY(memmove)
CUDA_SIM_WRAPPER memset(void* to, int value, size_t size) noexcept {
    CUDA_SIM_FITS(to);
    return cuda_sim_memset(to, value, size);
}
}

inline long long clock64() { return cudaSimClock(); }
inline clock_t cuda_sim_clock() { return cudaSimClock(); }
inline void __nanosleep(unsigned nanoseconds) { cudaSimSleep(nanoseconds); }
[[noreturn]] inline void __trap(cuda_sim::Line at = {}) { cudaSimTrapAt(at); }
[[noreturn]] inline void __brkpt(cuda_sim::Line at = {}) { cudaSimTrapAt(at); }

// Cache hints change nothing here.
#define CUDA_SIM_LOAD(name) \
    template <class T> \
    inline T name(const T* from, cuda_sim::Line at = {}) { \
        T value; \
        cudaSimLoad(&value, from, sizeof(T), alignof(T), at); \
        return value; \
    }
#define CUDA_SIM_STORE(name) \
    template <class T> \
    inline void name(T* to, std::common_type_t<T> value, cuda_sim::Line at = {}) { \
        cudaSimStore(to, &value, sizeof(T), alignof(T), at); \
    }
CUDA_SIM_LOAD(__ldg) CUDA_SIM_LOAD(__ldca) CUDA_SIM_LOAD(__ldcg) CUDA_SIM_LOAD(__ldcs) CUDA_SIM_LOAD(__ldlu)
CUDA_SIM_LOAD(__ldcv) CUDA_SIM_STORE(__stwb) CUDA_SIM_STORE(__stcg) CUDA_SIM_STORE(__stcs) CUDA_SIM_STORE(__stwt)
