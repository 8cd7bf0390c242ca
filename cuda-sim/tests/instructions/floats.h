// Floating-point arithmetic, comparisons and conversions.
#pragma once

#define ROUNDED(define, name, end, R, X) \
    define(name ".rn" end, R, X) define(name ".rz" end, R, X) define(name ".rm" end, R, X) define(name ".rp" end, R, X)
#define WHOLE(end, R, X) ONE("cvt.rni" end, R, X) ONE("cvt.rzi" end, R, X) ONE("cvt.rmi" end, R, X) ONE("cvt.rpi" end, R, X)
#define EXACT(define, name) ROUNDED(define, name, ".f32", F, F) ROUNDED(define, name, ".f64", D, D) define(name ".rn.ftz.f32", F, F)
#define HALVES(define, name) define(name ".f16", H, H) define(name ".f16x2", HP, HP)
#define NARROW(define, name) HALVES(define, name) define(name ".bf16", B, B) define(name ".bf16x2", BP, BP)
#define ALL_FLOATS(define, name) \
    NARROW(define, name) HALVES(define, name ".ftz") define(name ".f32", F, F) define(name ".ftz.f32", F, F) define(name ".f64", D, D)
#define EXTREMES(name) \
    ALL_FLOATS(TWO, name) NARROW(TWO, name ".NaN") TWO(name ".NaN.f32", F, F) TWO(name ".xorsign.abs.f32", F, F) \
    NARROW(TWO, name ".NaN.xorsign.abs")
#define FLOAT_TESTS(name) COMPARE(name ".f32", , F) COMPARE(name ".f64", , D) COMPARE(name ".f16", , H) COMPARE(name ".bf16", , B)
#define CLASSIFY(name, X) MIXED(name, ".reg .pred p;" name " p, %1; selp.b32 %0, 1, 0, p", I32, X, X, X)
#define CLASSES(name) CLASSIFY("testp." name ".f32", F) CLASSIFY("testp." name ".f64", D)
#define PAIR_TEST(name, X) MIXED(name, ".reg .pred p, q;" name " p|q, %1, %2; selp.b32 %0, 1, 0, p; @q add.u32 %0, %0, 2", I32, X, X, X)
// With no rounding named, the assembler makes one instruction of the two.
#define FUSED(type, bits, X) \
    MIXED("mul, add" type, ".reg " bits " t; mul" type " t, %2, %3; add" type " %0, %1, t", X, X, X, X) \
    MIXED("mul, sub" type, ".reg " bits " t; mul" type " t, %3, %1; sub" type " %0, %2, t", X, X, X, X)

FAMILY(Floats,
    EXACT(TWO, "add") EXACT(TWO, "sub") EXACT(TWO, "mul") EXACT(THREE, "fma") EXACT(TWO, "div") EXACT(ONE, "rcp")
    EXACT(ONE, "sqrt") TWO("add.sat.f32", F, F) TWO("mul.rz.sat.f32", F, F) THREE("fma.rn.sat.f32", F, F) THREE("mad.rn.f32", F, F)
    NARROW(TWO, "add.rn") NARROW(TWO, "sub.rn") NARROW(TWO, "mul.rn") NARROW(THREE, "fma.rn") NARROW(THREE, "fma.rn.relu")
    HALVES(TWO, "add.rn.sat") HALVES(TWO, "mul.rn.ftz") HALVES(THREE, "fma.rn.ftz.sat")
    ALL_FLOATS(ONE, "abs") ALL_FLOATS(ONE, "neg") EXTREMES("min") EXTREMES("max")
    THREE("fma.rp.ftz.f32", F, F) TWO("copysign.f32", F, F) TWO("copysign.f64", D, D))

// `v` gives each row a product of its own.
#define FUSING(name, bit, text) MIXED(name, ".reg .b32 t, u, v; xor.b32 v, %1, " #bit "; mul.f32 t, v, %2;" text, I64, F, F, F)

// Which of two NaNs a fused double keeps is the assembler's choice, so those operands are finite.
FAMILY(Fusing,
    FUSING("two products", 1, "mul.f32 u, v, %3; sub.f32 v, t, u; cvt.u64.u32 %0, v")
    FUSING("two sums", 2, "add.f32 u, t, %3; sub.f32 v, %1, t; mov.b64 %0, {u, v}")
    FUSING("a sum and the product", 4, "add.f32 u, t, %3; mov.b64 %0, {u, t}")
    FUSING("mul, neg, add", 8, "neg.f32 u, t; add.f32 v, u, %3; cvt.u64.u32 %0, v")
    FUSING("mul, mov, add", 16, "mov.b32 u, t; add.f32 v, u, %3; cvt.u64.u32 %0, v")
    FUSED(".f32", ".b32", F) FUSED(".f64", ".b64", DT) FUSED(".f16", ".b16", H) FUSED(".f16x2", ".b32", HP) FUSED(".bf16", ".b16", B))

FAMILY(FloatTests,
    FLOAT_TESTS("setp.eq") FLOAT_TESTS("setp.ne") FLOAT_TESTS("setp.lt") FLOAT_TESTS("setp.le") FLOAT_TESTS("setp.gt")
    FLOAT_TESTS("setp.ge") FLOAT_TESTS("setp.equ") FLOAT_TESTS("setp.neu") FLOAT_TESTS("setp.ltu") FLOAT_TESTS("setp.leu")
    FLOAT_TESTS("setp.gtu") FLOAT_TESTS("setp.geu") FLOAT_TESTS("setp.num") FLOAT_TESTS("setp.nan")
    COMPARE("setp.lt.ftz.f32", , F) PAIR_TEST("setp.lt.f16x2", HP) PAIR_TEST("setp.geu.bf16x2", BP)
    TWO("set.lt.f32.f32", F, F) TWO("set.gtu.u32.f64", I32, D) TWO("set.eq.f16.f16", H, H) TWO("set.le.f16x2.f16x2", HP, HP)
    TWO("set.ne.u32.f16x2", I32, HP) TWO("set.gt.bf16x2.bf16x2", BP, BP) TWO("set.lt.u32.bf16x2", I32, BP) TWO("set.lt.bf16.f32", B, F)
    CLASSES("finite") CLASSES("infinite") CLASSES("number") CLASSES("notanumber") CLASSES("normal") CLASSES("subnormal"))

#define TO_INTEGERS(type, X) \
    WHOLE(".s32" type, I32, X) ONE("cvt.rzi.u32" type, I32, X) ONE("cvt.rni.s64" type, I64, X) ONE("cvt.rpi.u64" type, I64, X) \
    ONE("cvt.rzi.s16" type, I16, X) ONE("cvt.rmi.u16" type, I16, X) WHOLE(type type, X, X)
#define TO_BYTES(type, X) ONE("cvt.rzi.s8" type, I32, X) ONE("cvt.rni.u8" type, I32, X)
#define TO_FLOAT(type, R) \
    ROUNDED(ONE, "cvt", type ".s32", R, I32) ROUNDED(ONE, "cvt", type ".u64", R, I64) ONE("cvt.rn" type ".u32", R, I32) \
    ONE("cvt.rn" type ".s64", R, I64) ONE("cvt.rn" type ".s16", R, I16) ONE("cvt.rz" type ".u16", R, I16)
#define FROM_FLOATS(start) ONE(start ".f16.f32", H, F) ONE(start ".bf16.f32", B, F) TWO(start ".f16x2.f32", HP, F) TWO(start ".bf16x2.f32", BP, F)
#define EIGHT_BITS(type) \
    TWO("cvt.rn.satfinite" type ".f32", I16, F) TWO("cvt.rn.satfinite.relu" type ".f32", I16, F) \
    ONE("cvt.rn.satfinite" type ".f16x2", I16, HP) ONE("cvt.rn.f16x2" type, HP, I16) ONE("cvt.rn.relu.f16x2" type, HP, I16)

FAMILY(Conversions,
    TO_INTEGERS(".f32", F) TO_INTEGERS(".f64", D) TO_INTEGERS(".f16", H) TO_INTEGERS(".bf16", B)
    TO_BYTES(".f32", F) TO_BYTES(".f64", D) TO_BYTES(".f16", H) ONE("cvt.rpi.ftz.s32.f32", I32, F)
    TO_FLOAT(".f32", F) TO_FLOAT(".f64", D) TO_FLOAT(".f16", H) TO_FLOAT(".bf16", B)
    ROUNDED(ONE, "cvt", ".f32.f64", F, D) ROUNDED(ONE, "cvt", ".f16.f32", H, F) ROUNDED(ONE, "cvt", ".bf16.f32", B, F)
    ROUNDED(ONE, "cvt", ".f16.f64", H, D) ROUNDED(ONE, "cvt", ".bf16.f64", B, D)
    ONE("cvt.f64.f32", D, F) ONE("cvt.f32.f16", F, H) ONE("cvt.f64.f16", D, H) ONE("cvt.f32.bf16", F, B) ONE("cvt.f64.bf16", D, B)
    ONE("cvt.rn.bf16.f16", B, H) ONE("cvt.rn.f16.bf16", H, B) ONE("cvt.ftz.f64.f32", D, F) ONE("cvt.rn.ftz.f32.f64", F, D)
    ONE("cvt.sat.f32.f32", F, F) ONE("cvt.ftz.f32.f32", F, F) ONE("cvt.sat.f64.f64", D, D) ONE("cvt.rn.sat.f16.f32", H, F)
    TWO("cvt.rn.f16x2.f32", HP, F) TWO("cvt.rz.bf16x2.f32", BP, F) FROM_FLOATS("cvt.rn.relu") FROM_FLOATS("cvt.rn.satfinite")
    ONE("cvt.rna.tf32.f32", F, F) ONE("cvt.rn.tf32.f32", F, F) ONE("cvt.rz.tf32.f32", F, F) EIGHT_BITS(".e4m3x2") EIGHT_BITS(".e5m2x2"))

FAMILY(Approximations,
    ONE("rcp.approx.f32", F, F) ONE("rcp.approx.ftz.f32", F, F) ONE("sqrt.approx.f32", F, F) ONE("sqrt.approx.ftz.f32", F, F)
    ONE("rsqrt.approx.f32", F, F) ONE("rsqrt.approx.ftz.f32", F, F) ONE("ex2.approx.f32", F, F) ONE("ex2.approx.ftz.f32", F, F)
    ONE("lg2.approx.f32", F, F) ONE("lg2.approx.ftz.f32", F, F) ONE("sin.approx.f32", F, F) ONE("cos.approx.f32", F, F)
    ONE("tanh.approx.f32", F, F) TWO("div.approx.f32", F, F) TWO("div.full.f32", F, F) TWO("div.full.ftz.f32", F, F)
    ONE("rcp.approx.ftz.f64", D, D) ONE("rsqrt.approx.f64", D, D) ONE("rsqrt.approx.ftz.f64", D, D)
    ONE("ex2.approx.f16", H, H) ONE("tanh.approx.f16", H, H) ONE("ex2.approx.ftz.bf16", B, B) ONE("tanh.approx.bf16", B, B))
