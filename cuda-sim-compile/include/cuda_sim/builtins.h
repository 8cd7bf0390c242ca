// What a device thread has around it: its indices, variables, clock and printf.
#pragma once

#ifdef __clang__
#define CUDA_SIM_UNCHECKED __attribute__((no_sanitize("thread", "alignment")))
#else
#define CUDA_SIM_UNCHECKED __attribute__((no_sanitize("thread", "alignment"), noinline))
#endif

namespace cuda_sim {

// As a default argument, the place of the call.
struct Line {
    const char* file;
    unsigned line;
    constexpr Line(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) : file(file), line(line) {}
};

template <class To, class From>
inline To bit_cast(From from) {
    To to{};
    __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(From) < sizeof(To) ? sizeof(From) : sizeof(To));
    return to;
}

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
void* cudaSimVariable(const volatile void* image, size_t size, const char* name, bool is_managed) noexcept;
void cudaSimReachedEnd() noexcept;
void cudaSimPrint(const char* text, size_t length) noexcept;
[[noreturn]] void cudaSimTrap() noexcept;
long long cudaSimClock() noexcept;
void cudaSimSleep(unsigned nanoseconds) noexcept;
void cudaSimLoad(void* to, const void* from, size_t size, size_t alignment, cuda_sim::Line) noexcept;
void cudaSimStore(void* to, const void* from, size_t size, size_t alignment, cuda_sim::Line) noexcept;
}

namespace cuda_sim {

// The current device's copy of the variable whose initial value is `image`; on the host, the image itself.
template <class T>
inline T& variable(T& image, const char* name, bool is_managed) {
    return *static_cast<T*>(cudaSimVariable(__builtin_addressof(image), sizeof(T), name, is_managed));
}

// What the runtime's `Symbol` functions take for a device variable. Constants are registered only here.
template <class T>
inline const void* symbol(T& device_variable, const char* name = "constant") {
    if (std::is_const<T>::value) variable(device_variable, name, false);
    return const_cast<const void*>(static_cast<const volatile void*>(__builtin_addressof(device_variable)));
}

}  // namespace cuda_sim

// Returns the number of arguments, as on a device.
__attribute__((format(printf, 1, 2))) CUDA_SIM_UNCHECKED inline int cuda_sim_printf(const char* format, ...) {
    char text[16384];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length < 0) return -2;
    cudaSimPrint(text, size_t(length) < sizeof text ? length : sizeof text - 1);
    int count = 0;
    for (const char* at = format; (at = strchr(at, '%')) && at[1]; at += 2) count += at[1] != '%';
    return count;
}

inline long long clock64() { return cudaSimClock(); }
inline clock_t cuda_sim_clock() { return cudaSimClock(); }
inline void __nanosleep(unsigned nanoseconds) { cudaSimSleep(nanoseconds); }
[[noreturn]] inline void __trap() { cudaSimTrap(); }
[[noreturn]] inline void __brkpt() { cudaSimTrap(); }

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
