// Runs single PTX instructions on edge and random values, and prints a digest of each one's results.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

// The kinds of operand: integers, halves, bfloat16s, floats and doubles. `P` is a pair, and `T` a value of modest size.
enum Kind { I16, I32, I64, H, HP, B, BP, F, D, HT, BT, FT, DT, KINDS };
constexpr int EDGES = 32, CASES = 2048;

#define EACH_WIDTH(define) \
    define(I16, uint16_t) define(H, uint16_t) define(B, uint16_t) define(I32, uint32_t) define(HP, uint32_t) \
    define(BP, uint32_t) define(F, uint32_t) define(I64, uint64_t) define(D, uint64_t) define(DT, uint64_t)
#define BITS_OF(kind, type) using Bits##kind = type;
EACH_WIDTH(BITS_OF)
#define LETTER_I16 "h"
#define LETTER_H "h"
#define LETTER_B "h"
#define LETTER_I32 "r"
#define LETTER_HP "r"
#define LETTER_BP "r"
#define LETTER_F "r"
#define LETTER_I64 "l"
#define LETTER_D "l"
#define LETTER_DT "l"

// What a family of instructions gets. The device stores a row of results for each, and the host collects their names.
struct Rows {
    const uint64_t* inputs;
    uint64_t* results;
    std::vector<std::string>* names;
    int test;

    __host__ __device__ uint64_t input(Kind kind, int operand) const { return inputs[(kind * 3 + operand) * CASES + test]; }
    __device__ void store(uint64_t value) { results[test] = value, results += CASES; }
};

#ifdef __CUDA_ARCH__
#define ROW(name, ...) { __VA_ARGS__ }
#else
#define ROW(name, ...) rows.names->push_back(name);
#endif

// `text` has the result as %0, of kind R, and %1 to %3, of kinds X, Y and Z.
#define MIXED(name, text, R, X, Y, Z) \
    ROW(name, Bits##R d; \
        asm volatile("{" text ";}" : "=" LETTER_##R(d) : LETTER_##X(Bits##X(rows.input(X, 0))), \
                     LETTER_##Y(Bits##Y(rows.input(Y, 1))), LETTER_##Z(Bits##Z(rows.input(Z, 2)))); \
        rows.store(d);)
#define ONE(name, R, X) MIXED(name, name " %0, %1", R, X, X, X)
#define TWO(name, R, X) MIXED(name, name " %0, %1, %2", R, X, X, X)
#define THREE(name, R, X) MIXED(name, name " %0, %1, %2, %3", R, X, X, R)

inline uint64_t noise(uint64_t n) {
    n = (n + 1) * 0x9e3779b97f4a7c15ull;
    n = (n ^ n >> 31) * 0xd6e8feb86659fd93ull;
    return n ^ n >> 29;
}

inline uint64_t integer_input(int bits, int edge, uint64_t random) {
    const uint64_t top = 1ull << (bits - 1);
    const uint64_t edges[EDGES / 2] = {0, 1, 2, 7, 15, 16, 31, 32, 33, 63, 64, 255, 256, top >> 8, top - 1, top / 2 + 1};
    if (edge >= 0) return edge & 1 ? ~edges[edge / 2] : edges[edge / 2];
    return random & 1 ? noise(random) : noise(random) >> (64 - bits + random / 2 % bits);
}

// A float with these widths of exponent and fraction. A `spread` keeps a random one's exponent that near to 0.
inline uint64_t float_input(int exponent, int fraction, int edge, uint64_t random, int spread) {
    const uint64_t unit = 1ull << fraction, bias = (1ull << (exponent - 1)) - 1, one = bias * unit, infinity = 2 * one + unit;
    const uint64_t edges[EDGES / 2] = {
        0, 1, unit - 1, unit, one - unit, one - 1, one, one + 1, one + unit / 2, one + unit + unit / 4, one + 8 * unit,
        bias > 31 ? one + 31 * unit : one + 15 * unit, infinity - 1, infinity, infinity + 5, infinity + unit / 2 + 3};
    const uint64_t sign = 1ull << (exponent + fraction);
    if (edge >= 0) return edges[edge / 2] | (edge & 1 ? sign : 0);
    uint64_t bits = noise(random) & (2 * sign - 1);
    // Short fractions make ties, and near exponents make sums that round.
    if (random % 3 == 0) bits &= ~0ull << noise(random + 1) % fraction;
    if (!spread && random % 4) spread = random % 4 == 1 ? 3 : bias > 40 ? 40 : 12;
    return spread ? (bits & ~infinity) | (bias - spread + noise(random + 2) % (2 * spread)) * unit : bits;
}

// The first cases pair each edge value with each other. The rest are random.
inline uint64_t make_input(Kind kind, int operand, int test) {
    const uint64_t random = noise((kind * 3 + operand) * CASES + test), other = noise(random + 9);
    const int edge = test >= EDGES * EDGES ? -1 : operand == 0 ? test % EDGES : operand == 1 ? test / EDGES : int(random % EDGES);
    const int other_edge = edge < 0 ? -1 : int(other % EDGES);
    switch (kind) {
        case I16: return uint16_t(integer_input(16, edge, random));
        case I32: return uint32_t(integer_input(32, edge, random));
        case I64: return integer_input(64, edge, random);
        case H: return float_input(5, 10, edge, random, 0);
        case B: return float_input(8, 7, edge, random, 0);
        case HP: return float_input(5, 10, edge, random, 0) | float_input(5, 10, other_edge, other, 0) << 16;
        case BP: return float_input(8, 7, edge, random, 0) | float_input(8, 7, other_edge, other, 0) << 16;
        case F: return float_input(8, 23, edge, random, 0);
        case D: return float_input(11, 52, edge, random, 0);
        case HT: return float_input(5, 10, -1, random, 4) | float_input(5, 10, -1, other, 4) << 16;
        case BT: return float_input(8, 7, -1, random, 4) | float_input(8, 7, -1, other, 4) << 16;
        case FT: return float_input(8, 23, -1, random, 4);
        default: return float_input(11, 52, -1, random, 4);
    }
}

template <class Family>
__global__ void run_family(Rows rows) {
    rows.test = blockIdx.x * blockDim.x + threadIdx.x;
    Family::run(rows);
}

// Runs a family, and calls `report(name, inputs, results)` for each of its rows. `cluster` is in blocks.
template <class Family, class Report>
void run(Report report, unsigned cluster = 0) {
    std::vector<std::string> names;
    Rows rows = {nullptr, nullptr, &names, 0};
    Family::run(rows);
    uint64_t* inputs;
    const auto check = [&](cudaError_t error) {
        if (error) printf("%s: %s\n", names[0].c_str(), cudaGetErrorName(error)), exit(1);
    };
    check(cudaMallocManaged(&inputs, KINDS * 3 * CASES * 8));
    check(cudaMallocManaged(&rows.results, names.size() * CASES * 8));
    memset(rows.results, 0xa5, names.size() * CASES * 8);
    for (int n = 0; n < KINDS * 3 * CASES; ++n) inputs[n] = make_input(Kind(n / CASES / 3), n / CASES % 3, n % CASES);
    rows.inputs = inputs;
    cudaLaunchAttribute clusters = {cudaLaunchAttributeClusterDimension};
    clusters.val.clusterDim = {cluster, 1, 1};
    const cudaLaunchConfig_t shape = {CASES / 32, 32, 0, nullptr, &clusters, cluster > 0};
    check(cudaLaunchKernelEx(&shape, run_family<Family>, rows)), check(cudaDeviceSynchronize());
    for (size_t row = 0; row < names.size(); ++row) report(names[row], inputs, rows.results + row * CASES);
}

#define FAMILY(name, ...) \
    struct name { \
        static __host__ __device__ void run(Rows& rows) { __VA_ARGS__ } \
    };
