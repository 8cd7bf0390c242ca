// Instructions of a whole warp: shuffles, and matrices that are spread over its lanes.
#pragma once

namespace ptx {

PTX_INLINE u32 ballot(u32 mask, bool vote, Line at) { return cudaSimWarp(Collective::ballot, mask, vote, 0, at); }
PTX_INLINE void sync_warp(Line at) { cudaSimWarp(Collective::sync, ~0u, 0, 0, at); }

enum class Shuffle { up, down, bfly, idx };

// `limits` holds the bits of a lane's number that name its segment, and below them the last lane of a segment.
template <Shuffle Mode>
PTX_INLINE u32 shuffle(s32 self, u32 value, s32 operand, s32 limits, u32 mask, bool& is_in_range, Line at) {
    const s32 by = operand & 31, segment = limits >> 8 & 31, first = self & segment, limit = first | (limits & 31 & ~segment);
    const s32 source = Mode == Shuffle::up ? self - by : Mode == Shuffle::down ? self + by : Mode == Shuffle::bfly ? self ^ by : first | (by & ~segment);
    is_in_range = Mode == Shuffle::up ? source >= limit : source <= limit;
    return cudaSimWarp(Collective::read, mask, value, is_in_range ? source : self, at);
}

// Calls `use` with the address of every lane's `own`. A block's threads share a host thread, and so this table.
template <class T, class Use>
PTX_INLINE void with_all_lanes(const T& own, Line at, Use use) {
    static __thread const T* table[1024];
    const u32 rank = thread_rank(cuda_sim_ptx_indices);
    table[rank] = &own;
    if (ballot(~0u, true, at) != ~0u) cudaSimRefuse("a matrix instruction needs all 32 lanes of its warp", at);
    use(table + rank / 32 * 32, rank % 32);
    sync_warp(at);
}

using Row = Values<u16, 8>;

// A lane's two elements of the 8 by 8 matrix whose rows these lanes hold.
PTX_INLINE u32 pair_of_rows(const Row* const* rows, u32 self, bool transposes) {
    const auto at = [&](u32 row, u32 column) -> u32 { return transposes ? rows[column]->at[row] : rows[row]->at[column]; };
    return at(self / 4, self % 4 * 2) | at(self / 4, self % 4 * 2 + 1) << 16;
}

// `ldmatrix`. The lanes meet first, since on a GPU they have all made their earlier stores.
PTX_OUTLINE void load_matrices(u32* out, u32 count, bool transposes, u64 address, Line at) {
    sync_warp(at);
    const Row own = lane(cuda_sim_ptx_indices) < 8 * count ? load<Row>(global(address, 16, Class::read, at)) : Row{};
    with_all_lanes(own, at, [&](const Row* const* rows, u32 self) {
        for (u32 n = 0; n < count; ++n) out[n] = pair_of_rows(rows + 8 * n, self, transposes);
    });
}

// `stmatrix`. Each of the first lanes gathers a row, and stores it.
PTX_OUTLINE void store_matrices(Values<u32, 4> own, u32 count, bool transposes, u64 address, Line at) {
    with_all_lanes(own, at, [&](const Values<u32, 4>* const* all, u32 self) {
        if (self >= 8 * count) return;
        Row gathered;
        for (u32 n = 0; n < 8; ++n) {
            const u32 row = transposes ? n : self % 8, column = transposes ? self % 8 : n;
            gathered.at[n] = part<u16>(all[row * 4 + column / 2]->at[self / 8], column % 2);
        }
        store(global(address, 16, Class::write, at), gathered);
    });
}

PTX_OUTLINE u32 transpose_matrix(u32 own, Line at) {
    u32 result = 0;
    with_all_lanes(own, at, [&](const u32* const* all, u32 self) {
        for (u32 n = 0; n < 2; ++n) result |= u32(part<u16>(*all[(self % 4 * 2 + n) * 4 + self / 8], self / 4 % 2)) << 16 * n;
    });
    return result;
}

// How a matrix of `Bits`-bit elements lies in a warp's registers. The second factor of a product is kept transposed.
//
// The matrix is cut into tiles of 8 rows, which are taken downwards and then across. In a tile, four lanes share a row,
// and each has a `Run` of neighbours.
template <u32 Rows, u32 Columns, u32 Bits, u32 Run>
struct Fragment {
    static constexpr u32 rows = Rows, columns = Columns, bits = Bits, count = Rows * Columns / 32, bytes = count * Bits / 8;
    u8 data[bytes];

    static u32 row(u32 lane, u32 n) { return n / Run % (Rows / 8) * 8 + lane / 4; }
    static u32 column(u32 lane, u32 n) { return n / Run / (Rows / 8) * 4 * Run + lane % 4 * Run + n % Run; }
    static u32 holder(u32 row, u32 column) { return row % 8 * 4 + column / Run % 4; }

    u64 get(u32 row, u32 column) const {
        const u32 n = (column / Run / 4 * (Rows / 8) + row / 8) * Run + column % Run;
        u64 element = 0;
        __builtin_memcpy(&element, data + n * Bits / 8, (Bits + 7) / 8);
        return element >> n * Bits % 8 & low_bits(Bits);
    }
};

// `wmma.load` and `wmma.store`. Registers beyond the fragment repeat it.
template <class F, bool IsStore>
PTX_OUTLINE void transfer_fragment(void* registers, u32 bytes, u64 address, u32 stride, bool is_by_rows, Line at) {
    constexpr u32 size = F::bits / 8;
    const u32 self = lane(cuda_sim_ptx_indices);
    if (address % 16 || u64(stride) * size % 16) cudaSimRefuse("a matrix and each of its rows must be aligned to 16 bytes", at);
    sync_warp(at);
    for (u32 n = 0; n < F::count; ++n) {
        const u64 row = F::row(self, n), column = F::column(self, n), index = is_by_rows ? row * stride + column : column * stride + row;
        u8 *memory = (u8*)global(address + index * size, size, IsStore ? Class::write : Class::read, at), *own = (u8*)registers + n * size;
        __builtin_memcpy(IsStore ? memory : own, IsStore ? own : memory, size);
    }
    for (u32 n = F::bytes; !IsStore && n < bytes; ++n) ((u8*)registers)[n] = ((u8*)registers)[n - F::bytes];
    sync_warp(at);
}

// Each of the following gives `c` plus the products of `K` pairs.

template <class A, class B, u32 Bits, bool Saturates>
struct IntegerSum {
    template <u32 K>
    static u64 of(const u64* a, const u64* b, u64 c) {
        s64 sum = s32(c);
        for (u32 k = 0; k < K; ++k) sum += extract_field<A>(a[k], 0, Bits) * s64(extract_field<B>(b[k], 0, Bits));
        return Saturates ? saturate<s32>(sum) : sum;
    }
};

template <u32 Mode>
struct DoubleSum {
    template <u32 K>
    static u64 of(const u64* a, const u64* b, u64 c) {
        for (u32 k = 0; k < K; ++k) c = fma<f64, Mode>(a[k], b[k], c);
        return c;
    }
};

// As a tensor core of compute capability 9.0 adds: the products are exact, and are then cut to 25 bits below the largest
// exponent. A float's sum is cut too, and a half's is rounded.
template <class Factor, class C, class D>
struct FloatSum {
    struct Term { s64 digits; int exponent; };

    template <class F>
    static Term term(u64 bits) {
        const u64 size = magnitude<F>(bits), field = size >> F::fraction;
        const s64 digits = size % F::unit + (field ? F::unit : 0);
        return {bits & F::sign ? -digits : digits, larger<int>(field, 1) - F::bias};
    }

    template <u32 K>
    static u64 of(const u64* a, const u64* b, u64 c) {
        constexpr int kept = 25, unused = sizeof(typename Factor::Bits) == 4 ? 13 : 0;
        Term terms[K + 1];
        terms[K] = term<C>(c), terms[K].digits *= 1 << (kept - C::fraction);
        double special = magnitude<C>(c) > C::largest ? value<C>(c) : 0;
        for (u32 k = 0; k < K; ++k) {
            const u64 p = a[k] >> unused, q = b[k] >> unused;
            if (larger(magnitude<Factor>(p), magnitude<Factor>(q)) > Factor::largest) special += widen<Factor>(p) * widen<Factor>(q);
            const Term x = term<Factor>(p), y = term<Factor>(q);
            terms[k] = {x.digits * y.digits * (1 << (kept - 2 * Factor::fraction)), x.exponent + y.exponent};
        }
        if (special != 0) return round_double<D>(special, rn);
        int top = -133;
        s64 sum = 0;
        for (const Term& it : terms) top = it.digits ? larger(top, it.exponent) : top;
        for (const Term& it : terms) sum += (it.digits < 0 ? -1 : 1) * s64(shift_right<u64>(distance<s64>(it.digits, 0), top - it.exponent));
        const u64 size = distance<s64>(sum, 0);
        if (D::is_native && size && 63 - __builtin_clzl(size) + top - kept > D::bias) return D::infinity | (sum < 0 ? D::sign : 0);
        const u64 bits = round_digits<D>(sum < 0, size, top - kept, D::is_native ? rz : rn);
        return magnitude<D>(bits) ? bits : 0;
    }
};

// `wmma` adds its products of tf32 values in two steps.
template <class Sum>
struct InTwoSteps {
    template <u32 K>
    static u64 of(const u64* a, const u64* b, u64 c) {
        return Sum::template of<K / 2>(a + K / 2, b + K / 2, Sum::template of<K / 2>(a, b, c));
    }
};

// `mma` and `wmma.mma`.
template <class Sum, class D, class A, class B, class C>
PTX_OUTLINE void multiply_fragments(void* d, const void* a, const void* b, const void* c, Line at) {
    struct Factors { A a; B b; } const own = {load<A>((u64)a), load<B>((u64)b)};
    with_all_lanes(own, at, [&](const Factors* const* all, u32 self) {
        for (u32 n = 0; n < D::count; ++n) {
            const u32 row = D::row(self, n), column = D::column(self, n);
            u64 x[A::columns], y[A::columns];
            for (u32 k = 0; k < A::columns; ++k) x[k] = all[A::holder(row, k)]->a.get(row, k), y[k] = all[B::holder(column, k)]->b.get(column, k);
            const u64 sum = Sum::template of<A::columns>(x, y, ((const C*)c)->get(row, column));
            __builtin_memcpy((u8*)d + n * D::bits / 8, &sum, D::bits / 8);
        }
    });
}

}  // namespace ptx
