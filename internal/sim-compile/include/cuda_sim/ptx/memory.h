// Checked addresses, atomics, and barriers that live in memory.
#pragma once

namespace ptx {

// Each of these allows an access or ends the kernel, and gives the host's address.
PTX_INLINE u64 global(u64 address, u64 size, Class how, Line at) { return cudaSimAccess(address, size, how, at), address; }
PTX_INLINE u64 shared(u64 address, u64 size, Class how, Line at) { return cudaSimSharedAccess(address, size, how, at); }

// A kernel's local addresses lie in its frame. A device function's may lie in a caller's.
template <bool IsKernel, u64 FrameSize>
PTX_INLINE u64 local(u8 (&frame)[FrameSize], u64 address, u64 size, Class how, Line at) {
    const bool is_inside = size <= FrameSize && address - (u64)frame <= FrameSize - size;
    if (IsKernel && !is_inside) cudaSimOverrun(0, 0, 0, 0, at);
    return is_inside && address % size == 0 ? address : global(address, size, how, at);
}

PTX_INLINE u64 stack_bytes(u64 size, Line at) {
    if (size > 512 << 10) cudaSimRefuse("`alloca` asks for more than the 512 KiB of local memory that a thread may have", at);
    return size;
}

template <class T, int N>
struct Values { T at[N]; };

// A volatile access of up to 16 bytes is one instruction of the host's, since a flag and its data often travel together.
template <u64 Size> struct Word { typedef u8 Type __attribute__((vector_size(Size), may_alias)); };
template <class T>
PTX_INLINE T load_at_once(u64 address) {
    const typename Word<sizeof(T)>::Type word = *(volatile typename Word<sizeof(T)>::Type*)address;
    return __atomic_thread_fence(__ATOMIC_ACQUIRE), bit_cast<T>(word);
}
template <class T>
PTX_INLINE void store_at_once(u64 address, T value) {
    *(volatile typename Word<sizeof(T)>::Type*)address = bit_cast<typename Word<sizeof(T)>::Type>(value);
}

// Replaces the value `old` at `address` with `next(old)`, and returns `old`.
template <class T, class Next>
PTX_INLINE T atomic(u64 address, Update update, Line at, Next next) {
    u64 old = cudaSimAtomicBegin(address, sizeof(T), update, at);
    while (!cudaSimAtomicCommit(address, sizeof(T), update, &old, u64(next(T(old))) & low_bits(width<T>))) {}
    return T(old);
}

// In global memory, floats are added with subnormals taken as zero.
PTX_OUTLINE u32 atomic_sum(u64 address, u32 a, u32 b) {
    const u32 exact = add<f32, rn>(a, b), flushed = add<f32, ftz>(a, b);
    return exact == flushed || cudaSimIsShared(address) ? exact : flushed;
}

// In global memory, a double's NaN is passed on as it is.
PTX_OUTLINE u64 atomic_sum(u64 address, u64 a, u64 b) {
    if (!(is_nan<f64>(a) || is_nan<f64>(b)) || cudaSimIsShared(address)) return add<f64, rn>(a, b);
    return is_nan<f64>(b) ? b : a;
}

PTX_OUTLINE u32 add_in_vector(u64 start, u32 index, u32 count, u32 term, Line at) {
    // This faults, as misaligned.
    if (start % (4 * count)) global(start, 4 * count, Class::write, at);
    return atomic<u32>(start + 4 * index, Update::combine, at, [=](u32 old) { return atomic_sum(start, old, term); });
}

// The word of an `mbarrier`. Its layout is the simulator's own.
struct MemoryBarrier {
    u64 expected : 20, pending : 21;
    s64 bytes : 22;
    u64 phase : 1;
};

PTX_OUTLINE void barrier_init(u64 address, u32 count, Line at) {
    store(global(address, 8, Class::write, at), MemoryBarrier{count, count, 0, 0});
}

// Counts arrivals and bytes in transit, and starts the next phase once none is awaited. Returns the state before.
PTX_OUTLINE u64 barrier_update(u64 address, s32 arrivals, bool drops, s32 bytes, Line at) {
    cudaSimFence(Scope::block);
    return atomic<u64>(address, Update::combine, at, [=](u64 old) {
        MemoryBarrier it = bit_cast<MemoryBarrier>(old);
        it.pending -= arrivals, it.expected -= drops ? arrivals : 0, it.bytes += bytes;
        if (it.pending == 0 && it.bytes == 0) it.pending = it.expected, it.phase ^= 1;
        return bit_cast<u64>(it);
    });
}

PTX_OUTLINE bool barrier_has_passed(u64 address, u32 phase, Line at) {
    return load_at_once<MemoryBarrier>(global(address, 8, Class::sync_read, at)).phase != (phase & 1);
}

// `cp.async.bulk` into shared memory. It completes at once, and the checker sees whether readers wait for the barrier.
PTX_OUTLINE void copy_bulk(u32 to, u64 from, u32 size, u32 barrier, Line at) {
    for (u32 n = 0; n < size; n += 16) store(shared(to + n, 16, Class::write, at), load<u128>(global(from + n, 16, Class::read, at)));
    barrier_update(cudaSimFromShared(barrier), 0, false, -s32(size), at);
}

}  // namespace ptx
