// The fast intrinsics. Each is built as NVIDIA's manual describes it, so it has the manual's domain and an error of the
// manual's size. The last bits are not a GPU's.
#pragma once

namespace cuda_sim {

// Where the manual bounds only the absolute error, a small result has no more bits than this leaves.
inline float coarse(double x) { return rint(x * 0x1p22) * 0x1p-22; }

// The angle is first made a float's worth of turns, so a large one loses its fraction.
inline double fast_angle(float x) { return 2 * M_PI * remainder(double(x * float(0.5 * M_1_PI)), 1); }

}  // namespace cuda_sim

// The C library declares these names for itself, and does not export them.
#define __sinf cuda_sim_fast_sin
#define __cosf cuda_sim_fast_cos
#define __tanf cuda_sim_fast_tan
#define __tanhf tanhf
#define __sincosf cuda_sim_fast_sincos
#define __expf cuda_sim_fast_exp
#define __exp10f cuda_sim_fast_exp10
#define __logf cuda_sim_fast_log
#define __log2f cuda_sim_fast_log2
#define __log10f cuda_sim_fast_log10
#define __powf cuda_sim_fast_pow

inline float __fdividef(float x, float y) { return x * (fabsf(y) > 0x1p126f ? copysignf(0, y) : 1 / double(y)); }
inline float __sinf(float x) { return cuda_sim::coarse(sin(cuda_sim::fast_angle(x))); }
inline float __cosf(float x) { return cuda_sim::coarse(cos(cuda_sim::fast_angle(x))); }
inline float __tanf(float x) { return __fdividef(__sinf(x), __cosf(x)); }
inline void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
inline float __expf(float x) { return exp2f(x * float(M_LOG2E)); }
inline float __exp10f(float x) { return exp2f(x * float(M_LN10 / M_LN2)); }
inline float __log2f(float x) { return x >= 0.5f && x <= 2 ? cuda_sim::coarse(log2(double(x))) : log2f(x); }
inline float __logf(float x) { return __log2f(x) * float(M_LN2); }
inline float __log10f(float x) { return __log2f(x) * float(M_LN2 / M_LN10); }
inline float __powf(float x, float y) { return exp2f(y * __log2f(x)); }
