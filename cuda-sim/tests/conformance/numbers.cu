// Math, bit and conversion intrinsics, half and bfloat16.
//
// Functions with one right answer are compared, over edge cases and random inputs, with digests of an H200's answers.
// The others are compared with the host's C library. With the argument `dump`, every answer is printed.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#include "check.h"

// Early CUDA 12 has no bfloat16 arithmetic for older GPUs.
#define HAS_BFLOAT16 (CUDART_VERSION >= 12020 || __CUDA_ARCH__ >= 800)

constexpr int INPUTS = 1024, MOST_ANSWERS = 500;
using Bits = unsigned long long;

struct Column {
    int line;
    unsigned digest;
};

// One thread's answers. All NaNs count as one.
struct Answers {
    Bits* bits;
    Column* columns;
    int count;

    __device__ Bits of(float x) { return x != x ? ~0ull : __float_as_uint(x); }
    __device__ Bits of(double x) { return x != x ? ~0ull : __double_as_longlong(x); }
    __device__ Bits of(__half x) { return __hisnan(x) ? ~0ull : __half_as_ushort(x); }
    __device__ Bits of(__half2 x) { return of(__low2half(x)) * 65537 + of(__high2half(x)); }
#if HAS_BFLOAT16
    __device__ Bits of(__nv_bfloat16 x) { return __hisnan(x) ? ~0ull : __bfloat16_as_ushort(x); }
    __device__ Bits of(__nv_bfloat162 x) { return of(__low2bfloat16(x)) * 65537 + of(__high2bfloat16(x)); }
#endif
    template <class T>
    __device__ Bits of(T integer) { return integer; }

    __device__ void put(Column column, Bits answer) {
        bits[count * INPUTS + threadIdx.x + blockIdx.x * blockDim.x] = answer;
        if (threadIdx.x + blockIdx.x == 0) columns[count] = column;
        ++count;
    }
    template <class... T>
    __device__ void add(Column column, T... answers) { (put(column, of(answers)), ...); }
};

#define EXACT(digest, ...) answers.add({__LINE__, digest}, __VA_ARGS__)
#define MODES(name, ...) name##_rn(__VA_ARGS__), name##_rz(__VA_ARGS__), name##_ru(__VA_ARGS__), name##_rd(__VA_ARGS__)
#define LANES(name, ...) __v##name##2(__VA_ARGS__), __v##name##4(__VA_ARGS__)
#define SIGNS(name) LANES(name##s, x, y), LANES(name##u, x, y)

__constant__ const double EDGES[16] = {0,     -0.0,     0.5,  -1.5,   2.5,   65520,    -3e9,      5e9,
                                       1e19, -1e19, 1e-40, 3e-8, 1e300, INFINITY, -INFINITY, NAN};

// The first 256 threads get every pair of edge cases.
__device__ double real(int thread, int operand) {
    const Bits bits = noise(thread * 3 + operand);
    if (thread < 256 && operand < 2) return EDGES[operand ? thread / 16 : thread % 16];
    return ldexp(double((long long)bits), int(bits % 48) - 88);
}

__device__ Bits integer(int thread, int operand) {
    const Bits bits = noise(thread * 3 + operand + 9999);
    return thread < 64 ? Bits((operand ? thread / 8 : thread) % 8 - 4) << (thread & 1) * 31 : (long long)bits >> bits % 48;
}

__global__ void exact(Bits* bits, Column* columns) {
    Answers answers{bits, columns, 0};
    const int t = blockIdx.x * blockDim.x + threadIdx.x;
    const Bits l = integer(t, 0), m = integer(t, 1);
    const unsigned a = l, b = m, c = integer(t, 2), x = t & 1 ? a : noise(t), y = t & 2 ? b : noise(t) >> 32;
    const int i = a, j = b;
    const double d = real(t, 0), e = real(t, 1), k = real(t, 2);
    const float f = d, g = e, h = k;
    EXACT(0xb130da04, __popc(a), __popcll(l), __clz(i), __clzll(l), __ffs(i), __ffsll(l), __brev(a), __brevll(l));
    EXACT(0xb4d0f27f, __byte_perm(a, b, c & 0x7777), __fns(a, b % 32, int(c % 9) - 4));
    EXACT(0xa273f896, __funnelshift_l(a, b, c), __funnelshift_r(a, b, c), __funnelshift_lc(a, b, c % 40), __funnelshift_rc(a, b, c % 40));
    EXACT(0x10aa68f7, __mul24(i, j), __umul24(a, b), __mulhi(i, j), __umulhi(a, b), __mul64hi(l, m), __umul64hi(l, m));
    EXACT(0x3dabe14a, __rhadd(i, j), __uhadd(a, b), __urhadd(a, b), __sad(i, j, c), __usad(a, b, c));
    EXACT(0x4cb15479, min(i, j), max(a, j), min(l, m), llmax(l, m), min(f + 0.0f, g + 0.0f), max(d + 0.0, g + 0.0f));
    EXACT(0x9b01cff6, __double2hiint(k), __double2loint(k), __hiloint2double(i, j), __int_as_float(i), __saturatef(f) + 0.0f);
    EXACT(0xf810068b, MODES(__fadd, f, g), MODES(__fsub, f, g), MODES(__fmul, f, g), MODES(__fdiv, f, g));
    EXACT(0x0add9683, MODES(__frcp, f), MODES(__fsqrt, f), MODES(__fmaf, f, g, h), __frsqrt_rn(f));
    EXACT(0x68bc0588, MODES(__dadd, d, e), MODES(__dmul, d, e), MODES(__ddiv, d, e), MODES(__dsqrt, d), MODES(__fma, d, e, k));
    EXACT(0xd66fcdbe, MODES(__float2int, f), MODES(__float2uint, f), MODES(__float2ll, f), MODES(__float2ull, f));
    EXACT(0x0dcc21e4, MODES(__double2int, d), MODES(__double2uint, d), MODES(__double2ll, d), MODES(__double2ull, d));
    EXACT(0x51d9d890, MODES(__int2float, i), MODES(__uint2float, a), MODES(__ll2float, l), MODES(__ull2float, l));
    EXACT(0x9d15f7d3, MODES(__double2float, d), MODES(__ll2double, l), MODES(__ull2double, l), __int2double_rn(i));
    EXACT(0xfec6c6ff, sqrtf(f), floorf(f), ceil(d), rintf(f), roundf(f), truncf(f), fmodf(f, g), fmaf(f, g, h), copysignf(h, k));
    EXACT(0x1280e9fc, LANES(abs, x), LANES(absss, x), LANES(neg, x), LANES(negss, x), LANES(add, x, y), LANES(sub, x, y), LANES(haddu, x, y));
    EXACT(0xc87d88dc, SIGNS(absdiff), SIGNS(sad), SIGNS(avg), SIGNS(min), SIGNS(max));
    EXACT(0x64f94419, LANES(addss, x, y), LANES(addus, x, y), LANES(subss, x, y), LANES(subus, x, y));
    EXACT(0xb31ed529, SIGNS(cmplt), SIGNS(cmpge), SIGNS(setle), SIGNS(setgt), LANES(cmpeq, x, y), LANES(setne, x, y));

    const __half p = f, q = g, r = h;
    const __half2 pq = __halves2half2(p, q), qr = __floats2half2_rn(g, h);
    EXACT(0x52505f7f, MODES(__float2half, f), __double2half(d), __half2float(__ushort_as_half(a)), MODES(__int2half, i >> 14));
    EXACT(0x50a6e4af, MODES(__half2int, p), MODES(__half2uint, p), MODES(__half2short, p), MODES(__half2ll, p));
    EXACT(0x757e0ae9, __hadd_rn(p, q), __hsub_rn(p, q), __hmul_rn(p, q), __hfma(p, q, r), -p, __habs(p), __hmin(p, q), __hmax(p, q));
    EXACT(0x1132ff7b, __hadd_sat(p, q) + __half(0), hceil(p), hfloor(p), htrunc(p), hrint(p), __hisinf(p));
    EXACT(0xe8b24fc6, p == q, p != q, p < q, p >= q, __hne(p, q), __hneu(p, q), __hltu(p, q), __hgt(p, q));
    EXACT(0xf70c862a, __hadd2_rn(pq, qr), __hmul2_rn(pq, qr), __hfma2(pq, qr, pq), __lowhigh2highlow(pq), __hlt2(pq, qr));
    EXACT(0x5fce48d6, __hbgt2(pq, qr), pq == qr, pq != qr, __half22float2(pq).y, __lows2half2(pq, qr), __float2half2_rn(f));
    EXACT(0xa8dfcec0, __hmin_nan(p, q), __hmax_nan(p, q), __hmax2_nan(pq, qr), __hisnan2(pq), __hlt2_mask(pq, qr), __hneu2_mask(pq, qr));

#if HAS_BFLOAT16
    const __nv_bfloat16 u = f, v = g, w = h;
    const __nv_bfloat162 uv = __halves2bfloat162(u, v), vw = __floats2bfloat162_rn(g, h);
    EXACT(0x9185ce99, MODES(__float2bfloat16, f), __double2bfloat16(d), __bfloat162float(__ushort_as_bfloat16(a)));
    EXACT(0xf70c63ea, MODES(__int2bfloat16, i), MODES(__bfloat162int, u), MODES(__bfloat162ushort, u), __bfloat162ull_rz(u));
    EXACT(0xc87b6fcf, __hadd_rn(u, v), __hsub_rn(u, v), __hmul_rn(u, v), -u, __hmin(u, v), __hmax(u, v), u < v, u == v);
    EXACT(0x1c161b9f, __hadd2_rn(uv, vw), __hmul2_rn(uv, vw), __high2float(uv), __low2bfloat162(vw));
#endif
}

#define NEAR(actual, expected, tolerance) VERIFY(fabs(double(actual) - (expected)) <= tolerance * (1 + fabs(expected)), true)

struct Reference {
    double x, sin, cos, exp, log, pow, sinpi, cospi, rsqrt, rcbrt, erf, normcdf;
};

__global__ void approximate(const Reference* references, __half2* sum) {
    const Reference r = references[threadIdx.x];
    const float x = r.x;
    float sine, cosine;
    __sincosf(x, &sine, &cosine);
    NEAR(__sinf(x) + sine + sinf(x), 3 * r.sin, 1e-5);
    NEAR(__cosf(x) + cosine + cos(r.x), 3 * r.cos, 1e-5);
    NEAR(__expf(x) + expf(x) + exp(x), 3 * r.exp, 1e-5);
    NEAR(__logf(x) + __log2f(x) * logf(2), 2 * r.log, 1e-5);
    NEAR(__powf(x, 1.7f) + powf(x, 1.7f), 2 * r.pow, 1e-5);
    NEAR(__fdividef(1, sqrtf(x)) + rsqrtf(x), 2 * r.rsqrt, 1e-6);
    NEAR(sinpi(r.x) + cospi(r.x), r.sinpi + r.cospi, 1e-14);
    NEAR(rsqrt(r.x) + rcbrt(r.x) + normcdf(r.x), r.rsqrt + r.rcbrt + r.normcdf, 1e-14);
    NEAR(erfinv(r.erf) + normcdfinv(r.normcdf), 2 * r.x, 1e-10);
    NEAR(norm3df(x, 2 * x, 2 * x), 3 * r.x, 1e-6);
    NEAR(float(hexp(__half(x))) + float(hsqrt(__half(x)) / __half(x)), r.exp + r.rsqrt, 5e-3);
#if HAS_BFLOAT16
    NEAR(float(hlog(__nv_bfloat16(x)) * __nv_bfloat16(2.0f)), 2 * r.log, 3e-2);
#endif
    VERIFY(float(__shfl_xor_sync(~0u, __half(float(threadIdx.x)), 1)), threadIdx.x ^ 1);
    atomicAdd(sum, __floats2half2_rn(0, 0.5f));
}

void check_exact(bool dump) {
    Buffer<Bits> bits(MOST_ANSWERS * INPUTS);
    Buffer<Column> columns(MOST_ANSWERS, 0);
    exact<<<INPUTS / 64, 64>>>(bits, columns);
    const std::vector<Bits> answers = bits.read();
    const std::vector<Column> lines = columns.read();
    CHECK(lines[0].line > 0 && lines.back().line == 0, true);
    Bits digest = 0;
    for (int column = 0; lines[column].line; ++column) {
        for (int input = 0; input < INPUTS; ++input) {
            digest = noise(digest ^ answers[column * INPUTS + input]);
            if (dump) printf("%d %d %d %llx\n", lines[column].line, column, input, answers[column * INPUTS + input]);
        }
        if (lines[column + 1].line == lines[column].line) continue;
        if (unsigned(digest) != lines[column].digest)
            ++host_failures, printf("%s:%d: the digest is 0x%08x\n", __FILE__, lines[column].line, unsigned(digest));
        digest = 0;
    }
}

void check_approximate() {
    std::vector<Reference> host;
    for (int n = 0; n < 256; ++n) {
        const double x = (noise(n) % 700 + 20) / 256.0, pi_x = M_PI * x;
        host.push_back({x, sin(x), cos(x), exp(x), log(x), pow(x, double(1.7f)), sin(pi_x), cos(pi_x), pow(x, -0.5),
                        pow(x, -1.0 / 3), erf(x), (1 + erf(x / sqrt(2.0))) / 2});
    }
    Buffer<Reference> references(host.size());
    Buffer<__half2> sum(1, 0);
    OK(cudaMemcpy(references, host.data(), host.size() * sizeof(Reference), cudaMemcpyHostToDevice));
    approximate<<<1, 256>>>(references, sum);
    CHECK(__high2float(sum.read()[0]), 128);
}

int main(int count, char** arguments) {
    check_exact(count > 1 && !strcmp(arguments[1], "dump"));
    check_approximate();
    return verdict();
}
