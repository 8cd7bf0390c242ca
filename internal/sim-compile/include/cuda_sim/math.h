// What CUDA adds to the C math library.
#pragma once

#define CUDA_SIM_MIN_MAX(R, A, B) \
    inline R min(A a, B b) { return (R)a < (R)b ? (R)a : (R)b; } \
    inline R max(A a, B b) { return (R)a > (R)b ? (R)a : (R)b; }
#define CUDA_SIM_INTEGER_MIN_MAX(T) \
    CUDA_SIM_MIN_MAX(T, T, T) CUDA_SIM_MIN_MAX(unsigned T, unsigned T, unsigned T) \
    CUDA_SIM_MIN_MAX(unsigned T, T, unsigned T) CUDA_SIM_MIN_MAX(unsigned T, unsigned T, T)
#define CUDA_SIM_FLOAT_MIN_MAX(R, A, B) \
    inline R min(A a, B b) { return fmin(R(a), R(b)); } \
    inline R max(A a, B b) { return fmax(R(a), R(b)); }
#define CUDA_SIM_NAMED_MIN_MAX(prefix, T) \
    inline T prefix##min(T a, T b) { return min(a, b); } \
    inline T prefix##max(T a, T b) { return max(a, b); }
CUDA_SIM_INTEGER_MIN_MAX(int) CUDA_SIM_INTEGER_MIN_MAX(long) CUDA_SIM_INTEGER_MIN_MAX(long long)
CUDA_SIM_FLOAT_MIN_MAX(float, float, float) CUDA_SIM_FLOAT_MIN_MAX(double, double, double)
CUDA_SIM_FLOAT_MIN_MAX(double, float, double) CUDA_SIM_FLOAT_MIN_MAX(double, double, float)
CUDA_SIM_NAMED_MIN_MAX(u, unsigned) CUDA_SIM_NAMED_MIN_MAX(ll, long long) CUDA_SIM_NAMED_MIN_MAX(ull, unsigned long long)

inline float fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

#ifdef __GLIBC__
#define CUDA_SIM_GLIBC __GLIBC_MINOR__
#else
#define CUDA_SIM_GLIBC 0
#endif

// The single-precision forms of a function of one double.
#define CUDA_SIM_SINGLE(name) \
    inline float name##f(float x) { return name(double(x)); } \
    inline float name(float x) { return name##f(x); }

#if CUDA_SIM_GLIBC < 41
inline double sinpi(double x) {
    const double turn = remainder(x, 2);
    return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1, turn) - turn : turn));
}
inline double cospi(double x) { return sinpi(0.5 - fabs(remainder(x, 2))); }
CUDA_SIM_SINGLE(sinpi) CUDA_SIM_SINGLE(cospi)
#endif
#if CUDA_SIM_GLIBC < 42
inline double rsqrt(double x) { return 1 / sqrt(x); }
CUDA_SIM_SINGLE(rsqrt)
#endif

inline double rcbrt(double x) { return 1 / cbrt(x); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
__attribute__((noinline)) inline double erfcinv(double y) {
    if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
    if (y > 1) return -erfcinv(2 - y);
    // Newton's method on log(erfc), which is concave, from a start above the root.
    double x = sqrt(-log(y));
    for (int step = 0; step < 8; ++step) x += log(erfc(x) / y) * erfc(x) * exp(x * x) / M_2_SQRTPI;
    return x;
}
inline double erfinv(double y) {
    double x = copysign(erfcinv(1 - fabs(y)), y);
    return fabs(y) < 0.5 ? x - (erf(x) - y) * exp(x * x) / M_2_SQRTPI : x;
}
inline double normcdfinv(double p) { return -M_SQRT2 * erfcinv(2 * p); }
CUDA_SIM_SINGLE(rcbrt) CUDA_SIM_SINGLE(normcdf) CUDA_SIM_SINGLE(erfcinv) CUDA_SIM_SINGLE(erfinv)
CUDA_SIM_SINGLE(normcdfinv)

// The checker would not see the C library's own stores.
#define sincos cuda_sim_sincos
#define sincosf cuda_sim_sincos
inline void sincos(double x, double* sine, double* cosine) { *sine = sin(x), *cosine = cos(x); }
inline void sincos(float x, float* sine, float* cosine) { *sine = sinf(x), *cosine = cosf(x); }
inline void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline float rhypotf(float x, float y) { return rhypot(x, y); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline float rnorm3df(float x, float y, float z) { return rnorm3d(x, y, z); }
inline double norm4d(double x, double y, double z, double w) { return hypot(hypot(x, y), hypot(z, w)); }
inline float norm4df(float x, float y, float z, float w) { return norm4d(x, y, z, w); }
inline double rnorm4d(double x, double y, double z, double w) { return 1 / norm4d(x, y, z, w); }
inline float rnorm4df(float x, float y, float z, float w) { return rnorm4d(x, y, z, w); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

namespace cuda_sim {

// `operation(operands...)` in a rounding mode. The empty assembly keeps the arithmetic between the two switches.
template <int Mode, class Operation, class... A>
__attribute__((noinline)) inline auto rounded(Operation operation, A... operands) {
    if (Mode == FE_TONEAREST) return operation(operands...);
    fesetround(Mode);
    auto pinned = [](auto value) { __asm__ volatile("" : "+m"(value) : : "memory"); return value; };
    auto result = pinned(operation(pinned(operands)...));
    fesetround(FE_TONEAREST);
    return result;
}

}  // namespace cuda_sim

#define CUDA_SIM_UNARY(name, mode, R, T, result) \
    inline R name(T x) { return cuda_sim::rounded<mode>([](T x) { return R(result); }, x); }
#define CUDA_SIM_BINARY(name, mode, T, op) \
    inline T name(T x, T y) { return cuda_sim::rounded<mode>([](T x, T y) { return x op y; }, x, y); }
#define CUDA_SIM_FMA(name, mode, T) \
    inline T name(T x, T y, T z) { return cuda_sim::rounded<mode>([](T x, T y, T z) { return fma(x, y, z); }, x, y, z); }
// A long double holds any integer exactly. The compiler's direct conversions assume the default mode.
#define CUDA_SIM_FROM_INTEGER(name, mode, F, I) \
    inline F name(I x) { return cuda_sim::rounded<mode>([](long double x) { return F(x); }, (long double)x); }
#define CUDA_SIM_TO_INTEGER(name, mode, I, F) \
    inline I name(F x) { return cuda_sim::to_integer<I, mode>(x); }

#define CUDA_SIM_CONVERSIONS(floating, F, integer, I) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_TO_INTEGER, __##floating##2##integer, I, F) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_FROM_INTEGER, __##integer##2##floating, F, I)
#define CUDA_SIM_ARITHMETIC(letter, T) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_BINARY, __##letter##add, T, +) CUDA_SIM_EACH_MODE(CUDA_SIM_BINARY, __##letter##sub, T, -) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_BINARY, __##letter##mul, T, *) CUDA_SIM_EACH_MODE(CUDA_SIM_BINARY, __##letter##div, T, /) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_UNARY, __##letter##rcp, T, T, 1 / x) \
    CUDA_SIM_EACH_MODE(CUDA_SIM_UNARY, __##letter##sqrt, T, T, sqrt(x)) \
    CUDA_SIM_CONVERSIONS(T, T, int, int) CUDA_SIM_CONVERSIONS(T, T, uint, unsigned) \
    CUDA_SIM_CONVERSIONS(T, T, ll, long long) CUDA_SIM_CONVERSIONS(T, T, ull, unsigned long long)

CUDA_SIM_ARITHMETIC(f, float)
CUDA_SIM_ARITHMETIC(d, double)
CUDA_SIM_EACH_MODE(CUDA_SIM_FMA, __fmaf, float)
CUDA_SIM_EACH_MODE(CUDA_SIM_FMA, __fmaf_ieee, float)
CUDA_SIM_EACH_MODE(CUDA_SIM_FMA, __fma, double)
CUDA_SIM_EACH_MODE(CUDA_SIM_UNARY, __double2float, float, double, x)
