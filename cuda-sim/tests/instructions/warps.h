// Instructions of a whole warp, and atomics.
#pragma once

#include <mma.h>

#define SHUFFLE(mode) \
    MIXED("shfl.sync" mode, ".reg .pred p; .reg .b32 t; and.b32 t, %3, 0x1f1f; shfl.sync" mode ".b32 %0|p, %1, %2, t, -1; @p not.b32 %0, %0", I32, I32, I32, I32)
#define VOTE(mode) \
    MIXED("vote.sync" mode, ".reg .pred p; setp.lt.s32 p, %2, 0; vote.sync" mode ".pred p, !p, -1; selp.b32 %0, 1, 0, p", I32, I32, I32, I32)
#define REDUCE(name) MIXED("redux.sync" name, "redux.sync" name " %0, %1, -1", I32, I32, I32, I32)
#define MATCH(type, X) \
    MIXED("match.any.sync" type, "match.any.sync" type " %0, %3, -1", I32, X, X, X) \
    MIXED("match.all.sync" type, ".reg .pred p; match.all.sync" type " %0|p, %2, -1; @p sub.u32 %0, %0, 5", I32, X, X, X)
#define SPECIAL(name) MIXED(name, "mov.u32 %0, %%" name, I32, I32, I32, I32)

FAMILY(Warps,
    SHUFFLE(".up") SHUFFLE(".down") SHUFFLE(".bfly") SHUFFLE(".idx") VOTE(".all") VOTE(".any") VOTE(".uni")
    MIXED("vote.sync.ballot", ".reg .pred p; setp.lt.s32 p, %3, 0; vote.sync.ballot.b32 %0, p, -1", I32, I32, I32, I32)
    REDUCE(".add.s32") REDUCE(".min.s32") REDUCE(".min.u32") REDUCE(".max.s32") REDUCE(".max.u32") REDUCE(".and.b32")
    REDUCE(".or.b32") REDUCE(".xor.b32") MATCH(".b32", I32) MATCH(".b64", I64) SPECIAL("laneid") SPECIAL("lanemask_eq")
    SPECIAL("lanemask_lt") SPECIAL("lanemask_le") SPECIAL("lanemask_gt") SPECIAL("lanemask_ge")
    MIXED("movmatrix", "movmatrix.sync.aligned.m8n8.trans.b16 %0, %3", I32, I32, I32, I32))

// The result is what the word holds afterwards, plus 1 if the atomic did not return what it held before.
#define ATOMIC_AT(space, word, name, X, more) \
    ROW("atom" name space, Bits##X* at = (Bits##X*)(word), old, first = *at = rows.input(X, 0); \
        asm volatile("atom" name " %0, [%1], %2" more ";" : "=" LETTER_##X(old) : "l"(at), \
                     LETTER_##X(Bits##X(rows.input(X, 1))), LETTER_##X(Bits##X(rows.input(X, 2))) : "memory"); \
        rows.store(uint64_t(*at) + (old != first));)
#define ATOMIC(name, X) ATOMIC_AT("", rows.results + rows.test, name, X, "")
#define SWAP(type, X) ATOMIC_AT("", rows.results + rows.test, ".cas" type, X, ", %3")
#define BOUNDS(name) ATOMIC(name ".s32", I32) ATOMIC(name ".u32", I32) ATOMIC(name ".s64", I64) ATOMIC(name ".u64", I64)
#define MASKS(name) ATOMIC(name ".b32", I32) ATOMIC(name ".b64", I64)

FAMILY(Atomics,
    ATOMIC(".add.u32", I32) ATOMIC(".add.u64", I64) ATOMIC(".inc.u32", I32) ATOMIC(".dec.u32", I32) BOUNDS(".min")
    BOUNDS(".max") MASKS(".and") MASKS(".or") MASKS(".xor") MASKS(".exch") SWAP(".b16", I16) SWAP(".b32", I32) SWAP(".b64", I64)
    ATOMIC(".add.f32", F) ATOMIC(".add.f64", D) ATOMIC(".add.noftz.f16", H) ATOMIC(".add.noftz.f16x2", HP)
    ATOMIC(".add.noftz.bf16", B) ATOMIC(".add.noftz.bf16x2", BP)
    ROW("atom.add.v2.f32", uint64_t* at = rows.results + rows.test, old, first = *at = rows.input(F, 0) | rows.input(F, 2) << 32;
        asm volatile("{.reg .f32 a, b; atom.global.add.v2.f32 {a, b}, [%1], {%2, %2}; mov.b64 %0, {a, b};}"
                     : "=l"(old) : "l"(__cvta_generic_to_global(at)), "r"(uint32_t(rows.input(F, 1))) : "memory");
        rows.store(*at + (old != first));)
    ATOMIC_AT(" in shared memory", [] { __shared__ uint32_t words[32]; return words + threadIdx.x; }(), ".add.f32", F, ""))

// One of a lane's many operands for a matrix.
__device__ inline uint64_t element(const Rows& rows, Kind kind, int n) {
    return rows.inputs[(kind * 3 + n % 3) * CASES + (rows.test + n / 3 * 32) % CASES];
}

#define FOUR_ROWS(name, ...) ROW(name, __VA_ARGS__ for (auto each : d) rows.store(each);) ROW(name " 1") ROW(name " 2") ROW(name " 3")
#define D2 "{%0, %1}"
#define D4 "{%0, %1, %2, %3}"
#define A1_B1 "{%4}, {%8}"
#define A2_B1 "{%4, %5}, {%8}"
#define A4_B2 "{%4, %5, %6, %7}, {%8, %9}"
#define MMA_OF(T, letter, name, sums, factors, C, X) \
    FOUR_ROWS("mma" name, T d[4], x[6]; \
        for (int n = 0; n < 4; ++n) d[n] = element(rows, C, 6 + n); \
        for (int n = 0; n < 6; ++n) x[n] = element(rows, X, n); \
        asm volatile("mma.sync.aligned" name " " sums ", " factors ", " sums ";" \
                     : "+" letter(d[0]), "+" letter(d[1]), "+" letter(d[2]), "+" letter(d[3]) \
                     : letter(x[0]), letter(x[1]), letter(x[2]), letter(x[3]), letter(x[4]), letter(x[5]));)
#define MMA(...) MMA_OF(uint32_t, "r", __VA_ARGS__)
#define LOAD_MATRIX(name, results) \
    FOUR_ROWS("ldmatrix" name, __shared__ alignas(16) uint32_t tile[32][4]; uint32_t d[4] = {}; \
        for (int n = 0; n < 4; ++n) tile[threadIdx.x][n] = element(rows, HT, n); \
        __syncwarp(); \
        asm volatile("ldmatrix.sync.aligned.m8n8" name ".shared.b16 " results ", [%4];" \
                     : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) \
                     : "r"(uint32_t(__cvta_generic_to_shared(tile[threadIdx.x * 7 % 32]))) : "memory");)

#define STORE_MATRIX(name, values) \
    FOUR_ROWS("stmatrix" name, __shared__ alignas(16) uint32_t tile[32][4]; uint32_t d[4]; \
        for (int n = 0; n < 4; ++n) d[n] = element(rows, HT, n), tile[threadIdx.x][n] = 0; \
        __syncwarp(); \
        asm volatile("stmatrix.sync.aligned.m8n8" name ".shared.b16 [%4], " values ";" :: "r"(d[0]), "r"(d[1]), "r"(d[2]), "r"(d[3]), \
                     "r"(uint32_t(__cvta_generic_to_shared(tile[threadIdx.x * 7 % 32]))) : "memory"); \
        __syncwarp(); \
        for (int n = 0; n < 4; ++n) d[n] = tile[threadIdx.x][n];)

__shared__ alignas(32) uint32_t memory[3][1024];

// The accumulator's elements as this lane holds them, and the result as it is stored, in one number.
template <int M, int N, int K, class Factor, class Stored, class Sum, class LayoutA, class LayoutB>
__device__ uint64_t wmma_product(const Rows& rows, Kind factors, Kind sums, nvcuda::wmma::layout_t layout) {
    using namespace nvcuda::wmma;
    for (int n = 0; n < 3 * 32; ++n) {
        const uint64_t bits = element(rows, n < 64 ? factors : sums, sizeof(Sum) == 8 ? n / 2 : n);
        memory[n / 32][threadIdx.x * 32 + n % 32] = sizeof(Sum) == 8 && n % 2 ? bits >> 32 : bits;
    }
    __syncwarp();
    constexpr int stride = sizeof(Sum) == 8 ? 16 : 32;
    fragment<matrix_a, M, N, K, Factor, LayoutA> a;
    fragment<matrix_b, M, N, K, Factor, LayoutB> b;
    fragment<accumulator, M, N, K, Sum> c;
    load_matrix_sync(a, (Stored*)memory[0], stride);
    load_matrix_sync(b, (Stored*)memory[1], stride);
    load_matrix_sync(c, (Sum*)memory[2], stride, layout);
    mma_sync(c, a, b, c);
    store_matrix_sync((Sum*)memory[2], c, stride, mem_row_major);
    __syncwarp();
    uint64_t digest = 0;
    for (int n = 0; n < 32; ++n) digest = digest * 1000003 + memory[2][threadIdx.x * 32 + n];
    for (int n = 0; M == N && n < c.num_elements; ++n) digest = digest * 1000003 + __double_as_longlong(double(c.x[n]));
    __syncwarp();
    return digest;
}
#define WMMA(M, N, K, Factor, Stored, Sum, a, b, c, X, C) \
    ROW("wmma " #M "x" #N "x" #K " " #Stored " " #Sum, using namespace nvcuda::wmma; \
        rows.store(wmma_product<M, N, K, Factor, Stored, Sum, a##_major, b##_major>(rows, X, C, mem_##c##_major));)

FAMILY(Matrices,
    MMA(".m16n8k16.row.col.f32.f16.f16.f32", D4, A4_B2, FT, HT) MMA(".m16n8k8.row.col.f32.f16.f16.f32", D4, A2_B1, F, HP)
    MMA(".m16n8k16.row.col.f16.f16.f16.f16", D2, A4_B2, HT, HT) MMA(".m16n8k8.row.col.f16.f16.f16.f16", D2, A2_B1, HP, HP)
    MMA(".m16n8k16.row.col.f32.bf16.bf16.f32", D4, A4_B2, FT, BT) MMA(".m16n8k8.row.col.f32.bf16.bf16.f32", D4, A2_B1, F, BP)
    MMA(".m16n8k8.row.col.f32.tf32.tf32.f32", D4, A4_B2, FT, FT) MMA(".m16n8k4.row.col.f32.tf32.tf32.f32", D4, A2_B1, F, F)
    MMA(".m8n8k16.row.col.s32.s8.u8.s32", D2, A1_B1, I32, I32) MMA(".m16n8k16.row.col.s32.u8.s8.s32", D4, A2_B1, I32, I32)
    MMA(".m16n8k32.row.col.satfinite.s32.s8.s8.s32", D4, A4_B2, I32, I32) MMA(".m16n8k64.row.col.s32.s4.u4.s32", D4, A4_B2, I32, I32)
    MMA(".m8n8k32.row.col.s32.u4.s4.s32", D2, A1_B1, I32, I32) MMA(".m16n8k16.row.col.f32.f16.f16.f32", D4, A4_B2, F, HP)
    MMA_OF(uint64_t, "l", ".m8n8k4.row.col.f64.f64.f64.f64", D2, A1_B1, DT, DT)
    LOAD_MATRIX(".x1", "{%0}") LOAD_MATRIX(".x2.trans", D2) LOAD_MATRIX(".x4", D4) LOAD_MATRIX(".x4.trans", D4)
    STORE_MATRIX(".x1", "{%0}") STORE_MATRIX(".x2.trans", D2) STORE_MATRIX(".x4", D4)
    WMMA(16, 16, 16, half, half, float, row, col, row, HT, FT) WMMA(16, 16, 16, half, half, half, col, row, col, HT, HT)
    WMMA(32, 8, 16, half, half, float, row, row, col, HT, FT) WMMA(8, 32, 16, nv_bfloat16, nv_bfloat16, float, col, col, row, BT, FT)
    WMMA(16, 16, 8, precision::tf32, float, float, row, col, row, FT, FT) WMMA(16, 16, 16, signed char, signed char, int, row, row, row, I32, I32)
    WMMA(8, 8, 4, double, double, double, row, col, row, DT, DT) WMMA(8, 8, 32, experimental::precision::s4, int, int, row, col, row, I32, I32))
