// The integer instructions that are more than one C++ operator.
#pragma once

namespace ptx {

template <class T> constexpr u32 width = 8 * sizeof(T);
template <class T> constexpr bool is_signed = T(-1) < T(0);
template <class T> constexpr T most = T(~u64() >> (64 - width<T> + is_signed<T>));
template <class T> constexpr T least = T(~most<T>);

template <class T> PTX_INLINE T smaller(T a, T b) { return a < b ? a : b; }
template <class T> PTX_INLINE T larger(T a, T b) { return a < b ? b : a; }
template <class T> PTX_INLINE T saturate(s128 value) { return T(smaller<s128>(larger<s128>(value, least<T>), most<T>)); }
template <class T> PTX_INLINE T high_half(T a, T b) { return T(u128(a) * u128(b) >> width<T>); }
template <class T> PTX_INLINE u64 distance(T a, T b) { return a < b ? u64(b) - u64(a) : u64(a) - u64(b); }

// The product of the operands' low 24 bits.
template <class T> PTX_INLINE u64 product24(T a, T b) { return u64(T(u32(a) << 8) >> 8) * u64(T(u32(b) << 8) >> 8); }

template <class T, bool IsRemainder>
PTX_INLINE T divide(T a, T b, Line at) {
    if (b == 0) return cudaSimDivisionByZero(at), T(-1);
    // The host would trap on the least integer over -1.
    if (is_signed<T> && b == T(-1)) return IsRemainder ? 0 : T(-u64(a));
    return IsRemainder ? a % b : a / b;
}

// `a + b + in`, which sets `out` if it overflows.
template <class T> PTX_INLINE T add_carrying(T a, T b, bool in, bool& out) {
    const u128 sum = u128(a) + b + in;
    return out = sum >> width<T>, T(sum);
}

// The flag is a carry here too: it is set if nothing was borrowed.
template <class T> PTX_INLINE T subtract_carrying(T a, T b, bool in, bool& out) { return add_carrying<T>(a, ~b, in, out); }

template <class T> PTX_INLINE T shift_left(T a, u32 by) { return by < width<T> ? T(u64(a) << by) : 0; }
template <class T> PTX_INLINE T shift_right(T a, u32 by) { return by < width<T> ? a >> by : a < 0 ? T(-1) : 0; }
PTX_INLINE u64 low_bits(u32 count) { return shift_left<u64>(1, count) - 1; }

template <class T> PTX_INLINE u32 leading_zeros(T a) { return a ? __builtin_clzl(a) - (64 - width<T>) : width<T>; }

template <class T>
PTX_OUTLINE T reverse_bits(T a) {
    T result = 0;
    for (u32 bit = 0; bit < width<T>; ++bit) result = result << 1 | (a >> bit & 1);
    return result;
}

// The place of the highest bit that is not a sign bit, or the shift that would bring it to the top.
template <class T>
PTX_INLINE u32 find_bit(T a, bool as_shift) {
    const u64 bits = a < 0 ? ~u64(a) : u64(a);
    const u32 place = 63 - leading_zeros(bits);
    return !bits ? ~0u : as_shift ? width<T> - 1 - place : place;
}

// The place of the `nth` set bit from `start`, downwards if `nth` is negative.
PTX_OUTLINE u32 find_nth_bit(u32 mask, u32 start, s32 nth) {
    if (nth == 0) return shift_right(mask, start) & 1 ? start : ~0u;
    const s32 step = nth < 0 ? -1 : 1;
    for (u32 place = start; place < 32; place += step)
        if (mask >> place & 1 && (nth -= step) == 0) return place;
    return ~0u;
}

template <class T>
PTX_INLINE T extract_field(T a, u32 start, u32 length) {
    start &= 255, length &= 255;
    const u64 shifted = shift_right(a, start);
    const bool is_negative = is_signed<T> && length && shift_right(a, start + length - 1) & 1;
    return T(is_negative ? shifted | ~low_bits(length) : shifted & low_bits(length));
}

PTX_INLINE u64 insert_field(u64 field, u64 into, u32 start, u32 length) {
    const u64 mask = shift_left(low_bits(length & 255), start & 255);
    return (into & ~mask) | (shift_left(field, start & 255) & mask);
}

// `mode` is 0 for a selector of four nibbles, or counts through f4e, b4e, rc8, ecl, ecr and rc16.
PTX_INLINE u32 permute(u32 a, u32 b, u32 selector, int mode) {
    const u64 bytes = u64(b) << 32 | a;
    const u32 two = selector & 3;
    u32 result = 0;
#pragma GCC unroll 4
    for (u32 n = 0; n < 4; ++n) {
        const u32 nibble = mode == 0 ? selector >> 4 * n & 15 : mode == 1 ? two + n : mode == 2 ? (two - n) & 7 : mode == 3 ? two
                         : mode == 4 ? larger(two, n) : mode == 5 ? smaller(two, n) : (two & 1) * 2 + (n & 1);
        const s8 byte = bytes >> 8 * (nibble & 7);
        result |= u32(u8(nibble & 8 ? byte >> 7 : byte)) << 8 * n;
    }
    return result;
}

// The function of three bits whose truth table is `table`, on each bit.
PTX_INLINE u32 look_up_bits(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
#pragma GCC unroll 8
    for (u32 row = 0; row < 8; ++row)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

// The `n`th `T` in a word.
template <class T> PTX_INLINE s32 part(u32 word, u32 n) { return T(word >> n * width<T>); }

template <class A, class B>
PTX_OUTLINE u32 dot(u32 a, u32 b, u32 sum) {
    for (u32 n = 0; n < 32 / width<A>; ++n) sum += part<A>(a, n) * part<B>(b, n);
    return sum;
}

// Applies `each` to the parts of two words, and packs the results, or else adds them to `sum`.
template <class D, class A, class B, class Each>
PTX_INLINE u32 each_part(u32 a, u32 b, u32 sum, bool saturates, bool accumulates, Each each) {
    u32 packed = 0;
    for (u32 n = 0; n < 32 / width<A>; ++n) {
        const s32 result = each(part<A>(a, n), part<B>(b, n));
        sum += result, packed |= u32((saturates ? saturate<D>(result) : result) & low_bits(width<A>)) << n * width<A>;
    }
    return accumulates ? sum : packed;
}

}  // namespace ptx
