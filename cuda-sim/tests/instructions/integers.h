// Integer arithmetic, bits and comparisons.
#pragma once

#define INTEGERS(define, name) \
    define(name ".s16", I16, I16) define(name ".u16", I16, I16) define(name ".s32", I32, I32) \
    define(name ".u32", I32, I32) define(name ".s64", I64, I64) define(name ".u64", I64, I64)
#define SIGNED(name) ONE(name ".s16", I16, I16) ONE(name ".s32", I32, I32) ONE(name ".s64", I64, I64)
#define UNTYPED(define, name) define(name ".b16", I16, I16) define(name ".b32", I32, I32) define(name ".b64", I64, I64)
#define WIDE(define, name) \
    define(name ".s16", I32, I16) define(name ".u16", I32, I16) define(name ".s32", I64, I32) define(name ".u32", I64, I32)
#define WORDS(define, name) define(name ".s32", I32, I32) define(name ".u32", I32, I32)
#define SHIFT(name, R, X) MIXED(name, name " %0, %1, %2", R, X, I32, X)
// PTX leaves a division by zero open, so the divisor is made odd.
#define DIVIDE(name, type, bits) \
    MIXED(name type #bits, ".reg .b" #bits " t; or.b" #bits " t, %2, 1;" name type #bits " %0, %1, t", I##bits, I##bits, I##bits, I##bits)
#define DIVISIONS(name, type) DIVIDE(name, type, 16) DIVIDE(name, type, 32) DIVIDE(name, type, 64)
#define COMPARE(name, R, X) MIXED(name, ".reg .pred p;" name " p, %1, %2; selp.b32 %0, 1, 0, p", I32, X, X, X)
#define COMBINED(name, X) \
    MIXED(name, ".reg .pred p, q, c; setp.lt.s32 c, %3, 0;" name " p|q, %1, %2, !c; selp.b32 %0, 1, 0, p; @q add.u32 %0, %0, 2", I32, X, X, I32)
#define LOGIC(name) \
    MIXED(name, ".reg .pred p, q; setp.lt.s32 p, %1, 0; setp.lt.s32 q, %2, 0;" name " p, p, q; not.pred q, p; selp.b32 %0, 1, 0, q", I32, I32, I32, I32)
// A field's place and length are below 256.
#define FIELD ".reg .b32 at, n; and.b32 at, %2, 127; and.b32 n, %3, 127;"
#define EXTRACT(name, X) MIXED(name, FIELD name " %0, %1, at, n", X, X, I32, I32)
#define INSERT(name, type, X) MIXED(name, FIELD ".reg " type " t; not" type " t, %1;" name " %0, %1, t, at, n", X, X, I32, I32)
// A chain that starts, goes on and ends, with the carry showing in the result.
#define CARRY(first, next, last, type, X, more) \
    MIXED(next type, ".reg " type " t;" first type " t, %1, %2" more ";" next type " t, t, %3" more ";" last type " %0, t, %1" more, X, X, X, X)
#define CARRIES(type, X) \
    CARRY("add.cc", "addc.cc", "addc", type, X, "") CARRY("sub.cc", "subc.cc", "subc", type, X, "") \
    CARRY("mad.lo.cc", "madc.hi.cc", "madc.lo", type, X, ", %2") CARRY("mad.hi.cc", "madc.lo.cc", "madc.hi", type, X, ", %2")
#define DOT(name) THREE(name ".u32.u32", I32, I32) THREE(name ".u32.s32", I32, I32) THREE(name ".s32.u32", I32, I32) THREE(name ".s32.s32", I32, I32)
#define WORD(name) THREE(name, I32, I32)
#define FROM_INTEGERS(name, R) \
    ONE(name ".s8", R, I16) ONE(name ".u8", R, I16) ONE(name ".s16", R, I16) ONE(name ".u16", R, I16) \
    ONE(name ".s32", R, I32) ONE(name ".u32", R, I32) ONE(name ".s64", R, I64) ONE(name ".u64", R, I64)

FAMILY(Integers,
    INTEGERS(TWO, "add") INTEGERS(TWO, "sub") INTEGERS(TWO, "mul.lo") INTEGERS(TWO, "mul.hi") WIDE(TWO, "mul.wide")
    INTEGERS(THREE, "mad.lo") INTEGERS(THREE, "mad.hi") WIDE(THREE, "mad.wide") INTEGERS(THREE, "sad")
    TWO("add.sat.s32", I32, I32) TWO("sub.sat.s32", I32, I32) WORD("mad.hi.sat.s32")
    WORDS(TWO, "mul24.lo") WORDS(TWO, "mul24.hi") WORDS(THREE, "mad24.lo") WORDS(THREE, "mad24.hi")
    DIVISIONS("div", ".s") DIVISIONS("div", ".u") DIVISIONS("rem", ".s") DIVISIONS("rem", ".u")
    INTEGERS(TWO, "min") INTEGERS(TWO, "max") SIGNED("abs") SIGNED("neg") CARRIES(".u32", I32) CARRIES(".u64", I64)
    TWO("min.relu.s32", I32, I32) TWO("max.relu.s32", I32, I32) TWO("add.s16x2", I32, I32) TWO("add.u16x2", I32, I32)
    TWO("min.s16x2", I32, I32) TWO("min.u16x2", I32, I32) TWO("max.s16x2", I32, I32) TWO("max.u16x2", I32, I32)
    TWO("min.relu.s16x2", I32, I32) TWO("max.relu.s16x2", I32, I32) DOT("dp4a") DOT("dp2a.lo") DOT("dp2a.hi"))

FAMILY(Bits,
    UNTYPED(TWO, "and") UNTYPED(TWO, "or") UNTYPED(TWO, "xor") UNTYPED(ONE, "not") UNTYPED(ONE, "cnot")
    UNTYPED(SHIFT, "shl") INTEGERS(SHIFT, "shr") LOGIC("and.pred") LOGIC("or.pred") LOGIC("xor.pred")
    ONE("popc.b32", I32, I32) ONE("popc.b64", I32, I64) ONE("clz.b32", I32, I32) ONE("clz.b64", I32, I64)
    ONE("brev.b32", I32, I32) ONE("brev.b64", I64, I64) WORDS(ONE, "bfind") WORDS(ONE, "bfind.shiftamt")
    ONE("bfind.s64", I32, I64) ONE("bfind.shiftamt.u64", I32, I64)
    EXTRACT("bfe.u32", I32) EXTRACT("bfe.s32", I32) EXTRACT("bfe.u64", I64) EXTRACT("bfe.s64", I64)
    INSERT("bfi.b32", ".b32", I32) INSERT("bfi.b64", ".b64", I64)
    TWO("bmsk.clamp.b32", I32, I32) TWO("bmsk.wrap.b32", I32, I32) WORDS(TWO, "szext.clamp") WORDS(TWO, "szext.wrap")
    MIXED("fns.b32", ".reg .b32 at, n; and.b32 at, %2, 31; rem.s32 n, %3, 9; fns.b32 %0, %1, at, n", I32, I32, I32, I32)
    WORD("shf.l.wrap.b32") WORD("shf.l.clamp.b32") WORD("shf.r.wrap.b32") WORD("shf.r.clamp.b32")
    WORD("prmt.b32") WORD("prmt.b32.f4e") WORD("prmt.b32.b4e") WORD("prmt.b32.rc8") WORD("prmt.b32.ecl")
    WORD("prmt.b32.ecr") WORD("prmt.b32.rc16")
    MIXED("lop3.b32 0x6a", "lop3.b32 %0, %1, %2, %3, 0x6a", I32, I32, I32, I32)
    MIXED("lop3.b32 0xd1", "lop3.b32 %0, %1, %2, %3, 0xd1", I32, I32, I32, I32)
    MIXED("mov.b64", ".reg .b16 t<4>; mov.b64 {t0, t1, t2, t3}, %1; mov.b64 %0, {t2, t0, t3, t1}", I64, I64, I64, I64)
    WORD("slct.b32.s32") MIXED("slct.b32.f32", "slct.b32.f32 %0, %1, %2, %3", I32, I32, I32, F)
    INTEGERS(COMPARE, "setp.lt") INTEGERS(COMPARE, "setp.ge") WORDS(COMPARE, "setp.le") WORDS(COMPARE, "setp.gt")
    UNTYPED(COMPARE, "setp.eq") UNTYPED(COMPARE, "setp.ne") COMPARE("setp.lo.u32", , I32) COMPARE("setp.ls.u32", , I32)
    COMPARE("setp.hi.u32", , I32) COMPARE("setp.hs.u32", , I32) TWO("set.lt.u32.s32", I32, I32) TWO("set.lt.f32.u64", F, I64)
    COMBINED("setp.lt.and.s32", I32) COMBINED("setp.lt.or.u32", I32) COMBINED("setp.ltu.xor.f32", F)
    FROM_INTEGERS("cvt.s8", I32) FROM_INTEGERS("cvt.u16", I32) FROM_INTEGERS("cvt.s32", I32) FROM_INTEGERS("cvt.u64", I64)
    ONE("cvt.sat.s8.s32", I32, I32) ONE("cvt.sat.u8.s32", I32, I32) ONE("cvt.sat.s16.u32", I16, I32)
    ONE("cvt.sat.u32.s64", I32, I64) ONE("cvt.sat.s32.u64", I32, I64) ONE("cvt.sat.u64.s32", I64, I32)
    TWO("cvt.pack.sat.u16.s32", I32, I32) TWO("cvt.pack.sat.s16.s32", I32, I32) WORD("cvt.pack.sat.u8.s32.b32")
    WORD("cvt.pack.sat.s8.s32.b32"))

#define LANES(name) WORD(name "2.u32.u32.u32") WORD(name "2.s32.s32.s32") WORD(name "4.u32.u32.u32") WORD(name "4.s32.s32.s32")
#define LANES_WITH(name, end) \
    WORD(name "2.u32.u32.u32" end) WORD(name "2.s32.s32.s32" end) WORD(name "4.u32.u32.u32" end) WORD(name "4.s32.s32.s32" end)
#define LANE_TEST(test) WORD("vset2.u32.u32" test) WORD("vset4.s32.s32" test)

FAMILY(Lanes,
    LANES("vadd") LANES("vsub") LANES("vavrg") LANES("vabsdiff") LANES("vmin") LANES("vmax")
    LANES_WITH("vadd", ".sat") LANES_WITH("vsub", ".sat") LANES_WITH("vabsdiff", ".sat") LANES_WITH("vabsdiff", ".add")
    LANE_TEST(".eq") LANE_TEST(".ne") LANE_TEST(".lt") LANE_TEST(".le") LANE_TEST(".gt") LANE_TEST(".ge")
    WORD("vshr.u32.u32.u32.clamp.add") WORD("vshl.u32.u32.u32.clamp.add"))
