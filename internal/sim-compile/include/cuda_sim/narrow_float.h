// What half and bfloat16 have in common. Each operation is done in double precision and rounded once.
#pragma once

namespace cuda_sim {

// A 16-bit float with a sign, `Fraction` bits of fraction, and the rest for the exponent.
template <int Fraction>
struct Format {
    static constexpr int bias = (1 << (14 - Fraction)) - 1;
    static constexpr unsigned infinity = 0x7fff >> Fraction << Fraction;

    __attribute__((noinline)) static double decode(unsigned bits) {
        const int exponent = (bits & infinity) >> Fraction, fraction = bits & ((1 << Fraction) - 1);
        const double size = (bits & infinity) == infinity ? (fraction ? NAN : INFINITY)
                            : exponent ? ldexp(fraction + (1 << Fraction), exponent - bias - Fraction)
                                       : ldexp(fraction, 1 - bias - Fraction);
        return bits & 0x8000 ? -size : size;
    }

    template <int Mode = FE_TONEAREST>
    __attribute__((noinline)) static unsigned short encode(double x) {
        const unsigned sign = signbit(x) ? 0x8000 : 0;
        if (x != x) return 0x7fff;
        if (x == 0 || isinf(x)) return sign | (x == 0 ? 0 : infinity);
        // A fraction that rounds up to the next power of two carries into the exponent.
        const int exponent = ilogb(x) > 1 - bias ? ilogb(x) : 1 - bias;
        const unsigned bits = ((exponent + bias - 1) << Fraction) + unsigned(fabs(whole<Mode>(ldexp(x, Fraction - exponent))));
        const bool may_overflow = Mode == FE_TONEAREST || Mode == (sign ? FE_DOWNWARD : FE_UPWARD);
        return sign | (bits < infinity ? bits : infinity - !may_overflow);
    }
};

}  // namespace cuda_sim

#ifndef __CUDACC__
#define CUDA_SIM_ATOMIC_IN(...)
#endif

#define CUDA_SIM_NARROW_FROM(name, mode, H, T) \
    inline H name(T x) { return H##_raw{H::Format::encode<mode>(double(x))}; }
#define CUDA_SIM_NARROW_TO(name, mode, H, I) \
    inline I name(H x) { return cuda_sim::to_integer<I, mode>(float(x)); }
#define CUDA_SIM_NARROW_INTEGER(H, h, integer, I) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_NARROW_FROM, __##integer##2##h, H, I) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_NARROW_TO, __##h##2##integer, H, I)

// A function of one value or two, and its twin that works on both halves of a pair.
#define CUDA_SIM_NARROW_UNARY(H, one, two, result) \
    inline H one(H a) { const double x = float(a); return H(result); } \
    inline H##2 two(H##2 a) { return {one(a.x), one(a.y)}; }
#define CUDA_SIM_NARROW_BINARY(H, one, two, result) \
    inline H one(H a, H b) { const double x = float(a), y = float(b); return H(result); } \
    inline H##2 two(H##2 a, H##2 b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define CUDA_SIM_NARROW_TERNARY(H, one, two, result) \
    inline H one(H a, H b, H c) { const double x = fma(double(float(a)), float(b), float(c)); return H(result); } \
    inline H##2 two(H##2 a, H##2 b, H##2 c) { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; }
#define CUDA_SIM_NARROW_MATH(H, name) CUDA_SIM_NARROW_UNARY(H, h##name, h2##name, name(x))

#define CUDA_SIM_NARROW_OPERATOR(H, name, op) \
    inline H operator op(H a, H b) { return H(double(float(a)) op float(b)); } \
    inline H##2 operator op(H##2 a, H##2 b) { return {a.x op b.x, a.y op b.y}; } \
    inline H& operator op##=(H& a, H b) { return a = a op b; } \
    inline H##2& operator op##=(H##2& a, H##2 b) { return a = a op b; } \
    CUDA_SIM_NARROW_BINARY(H, __h##name, __h##name##2, x op y) \
    CUDA_SIM_NARROW_BINARY(H, __h##name##_rn, __h##name##2_rn, x op y) \
    CUDA_SIM_NARROW_BINARY(H, __h##name##_sat, __h##name##2_sat, fmin(fmax(x op y, 0), 1))
#define CUDA_SIM_NARROW_TEST(H, name, result) \
    inline bool __h##name(H a, H b) { const float x = a, y = b; return result; } \
    inline H##2 __h##name##2(H##2 a, H##2 b) { return {H(int(__h##name(a.x, b.x))), H(int(__h##name(a.y, b.y)))}; } \
    inline unsigned __h##name##2_mask(H##2 a, H##2 b) { return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; } \
    inline bool __hb##name##2(H##2 a, H##2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define CUDA_SIM_NARROW_COMPARISON(H, name, op) \
    CUDA_SIM_NARROW_TEST(H, name, x op y && !isunordered(x, y)) \
    CUDA_SIM_NARROW_TEST(H, name##u, x op y || isunordered(x, y)) \
    inline bool operator op(H a, H b) { return float(a) op float(b); } \
    inline bool operator op(H##2 a, H##2 b) { return a.x op b.x && a.y op b.y; }

// Defines the type `H` and its pair, whose functions have `h` in their names.
#define CUDA_SIM_NARROW_FLOAT(H, h, fraction) \
    struct H##_raw { unsigned short x; }; \
    struct alignas(4) H##2_raw { unsigned short x, y; }; \
    struct H { \
        using Format = cuda_sim::Format<fraction>; \
        unsigned short bits; \
        H() = default; \
        constexpr H(H##_raw raw) : bits(raw.x) {} \
        template <class T, std::enable_if_t<std::is_arithmetic<T>::value, int> = 0> \
        H(T x) : bits(Format::encode(double(x))) {} \
        operator H##_raw() const { return {bits}; } \
        template <class I, std::enable_if_t<std::is_integral<I>::value && !std::is_same<I, bool>::value, int> = 0> \
        explicit operator I() const { return cuda_sim::to_integer<I, FE_TOWARDZERO>(float(Format::decode(bits))); } \
        operator float() const { return Format::decode(bits); } \
    }; \
    struct alignas(4) H##2 { \
        H x, y; \
        H##2() = default; \
        constexpr H##2(H x, H y) : x(x), y(y) {} \
        constexpr H##2(H##2_raw raw) : x(H##_raw{raw.x}), y(H##_raw{raw.y}) {} \
        operator H##2_raw() const { return {x.bits, y.bits}; } \
    }; \
    inline H __float2##h(float x) { return x; } \
    inline H __double2##h(double x) { return x; } \
    inline float __##h##2float(H x) { return x; } \
    inline short __##h##_as_short(H x) { return x.bits; } \
    inline unsigned short __##h##_as_ushort(H x) { return x.bits; } \
    inline H __ushort_as_##h(unsigned short x) { return H##_raw{x}; } \
    inline H __short_as_##h(short x) { return __ushort_as_##h(x); } \
    CUDA_SIM_EACH_MODE(CUDA_SIM_NARROW_FROM, __float2##h, H, float) \
    CUDA_SIM_NARROW_INTEGER(H, h, short, short) CUDA_SIM_NARROW_INTEGER(H, h, ushort, unsigned short) \
    CUDA_SIM_NARROW_INTEGER(H, h, int, int) CUDA_SIM_NARROW_INTEGER(H, h, uint, unsigned) \
    CUDA_SIM_NARROW_INTEGER(H, h, ll, long long) CUDA_SIM_NARROW_INTEGER(H, h, ull, unsigned long long) \
    CUDA_SIM_NARROW_TO(__##h##2char_rz, FE_TOWARDZERO, H, signed char) \
    CUDA_SIM_NARROW_TO(__##h##2uchar_rz, FE_TOWARDZERO, H, unsigned char) \
    inline H##2 make_##h##2(H x, H y) { return {x, y}; } \
    inline H##2 __halves2##h##2(H x, H y) { return {x, y}; } \
    inline H##2 __##h##2##h##2(H x) { return {x, x}; } \
    inline H##2 __float2##h##2_rn(float x) { return {x, x}; } \
    inline H##2 __floats2##h##2_rn(float x, float y) { return {x, y}; } \
    inline H##2 __float22##h##2_rn(float2 a) { return {a.x, a.y}; } \
    inline float2 __##h##22float2(H##2 a) { return {a.x, a.y}; } \
    inline H __low2##h(H##2 a) { return a.x; } \
    inline H __high2##h(H##2 a) { return a.y; } \
    inline float __low2float(H##2 a) { return a.x; } \
    inline float __high2float(H##2 a) { return a.y; } \
    inline H##2 __low2##h##2(H##2 a) { return {a.x, a.x}; } \
    inline H##2 __high2##h##2(H##2 a) { return {a.y, a.y}; } \
    inline H##2 __lows2##h##2(H##2 a, H##2 b) { return {a.x, b.x}; } \
    inline H##2 __highs2##h##2(H##2 a, H##2 b) { return {a.y, b.y}; } \
    inline H##2 __lowhigh2highlow(H##2 a) { return {a.y, a.x}; } \
    CUDA_SIM_NARROW_OPERATOR(H, add, +) CUDA_SIM_NARROW_OPERATOR(H, sub, -) \
    CUDA_SIM_NARROW_OPERATOR(H, mul, *) CUDA_SIM_NARROW_OPERATOR(H, div, /) \
    inline H##2 __h2div(H##2 a, H##2 b) { return a / b; } \
    CUDA_SIM_NARROW_COMPARISON(H, eq, ==) CUDA_SIM_NARROW_COMPARISON(H, ne, !=) CUDA_SIM_NARROW_COMPARISON(H, lt, <) \
    CUDA_SIM_NARROW_COMPARISON(H, le, <=) CUDA_SIM_NARROW_COMPARISON(H, gt, >) CUDA_SIM_NARROW_COMPARISON(H, ge, >=) \
    CUDA_SIM_NARROW_TERNARY(H, __hfma, __hfma2, x) \
    CUDA_SIM_NARROW_TERNARY(H, __hfma_sat, __hfma2_sat, fmin(fmax(x, 0), 1)) \
    CUDA_SIM_NARROW_TERNARY(H, __hfma_relu, __hfma2_relu, x < 0 ? 0 : x) \
    CUDA_SIM_NARROW_BINARY(H, __hmin, __hmin2, x == y && signbit(x) ? x : x == y ? y : fmin(x, y)) \
    CUDA_SIM_NARROW_BINARY(H, __hmax, __hmax2, x == y && signbit(x) ? y : x == y ? x : fmax(x, y)) \
    CUDA_SIM_NARROW_BINARY(H, __hmin_nan, __hmin2_nan, isunordered(x, y) ? NAN : float(__hmin(a, b))) \
    CUDA_SIM_NARROW_BINARY(H, __hmax_nan, __hmax2_nan, isunordered(x, y) ? NAN : float(__hmax(a, b))) \
    CUDA_SIM_NARROW_UNARY(H, __hneg, __hneg2, -x) CUDA_SIM_NARROW_UNARY(H, __habs, __habs2, fabs(x)) \
    CUDA_SIM_NARROW_UNARY(H, hrcp, h2rcp, 1 / x) \
    CUDA_SIM_NARROW_MATH(H, sqrt) CUDA_SIM_NARROW_UNARY(H, hrsqrt, h2rsqrt, 1 / sqrt(x)) CUDA_SIM_NARROW_MATH(H, sin) \
    CUDA_SIM_NARROW_MATH(H, cos) CUDA_SIM_NARROW_MATH(H, tanh) CUDA_SIM_NARROW_MATH(H, exp) \
    CUDA_SIM_NARROW_MATH(H, exp2) CUDA_SIM_NARROW_MATH(H, exp10) CUDA_SIM_NARROW_MATH(H, log) \
    CUDA_SIM_NARROW_MATH(H, log2) CUDA_SIM_NARROW_MATH(H, log10) CUDA_SIM_NARROW_MATH(H, ceil) \
    CUDA_SIM_NARROW_UNARY(H, htanh_approx, h2tanh_approx, tanh(x)) \
    CUDA_SIM_NARROW_MATH(H, floor) CUDA_SIM_NARROW_MATH(H, trunc) CUDA_SIM_NARROW_MATH(H, rint) \
    inline bool __hisnan(H a) { return isnan(float(a)); } \
    inline H##2 __hisnan2(H##2 a) { return {H(int(__hisnan(a.x))), H(int(__hisnan(a.y)))}; } \
    inline int __hisinf(H a) { return isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; } \
    inline H operator+(H a) { return a; } \
    inline H operator-(H a) { return __hneg(a); } \
    inline H##2 operator-(H##2 a) { return __hneg2(a); } \
    inline H& operator++(H& a) { return a += H(1); } \
    inline H& operator--(H& a) { return a -= H(1); } \
    inline H operator++(H& a, int) { return std::exchange(a, a + H(1)); } \
    inline H operator--(H& a, int) { return std::exchange(a, a - H(1)); } \
    CUDA_SIM_ATOMIC_IN(atomicAdd, H, combine, old + value) \
    CUDA_SIM_ATOMIC_IN(atomicAdd, H##2, combine, old + value)
