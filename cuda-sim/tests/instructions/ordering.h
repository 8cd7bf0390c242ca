// Fences, barriers in memory and of a cluster, bulk copies, and instructions that must change no value.
// These run in clusters of two blocks.
#pragma once

#define CLUSTER_SYNC "barrier.cluster.arrive; barrier.cluster.wait;"

// Passes a value to the thread `test ^ partner`, through the row's own cells: %1 is ours, and %2 is theirs.
#define PASS(name, partner, text) \
    ROW(name, uint32_t d; \
        asm volatile("{" text ";" CLUSTER_SYNC "}" : "=r"(d) : "l"(rows.results + rows.test), \
                     "l"(rows.results + (rows.test ^ partner)), "r"(uint32_t(rows.input(I32, 0))) : "memory"); \
        rows.store(d);)
// The upper half of a cell is a flag, which says that the lower half is written.
#define MESSAGE(fence, scope, partner) \
    PASS(fence, partner, ".reg .pred p; .reg .b32 flag; st.u32 [%1], %3;" fence "; st.relaxed" scope ".u32 [%1+4], 1;" \
         "again: ld.relaxed" scope ".u32 flag, [%2+4]; setp.ne.u32 p, flag, 1; @p bra again;" fence "; ld.u32 %0, [%2]")
#define FENCES(scope, partner) MESSAGE("fence.sc" scope, scope, partner) MESSAGE("fence.acq_rel" scope, scope, partner)
#define MEET(arrive, wait) PASS(arrive " " wait, 32, "st.u32 [%1], %3;" arrive ";" wait "; ld.u32 %0, [%2]")

// A lane's own barrier at `at`, which expects this many arrivals, and 16 bytes of its own at `to`.
#define OWN_BARRIER(arrivals) \
    IN_SHARED ".shared .align 16 .b8 data[512]; .reg .b32 to; .reg .b64 t; .reg .pred p; mov.u32 to, data;" \
    "mad.lo.u32 to, n, 16, to; mbarrier.init.shared.b64 [at], " arrivals ";"
// Copies 16 bytes from %1, and waits for them on a barrier.
#define AWAITED(name, text) \
    ROW(name, uint64_t d; \
        asm volatile("{" OWN_BARRIER("1") "fence.mbarrier_init.release.cluster; fence.proxy.async;" text ";" \
                     "again: mbarrier.try_wait.parity.shared.b64 p, [at], 0; @!p bra again;" \
                     "ld.shared.v2.u64 {%0, t}, [to]; mad.lo.u64 %0, t, 3, %0; mbarrier.inval.shared.b64 [at];}" \
                     : "=l"(d) : "l"(__cvta_generic_to_global(rows.inputs + I64 * 3 * CASES + 2 * rows.test)) : "memory"); \
        rows.store(d);)
#define BULK "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [to], [%1], 16, [at]"
#define HAS_PASSED(phase, bit) "mbarrier.test_wait.parity.shared.b64 p, [at], " phase "; @p add.u32 %0, %0, " bit ";"
#define COUNTED(name, arrivals, text) \
    MIXED(name, OWN_BARRIER(arrivals) "mov.u32 %0, 0;" text "mbarrier.inval.shared.b64 [at]", I32, I32, I32, I32)

// A value is stored in global memory at %1, and is loaded again after `text`.
#define HINT(name, text) PASS(name, 0, ".reg .b64 at, t; cvta.to.global.u64 at, %1; st.u32 [%1], %3;" text "; ld.u32 %0, [%2]")
#define REGISTER(name) MIXED(name, "mov.u32 %0, %%" name, I32, I32, I32, I32)
#define AXES(name) REGISTER(name ".x") REGISTER(name ".y") REGISTER(name ".z")

FAMILY(Ordering,
    FENCES(".cta", 1) FENCES(".cluster", 32) FENCES(".gpu", 32) FENCES(".sys", 32)
    MESSAGE("membar.cta", ".cta", 1) MESSAGE("membar.gl", ".gpu", 32) MESSAGE("membar.sys", ".sys", 32)
    MEET("barrier.cluster.arrive", "barrier.cluster.wait")
    MEET("barrier.cluster.arrive.release.aligned", "barrier.cluster.wait.acquire.aligned")
    MEET("fence.acq_rel.cluster; barrier.cluster.arrive.relaxed", "barrier.cluster.wait")
    PASS("bar.sync", 1, "st.u32 [%1], %3; bar.sync 0; ld.u32 %0, [%2]")
    PASS("barrier.sync, 32", 1, "st.u32 [%1], %3; barrier.sync 2, 32; ld.u32 %0, [%2]")
    AWAITED("cp.async.bulk", "mbarrier.arrive.expect_tx.shared.b64 _, [at], 16;" BULK)
    AWAITED("mbarrier.expect_tx", "mbarrier.expect_tx.relaxed.cta.shared.b64 [at], 16;" BULK "; mbarrier.arrive.shared.b64 _, [at]")
    AWAITED("cp.async.mbarrier.arrive.noinc", "cp.async.cg.shared.global [to], [%1], 16; cp.async.mbarrier.arrive.noinc.shared.b64 [at]")
    AWAITED("cp.async.mbarrier.arrive", "cp.async.cg.shared.global [to], [%1], 16; cp.async.mbarrier.arrive.shared.b64 [at];"
            "mbarrier.arrive.shared.b64 _, [at]")
    COUNTED("mbarrier.complete_tx", "1", "mbarrier.arrive.expect_tx.shared.b64 _, [at], 3; and.b32 n, %1, 1; add.u32 n, n, 2;"
            "mbarrier.complete_tx.relaxed.cta.shared.b64 [at], n;" HAS_PASSED("0", "1"))
    COUNTED("mbarrier.arrive_drop", "2", "mbarrier.arrive_drop.shared.b64 _, [at];" HAS_PASSED("0", "1")
            "mbarrier.arrive.shared.b64 _, [at];" HAS_PASSED("0", "2") "mbarrier.arrive.shared.b64 _, [at];" HAS_PASSED("1", "4"))
    COUNTED("mbarrier.pending_count", "40", "and.b32 n, %1, 15; add.u32 n, n, 1; mbarrier.arrive.shared.b64 _, [at], n;"
            "mbarrier.arrive.noComplete.shared.b64 t, [at], 2; mbarrier.pending_count.b64 %0, t;")
    HINT("prefetch", "prefetch.global.L2 [at]") HINT("prefetchu", "prefetchu.L1 [%1]") HINT("nanosleep", "nanosleep.u32 20")
    HINT("createpolicy", "createpolicy.fractional.L2::evict_last.b64 t; st.global.L2::cache_hint.u32 [at], %3, t")
    HINT("applypriority", "and.b64 at, at, -128; applypriority.global.L2::evict_normal [at], 128")
    HINT("fence.proxy.alias", "fence.proxy.alias") HINT("griddepcontrol", "griddepcontrol.launch_dependents; griddepcontrol.wait")
    // Each thread discards 128 bytes of its own, which nothing reads again.
    ROW("discard", static __device__ __align__(128) char lines[CASES][128];
        asm volatile("discard.global.L2 [%0], 128;" :: "l"(__cvta_generic_to_global(lines[rows.test])) : "memory");
        rows.store(rows.input(I64, 0));)
    AXES("tid") AXES("ntid") AXES("ctaid") AXES("nctaid") AXES("clusterid") AXES("nclusterid") AXES("cluster_ctaid")
    AXES("cluster_nctaid") REGISTER("cluster_ctarank") REGISTER("cluster_nctarank") REGISTER("dynamic_smem_size"))
