// The SIMD intrinsics, which treat a word as four bytes or two halves.
#pragma once

namespace cuda_sim {

// Applies `operation` to each pair of lanes. It packs the results or, for `Sum`, adds them.
template <class Lane, bool Sum, class Operation>
inline unsigned each_lane(unsigned a, unsigned b, Operation operation) {
    unsigned result = 0;
    for (unsigned at = 0; at < 32; at += 8 * sizeof(Lane)) {
        const unsigned lane = std::make_unsigned_t<Lane>(operation(int(Lane(a >> at)), int(Lane(b >> at))));
        result += Sum ? lane : lane << at;
    }
    return result;
}

template <class Lane>
inline int saturated(int x) {
    constexpr int most = (1 << (8 * sizeof(Lane) - std::is_signed<Lane>::value)) - 1;
    constexpr int least = std::is_signed<Lane>::value ? ~most : 0;
    return x < least ? least : x > most ? most : x;
}

}  // namespace cuda_sim

// As templates, these cost a file that does not use them next to no time to compile.
#define CUDA_SIM_SIMD_OF(name, T, sum, parameters, second, result) \
    template <class Lane = T> \
    inline unsigned name parameters { \
        return cuda_sim::each_lane<Lane, sum>(a, second, [](int x, int y) -> int { return result; }); \
    }
// `kind` is `int` or `uint`.
#define CUDA_SIM_SIMD_BOTH(name, kind, ...) \
    CUDA_SIM_SIMD_OF(__v##name##2, kind##16_t, __VA_ARGS__) CUDA_SIM_SIMD_OF(__v##name##4, kind##8_t, __VA_ARGS__)
#define CUDA_SIM_SIMD_UNARY(name, result) CUDA_SIM_SIMD_BOTH(name, int, false, (unsigned a), 0, result)
#define CUDA_SIM_SIMD(name, kind, result) CUDA_SIM_SIMD_BOTH(name, kind, false, (unsigned a, unsigned b), b, result)
#define CUDA_SIM_SIMD_TEST(name, kind, op) CUDA_SIM_SIMD(cmp##name, kind, -(x op y)) CUDA_SIM_SIMD(set##name, kind, x op y)
#define CUDA_SIM_SIMD_ORDERED(letter, kind) \
    CUDA_SIM_SIMD(absdiff##letter, kind, abs(x - y)) \
    CUDA_SIM_SIMD_BOTH(sad##letter, kind, true, (unsigned a, unsigned b), b, abs(x - y)) \
    CUDA_SIM_SIMD(add##letter##s, kind, cuda_sim::saturated<Lane>(x + y)) \
    CUDA_SIM_SIMD(sub##letter##s, kind, cuda_sim::saturated<Lane>(x - y)) \
    CUDA_SIM_SIMD(avg##letter, kind, (x + y + (x + y >= 0)) >> 1) \
    CUDA_SIM_SIMD(min##letter, kind, x < y ? x : y) CUDA_SIM_SIMD(max##letter, kind, x > y ? x : y) \
    CUDA_SIM_SIMD_TEST(lt##letter, kind, <) CUDA_SIM_SIMD_TEST(le##letter, kind, <=) \
    CUDA_SIM_SIMD_TEST(gt##letter, kind, >) CUDA_SIM_SIMD_TEST(ge##letter, kind, >=)

CUDA_SIM_SIMD_ORDERED(s, int)
CUDA_SIM_SIMD_ORDERED(u, uint)
CUDA_SIM_SIMD(add, uint, x + y) CUDA_SIM_SIMD(sub, uint, x - y) CUDA_SIM_SIMD(haddu, uint, (x + y) >> 1)
CUDA_SIM_SIMD_TEST(eq, uint, ==) CUDA_SIM_SIMD_TEST(ne, uint, !=)
CUDA_SIM_SIMD_UNARY(abs, abs(x)) CUDA_SIM_SIMD_UNARY(absss, cuda_sim::saturated<Lane>(abs(x)))
CUDA_SIM_SIMD_UNARY(neg, -x) CUDA_SIM_SIMD_UNARY(negss, cuda_sim::saturated<Lane>(-x))
