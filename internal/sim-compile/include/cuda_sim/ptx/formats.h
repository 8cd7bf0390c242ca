// The floating-point formats, and rounding into them.
#pragma once

namespace ptx {

// An instruction's modifiers: one way to round, and any of the flags.
enum : u32 { rn, rz, rm, rp, rna, rounding = 7, ftz = 8, sat = 16, relu = 32, NaN = 64, xorsign = 128, satfinite = 256 };

// `Value` is the host's type that holds every value of the format.
template <class Word, class Host, int Exponent, int Fraction, bool HasInfinity = true>
struct Format {
    using Bits = Word;
    using Value = Host;
    static constexpr int fraction = Fraction, bias = (1 << (Exponent - 1)) - 1;
    static constexpr bool is_native = sizeof(Word) == sizeof(Host);
    static constexpr Word sign = Word(1) << (Exponent + Fraction), unit = Word(1) << Fraction, one = bias * unit, nan = sign - 1;
    // Magnitudes above `infinity` are NaNs.
    static constexpr Word infinity = HasInfinity ? sign - unit : nan - 1, largest = infinity - HasInfinity;
};
using e4m3 = Format<u8, double, 4, 3, false>;
using e5m2 = Format<u8, double, 5, 2>;
using f16 = Format<u16, double, 5, 10>;
using bf16 = Format<u16, double, 8, 7>;
// A float's upper 19 bits.
using tf32 = Format<u32, double, 8, 10>;
using f32 = Format<u32, float, 8, 23>;
using f64 = Format<u64, double, 11, 52>;

template <class F> PTX_INLINE u64 magnitude(u64 bits) { return bits & F::nan; }
template <class F> PTX_INLINE bool is_nan(u64 bits) { return magnitude<F>(bits) > F::infinity; }

template <class F, u32 Mode>
PTX_INLINE typename F::Bits flush(typename F::Bits bits) {
    return Mode & ftz && magnitude<F>(bits) < F::unit ? bits & F::sign : bits;
}

template <class F>
PTX_OUTLINE double widen(u64 bits) {
    const u64 size = magnitude<F>(bits), sign = bits & F::sign ? f64::sign : 0;
    if (size > F::largest) return bit_cast<double>(sign | f64::infinity | (size & (F::unit - 1)) << (52 - F::fraction));
    // As a double's bits, the value is too small by the difference of the biases.
    const double scale = bit_cast<double>(u64(2 * f64::bias - F::bias) << 52);
    return bit_cast<double>(sign | size << (52 - F::fraction)) * scale;
}

template <class F, u32 Mode = 0>
PTX_INLINE typename F::Value value(typename F::Bits bits) {
    if constexpr (F::is_native) return bit_cast<typename F::Value>(flush<F, Mode>(bits));
    else return widen<F>(flush<F, Mode>(bits));
}

// Rounds `digits` times 2 to the `exponent`.
template <class F>
PTX_OUTLINE typename F::Bits round_digits(bool is_negative, u64 digits, int exponent, u32 mode) {
    const u64 sign = is_negative ? F::sign : 0;
    if (!digits) return sign;
    const int field = larger(63 - __builtin_clzl(digits) + exponent + F::bias, 1);
    const int dropped = field - F::bias - F::fraction - exponent;
    // The kept digits are the upper word, and the rest the lower.
    const u128 split = dropped < 0 ? u128(digits) << (64 - dropped) : dropped <= 64 ? u128(digits) << (64 - dropped) : 1;
    const u64 kept = split >> 64, rest = split, half = u64(1) << 63;
    const bool is_nearest = mode == rn || mode == rna, is_outward = mode == (is_negative ? rm : rp);
    const bool goes_up = is_nearest ? rest > half || (rest == half && (mode == rna || kept & 1)) : is_outward && rest;
    const u128 size = (u128(field - 1) << F::fraction) + kept + goes_up;
    return sign | (size <= F::largest ? u64(size) : is_nearest || is_outward ? F::infinity : F::largest);
}

template <class F>
PTX_OUTLINE typename F::Bits round_double(double x, u32 mode) {
    const u64 bits = bit_cast<u64>(x), size = magnitude<f64>(bits), field = size >> 52;
    if (size >= f64::infinity) return size > f64::infinity ? F::nan : F::infinity | (bits >> 63 ? F::sign : 0);
    return round_digits<F>(bits >> 63, (size & (f64::unit - 1)) | (field ? f64::unit : 0), larger<int>(field, 1) - 1075, mode);
}

// Applies the flags that act on a result.
template <class F, u32 Mode>
PTX_INLINE typename F::Bits finish(typename F::Bits bits) {
    bits = flush<F, Mode>(bits);
    if (Mode & satfinite && magnitude<F>(bits) == F::infinity) bits = (bits & F::sign) | F::largest;
    if (Mode & sat) return is_nan<F>(bits) || bits & F::sign ? 0 : smaller(bits, F::one);
    return Mode & relu && bits & F::sign && !is_nan<F>(bits) ? 0 : bits;
}

// The bits of a result. Every format but the double has one NaN for results.
template <class F, u32 Mode, class T>
PTX_INLINE typename F::Bits result(T x) {
    using Bits = typename F::Bits;
    if constexpr (sizeof(Bits) == 8) return finish<F, Mode>(bit_cast<u64>(double(x)));
    else if constexpr (F::is_native && (sizeof x == 4 || (Mode & rounding) == rn)) return finish<F, Mode>(x == x ? bit_cast<u32>(float(x)) : F::nan);
    else return finish<F, Mode>(round_double<F>(x, Mode & rounding));
}

template <u32 Mode>
PTX_INLINE double whole(double x) {
    constexpr u32 mode = Mode & rounding;
    return mode == rn ? __builtin_rint(x) : mode == rz ? __builtin_trunc(x) : mode == rm ? __builtin_floor(x) : __builtin_ceil(x);
}

// `ftz` concerns only the side of a conversion that is a float.
template <class F, u32 Mode> constexpr u32 for_side = F::fraction == 23 ? Mode : Mode & ~ftz;

template <class To, class From, u32 Mode, bool IsWhole>
PTX_INLINE typename To::Bits convert(typename From::Bits bits) {
    // A bfloat16 is a float's upper half, NaNs included.
    if constexpr (From::fraction == 7 && To::fraction == 23 && Mode == rn) return u32(bits) << 16;
    if (for_side<From, Mode> & ftz && is_nan<From>(bits)) bits = From::nan;
    const double x = value<From, for_side<From, Mode>>(bits);
    // A NaN keeps what fits of its payload on its way to or from a double.
    if constexpr (sizeof(typename To::Bits) == 8 || sizeof bits == 8) {
        const u64 payload = bit_cast<u64>(x) % f64::unit >> (52 - To::fraction) | To::unit / 2;
        if (x != x) return finish<To, Mode>((bits & From::sign ? To::sign : 0) | To::infinity | payload);
    }
    return result<To, for_side<To, Mode>>(IsWhole ? whole<Mode>(x) : x);
}

template <u32 Mode>
PTX_OUTLINE u32 to_tf32(u32 bits) {
    if ((Mode & rounding) == rna && is_nan<f32>(bits)) return bits & ~0x1fffu;
    return u32(result<tf32, Mode>(double(value<f32>(bits)))) << 13;
}

template <class F, u32 Mode, class I>
PTX_INLINE typename F::Bits from_integer(I n) {
    if constexpr (F::is_native && (Mode & rounding) == rn) return result<F, Mode>(typename F::Value(n));
    else return finish<F, Mode>(round_digits<F>(n < 0, n < 0 ? -u64(n) : u64(n), 0, Mode & rounding));
}

// It clamps. NaN gives 0, or the top bit alone if either type is 64 bits wide.
template <class I, class F, u32 Mode>
PTX_INLINE I to_integer(typename F::Bits bits) {
    const double x = whole<Mode>(value<F, Mode>(bits));
    if (x != x) return sizeof(I) == 8 || sizeof bits == 8 ? I(u64(1) << (width<I> - 1)) : 0;
    return x <= double(least<I>) ? least<I> : x >= double(most<I>) ? most<I> : I(x);
}

}  // namespace ptx
