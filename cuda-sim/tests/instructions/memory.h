// Loads, stores, copies, barriers and branches.
#pragma once

// A lane's own 16 bytes in each state space, as the operand `at`.
#define IN_SHARED ".shared .align 16 .b8 all[512]; .reg .b32 at, n; mov.u32 at, all; mov.u32 n, %%laneid; mad.lo.u32 at, n, 16, at;"
#define IN_LOCAL ".local .align 16 .b8 all[16]; .reg .b64 at; mov.u64 at, all;"
#define RELOAD(setup, space, load, X) \
    MIXED("ld" space load, setup "st" space ".v2.u64 [at], {%1, %2}; st" space ".u8 [at+9], %3; ld" space load " %0, [at+8]", X, I64, I64, I16)
#define RELOADS(setup, space) \
    RELOAD(setup, space, ".s8", I32) RELOAD(setup, space, ".u8", I16) RELOAD(setup, space, ".s16", I64) \
    RELOAD(setup, space, ".u16", I32) RELOAD(setup, space, ".s32", I64) RELOAD(setup, space, ".f32", F) RELOAD(setup, space, ".b64", I64) \
    MIXED("ld" space ".v4.s8", setup ".reg .b16 t<4>; st" space ".b64 [at], %1; ld" space ".v4.s8 {t0, t1, t2, t3}, [at+4];" \
          "mov.b64 %0, {t3, t0, t1, t2}", I64, I64, I64, I64)
#define FROM_GLOBAL(name, X) \
    ROW(name, Bits##X d; \
        asm volatile(name " %0, [%1];" : "=" LETTER_##X(d) : "l"(__cvta_generic_to_global(rows.inputs + I64 * 3 * CASES + rows.test))); \
        rows.store(d);)
#define REDUCTION(name, X) \
    MIXED("red.shared" name, IN_SHARED "st.shared.b32 [at], %1; red.shared" name " [at], %2; ld.shared.b32 %0, [at]", X, X, X, X)
#define IS_IN(space) \
    MIXED("isspacep" space, IN_SHARED ".reg .b64 t; .reg .pred p; cvt.u64.u32 t, at; cvta.shared.u64 t, t; isspacep" space " p, t;" \
          "selp.b32 %0, %1, %2, p", I32, I32, I32, I32)

// Copies some of 16 bytes over ones. The rest must become zeros.
#define COPY(name, size, more, wait) \
    ROW(name " " size more, uint64_t d; \
        asm volatile("{" IN_SHARED ".reg .b64 t; .reg .pred p; st.shared.v2.u64 [at], {-1, -1}; rem.u32 n, %2, " size " + 1; setp.eq.u32 p, n, 1;" \
                     name ".shared.global [at], [%1], " size more ";" wait "; ld.shared.v2.u64 {%0, t}, [at]; mad.lo.u64 %0, t, 3, %0;}" \
                     : "=l"(d) : "l"(__cvta_generic_to_global(rows.inputs + I64 * 3 * CASES + 2 * rows.test)), "r"(rows.test) : "memory"); \
        rows.store(d);)

FAMILY(Memory,
    RELOADS(IN_SHARED, ".shared") RELOADS(IN_SHARED, ".volatile.shared") RELOADS(IN_LOCAL, ".local")
    RELOADS(IN_LOCAL "cvta.local.u64 at, at;", "")
    FROM_GLOBAL("ld.global.nc.s16", I32) FROM_GLOBAL("ld.global.cg.u64", I64)
    FROM_GLOBAL("ld.acquire.gpu.global.s8", I32) IS_IN(".shared") IS_IN(".global") IS_IN(".local")
    REDUCTION(".add.u32", I32) REDUCTION(".min.s32", I32) REDUCTION(".inc.u32", I32) REDUCTION(".xor.b32", I32)
    COPY("cp.async.ca", "4", "", "cp.async.wait_all") COPY("cp.async.ca", "8", ", n", "cp.async.wait_all")
    COPY("cp.async.cg", "16", ", n", "cp.async.commit_group; cp.async.wait_group 0") COPY("cp.async.cg", "16", ", p", "cp.async.wait_all"))

#define BLOCK_VOTE(name, threads) \
    MIXED(name threads, ".reg .pred p; setp.lt.s32 p, %2, 0;" name ".pred p, 1" threads ", !p; selp.b32 %0, 1, 0, p", I32, I32, I32, I32)

inline __device__ __noinline__ uint64_t called(uint16_t a, uint64_t b) { return b * 3 + a; }

FAMILY(Control,
    ROW("call", rows.store(called(rows.input(I16, 0), rows.input(I64, 1)));)
    MIXED("selp", ".reg .pred p; setp.lt.s32 p, %3, 0; selp.b64 %0, %1, %2, p", I64, I64, I64, I32)
    MIXED("alloca", ".reg .b64 at; alloca.u64 at, 32, 16; st.local.v2.u64 [at+16], {%1, %2}; ld.local.u64 %0, [at+24]", I64, I64, I64, I64)
    // Every lane of a warp must give this one the same address.
    ROW("ldu", uint64_t d;
        asm volatile("ldu.global.u64 %0, [%1];" : "=l"(d) : "l"(__cvta_generic_to_global(rows.inputs + I64 * 3 * CASES + blockIdx.x)));
        rows.store(d);)
    MIXED("bar.red.popc", ".reg .pred p; setp.lt.s32 p, %3, 0; bar.red.popc.u32 %0, 0, p", I32, I32, I32, I32)
    BLOCK_VOTE("bar.red.and", "") BLOCK_VOTE("bar.red.or", "") BLOCK_VOTE("barrier.red.or", ", 32")
    MIXED("activemask", "bar.warp.sync -1; activemask.b32 %0", I32, I32, I32, I32)
    MIXED("elect.sync", ".reg .pred p; elect.sync %0|p, -1; @p add.u32 %0, %0, 100", I32, I32, I32, I32)
    MIXED("brx.idx", ".reg .b32 n; rem.u32 n, %1, 3; mov.b32 %0, %2; list: .branchtargets one, two, three; brx.idx n, list;"
          "one: add.u32 %0, %0, 5; two: xor.b32 %0, %0, %3; three: not.b32 %0, %0", I32, I32, I32, I32)
    // Each lane has its own barrier, which expects 1 to 4 arrivals and gets 2.
    MIXED("mbarrier", IN_SHARED ".reg .b64 state; .reg .pred p; and.b32 n, %1, 3; add.u32 n, n, 1; mbarrier.init.shared.b64 [at], n;"
          "mbarrier.arrive.shared.b64 state, [at]; mbarrier.test_wait.shared.b64 p, [at], state; selp.b32 %0, 1, 0, p;"
          "mbarrier.arrive.shared.b64 _, [at]; mbarrier.test_wait.parity.shared.b64 p, [at], 0; @p add.u32 %0, %0, 2;"
          "mbarrier.inval.shared.b64 [at]", I32, I32, I32, I32))
