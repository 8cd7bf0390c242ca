// Helpers of the other headers, which a `.cpp` file needs too.
#pragma once

extern "C" void* cudaSimVariable(const volatile void* image, size_t size, const char* name, bool is_managed) noexcept;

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

template <int Mode>
inline double whole(double x) {
    return Mode == FE_TONEAREST ? rint(x) : Mode == FE_TOWARDZERO ? trunc(x) : Mode == FE_UPWARD ? ceil(x) : floor(x);
}

// A device clamps where C++ leaves the result open. NaN gives 0, or the top bit alone if either type is 64 bits wide.
template <class I, int Mode, class F>
inline I to_integer(F value) {
    constexpr I top = I(1ull << (8 * sizeof(I) - 1)), least = std::is_signed<I>::value ? top : 0, most = ~least;
    const double x = whole<Mode>(value);
    if (x != x) return sizeof(I) == 8 || sizeof(F) == 8 ? top : 0;
    return x <= double(least) ? least : x >= double(most) ? most : I(x);
}

}  // namespace cuda_sim

#define CUDA_SIM_EACH_MODE(define, name, ...) \
    define(name##_rn, FE_TONEAREST, __VA_ARGS__) define(name##_rz, FE_TOWARDZERO, __VA_ARGS__) \
    define(name##_ru, FE_UPWARD, __VA_ARGS__) define(name##_rd, FE_DOWNWARD, __VA_ARGS__)
