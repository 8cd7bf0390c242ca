// Floating-point arithmetic. Each function takes a format, the instruction's modifiers, and its operands' bits.
#pragma once

#include <fenv.h>

namespace ptx {

PTX_INLINE float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
PTX_INLINE double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
PTX_INLINE float root(float a) { return __builtin_sqrtf(a); }
PTX_INLINE double root(double a) { return __builtin_sqrt(a); }

// Runs `operation` while the host rounds in another way. `volatile` keeps it between the two switches.
template <class T, class Operation>
PTX_OUTLINE T directed(u32 mode, T a, T b, T c, Operation operation) {
    volatile T x = a, y = b, z = c;
    fesetround(mode == rz ? FE_TOWARDZERO : mode == rm ? FE_DOWNWARD : FE_UPWARD);
    volatile T answer = operation(x, y, z);
    fesetround(FE_TONEAREST);
    return answer;
}

// A double's NaN is that of an operand if there is one, made quiet.
PTX_OUTLINE u64 double_nan(u64 first, u64 second, u64 third) {
    const u64 chosen = is_nan<f64>(first) ? first : is_nan<f64>(second) ? second : is_nan<f64>(third) ? third : f64::sign;
    return chosen | f64::infinity | f64::unit / 2;
}

enum class Kind { sum, product, quotient, unary };

template <class F, u32 Mode, Kind Of, class Operation>
PTX_INLINE typename F::Bits compute(u64 a, u64 b, u64 c, Operation operation) {
    const auto x = value<F, Mode>(a), y = value<F, Mode>(b), z = value<F, Mode>(c);
    const auto answer = (Mode & rounding) == rn ? operation(x, y, z) : directed(Mode & rounding, x, y, z, operation);
    if (sizeof(typename F::Bits) == 8 && answer != answer) return Of == Kind::quotient ? double_nan(a, b, 0) : double_nan(b, c, a);
    const auto bits = result<F, Mode>(answer);
    // `ftz` also flushes what reaches the least normal number only by a subnormal's coarser rounding. Its double shows that.
    if constexpr (Mode & ftz && (Of == Kind::product || Of == Kind::quotient)) {
        if (magnitude<F>(bits) != F::unit) return bits;
        const auto twice = (Mode & rounding) == rn ? operation(2 * x, y, 2 * z) : directed(Mode & rounding, 2 * x, y, 2 * z, operation);
        if (magnitude<F>(result<F, Mode>(twice)) < 2 * F::unit) return bits & F::sign;
    }
    return bits;
}

// `a + b`, with its last bit set if it is inexact. Rounding that to a narrow format is as good as rounding once.
PTX_OUTLINE double sum_to_odd(double a, double b) {
    const double sum = a + b, part = sum - a, error = (a - (sum - part)) + (b - part);
    const u64 bits = bit_cast<u64>(sum);
    if (error == 0 || error != error || bits & 1) return sum;
    return bit_cast<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

#define PTX_EXACT(name, kind, expression) \
    template <class F, u32 Mode> \
    PTX_INLINE typename F::Bits name(u64 x, u64 y = 0, u64 z = 0) { \
        using T = typename F::Value; \
        return compute<F, Mode, Kind::kind>(x, y, z, [](T a, T b, T c) __attribute__((always_inline)) -> T { return expression; }); \
    }
PTX_EXACT(add, sum, a + b)
PTX_EXACT(sub, sum, a - b)
PTX_EXACT(mul, product, a * b)
PTX_EXACT(div, quotient, a / b)
PTX_EXACT(rcp, unary, 1 / a)
PTX_EXACT(sqrt, unary, root(a))
// The product of two narrow values is exact in a double.
PTX_EXACT(fma, product, F::is_native ? fused(a, b, c) : sum_to_odd(a * b, c))

// Where the manual bounds only the absolute error, a small result has no more bits than this leaves.
PTX_INLINE double coarse(double x) { return __builtin_rint(x * 0x1p22) * 0x1p-22; }

// A GPU takes an angle in turns, and keeps only a float's digits of that.
PTX_OUTLINE double sine(double angle, double more_turns) {
    if (!__builtin_isfinite(angle)) return __builtin_nan("");
    const double turns = value<f32>(round_double<f32>(angle * 0x1.45f306p-3, rz));
    return coarse(__builtin_sin((turns - __builtin_trunc(turns) + more_turns) * 0x1.921fb54442d18p+2));
}

// These give the true value rounded, which is within a GPU's error and not always its bits.
#define PTX_APPROXIMATE(name, expression) \
    template <class F, u32 Mode> \
    PTX_OUTLINE typename F::Bits name##_approx(u64 x, u64 y = 0) { \
        const double a = value<F, Mode>(x), b = value<F, Mode>(y); \
        return result<F, Mode>(expression); \
    }
PTX_APPROXIMATE(rcp, 1 / a)
PTX_APPROXIMATE(sqrt, root(a))
PTX_APPROXIMATE(rsqrt, 1 / root(a))
PTX_APPROXIMATE(ex2, __builtin_exp2(a))
PTX_APPROXIMATE(lg2, a >= 0.5 && a <= 2 ? coarse(__builtin_log2(a)) : __builtin_log2(a))
PTX_APPROXIMATE(tanh, __builtin_tanh(a))
PTX_APPROXIMATE(sin, sine(a, 0))
PTX_APPROXIMATE(cos, sine(a, 0.25))
// It multiplies by the reciprocal, which is 0 if it would be subnormal.
PTX_APPROXIMATE(div, __builtin_fabs(b) > 0x1p126 ? a * __builtin_copysign(0, b) : a / b)

template <class F, u32 Mode>
PTX_INLINE typename F::Bits with_sign(u64 bits, u64 sign) {
    if (is_nan<F>(bits)) return sizeof(typename F::Bits) == 8 ? double_nan(bits, 0, 0) : F::nan;
    return flush<F, Mode>(magnitude<F>(bits) | (sign & F::sign));
}
template <class F, u32 Mode> PTX_INLINE typename F::Bits abs(u64 a) { return with_sign<F, Mode>(a, 0); }
template <class F, u32 Mode> PTX_INLINE typename F::Bits neg(u64 a) { return with_sign<F, Mode>(a, ~a); }
template <class F, u32> PTX_INLINE typename F::Bits copysign(u64 a, u64 b) { return (a & F::sign) | magnitude<F>(b); }

// A number wins over a NaN, unless the flag `NaN` is given. -0 is less than +0.
template <class F, u32 Mode, bool IsMax>
PTX_INLINE typename F::Bits extreme(u64 a, u64 b) {
    const u64 sign = Mode & xorsign ? (a ^ b) & F::sign : 0, kept = Mode & xorsign ? F::nan : ~u64();
    a = flush<F, Mode>(a & kept), b = flush<F, Mode>(b & kept);
    if (Mode & NaN ? is_nan<F>(a) || is_nan<F>(b) : is_nan<F>(a) && is_nan<F>(b))
        return sizeof(typename F::Bits) == 8 ? double_nan(b, a, 0) : F::nan;
    const auto rank = [](u64 bits) { return bits & F::sign ? ~s64(magnitude<F>(bits)) : s64(bits); };
    return sign | (is_nan<F>(a) ? b : is_nan<F>(b) || (rank(a) > rank(b)) == IsMax ? a : b);
}
template <class F, u32 Mode> PTX_INLINE typename F::Bits min(u64 a, u64 b) { return extreme<F, Mode, false>(a, b); }
template <class F, u32 Mode> PTX_INLINE typename F::Bits max(u64 a, u64 b) { return extreme<F, Mode, true>(a, b); }

}  // namespace ptx
