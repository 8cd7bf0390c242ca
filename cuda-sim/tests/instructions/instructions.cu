// Prints a line for each instruction, which must be the same on the simulator as on a GPU.
//
// `gpu.txt` is its output on a GPU: nvcc -arch=sm_90 instructions.cu && ./a.out > gpu.txt
// With an argument it prints every input and result too, which shows where two runs differ.
#include "harness.h"
#include "integers.h"
#include "floats.h"
#include "memory.h"
#include "ordering.h"
#include "warps.h"

static bool is_verbose;

static void list(const uint64_t* values) {
    for (int test = 0; is_verbose && test < CASES; ++test) printf("%s%lx", test ? " " : "\t", values[test]);
    printf("\n");
}

static void exact(const std::string& name, const uint64_t*, const uint64_t* results) {
    uint64_t digest = 0;
    for (int test = 0; test < CASES; ++test) digest = noise(digest ^ results[test]);
    printf("%s %08x", name.c_str(), unsigned(digest));
    list(results);
}

struct Format {
    Kind kind;
    int exponent, fraction;

    int bias() const { return (1 << (exponent - 1)) - 1; }
    long double least_normal() const { return ldexpl(1, 1 - bias()); }
    long double value(uint64_t bits) const {
        const int field = bits >> fraction & (2 * bias() + 1);
        const long double part = ldexpl(bits & ((1ull << fraction) - 1), -fraction);
        const long double size = field > 2 * bias() ? (part ? NAN : INFINITY) : ldexpl(part + (field > 0), std::max(field, 1) - bias());
        return bits >> (exponent + fraction) & 1 ? -size : size;
    }
};

// Counts the results that are further from the true value than the PTX manual allows.
static void approximate(const std::string& name, const uint64_t* inputs, const uint64_t* results) {
    const auto has = [&](const char* word) { return name.find(word) != name.npos; };
    const Format format = has(".f64") ? Format{D, 11, 52} : has(".f32") ? Format{F, 8, 23} : has(".f16") ? Format{H, 5, 10} : Format{B, 8, 7};
    const auto flushed = [&](long double x) { return has(".ftz") && fabsl(x) < format.least_normal() ? copysignl(0, x) : x; };
    int outside = 0;
    for (int test = 0; test < CASES; ++test) {
        const uint64_t* in = inputs + format.kind * 3 * CASES + test;
        const long double a = flushed(format.value(in[0])), b = flushed(format.value(in[CASES])), got = format.value(results[test]);
        const long double want = has("rcp") ? 1 / a : has("rsqrt") ? 1 / sqrtl(a) : has("sqrt") ? sqrtl(a) : has("ex2") ? exp2l(a)
                               : has("lg2") ? log2l(a) : has("sin") ? sinl(a) : has("cos") ? cosl(a) : has("tanh") ? tanhl(a) : a / b;
        // The manual promises nothing of these, or only reads the upper half of the operand.
        if ((has("sin") || has("cos")) && fabsl(a) > M_PI && std::isfinite(a)) continue;
        if (has("div.approx") && (fabsl(b) > 0x1p126 || fabsl(b) < 0x1p-126)) continue;
        if (has("ftz.f64") && std::isnan(a)) continue;
        const int bits = has("ftz.f64") ? 19 : has("tanh.approx.f32") ? 11 : format.fraction - (format.fraction > 10);
        long double allowed = ldexpl(std::max(fabsl(want), format.least_normal()), -bits);
        if (has("sin") || has("cos")) allowed = exp2l(-20.5);
        if (has("lg2")) allowed = std::max(allowed, ldexpl(1, -22));
        if (has(".ftz")) allowed = std::max(allowed, format.least_normal());
        const bool overflows = std::isinf(got) && want * copysignl(1, got) + allowed >= ldexpl(1, format.bias() + 1);
        outside += !(std::isnan(want) ? std::isnan(got) : std::isinf(want) ? got == want : overflows || fabsl(got - want) <= allowed);
    }
    printf("%s has %d results outside its error", name.c_str(), outside);
    list(results);
}

int main(int count, char**) {
    is_verbose = count > 1;
    for (int row = 0; is_verbose && row < KINDS * 3; ++row) {
        uint64_t values[CASES];
        for (int test = 0; test < CASES; ++test) values[test] = make_input(Kind(row / 3), row % 3, test);
        printf("input %d %d", row / 3, row % 3), list(values);
    }
    run<Integers>(exact), run<Bits>(exact), run<Lanes>(exact), run<Floats>(exact), run<Fusing>(exact);
    run<FloatTests>(exact), run<Conversions>(exact), run<Approximations>(approximate), run<Warps>(exact);
    run<Atomics>(exact), run<Matrices>(exact), run<Memory>(exact), run<Control>(exact), run<Ordering>(exact, 2);
}
