// What translated PTX has around it: the runtime's hooks, its indices, its variables and the device's C library.
//
// Every register is an unsigned integer, and a float is its bits. These headers include almost nothing, so that a
// translation compiles quickly.
#pragma once

#define PTX_INLINE static inline __attribute__((always_inline))
#define PTX_OUTLINE static __attribute__((noinline, unused))

namespace ptx {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using u128 = unsigned __int128;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long;
using s128 = __int128;

// These are the runtime's types of the same names.
struct Line { const char* file; u32 line; };
struct Shape { u32 x, y, z; };
struct Indices { Shape tid, ctaid, ntid, nctaid; };
struct Tally { u32 threads, votes; };
enum class Scope : u32 { block, cluster, grid };
enum class Class : u32 { read, write, sync_read, sync_store, probe };
enum class Update : u32 { combine, swap, bound, exchange, mask };
enum class Collective : u32 { sync, read, ballot, match, add, min, max, all_bits, any_bits, odd_bits };

// A kernel or a device function gets the addresses of its results, and then those of its parameters.
using Function = void(u64, void* const*);

// The runtime's `Module`, `ModuleKernel` and `ModuleVariable`. Each list ends with a null pointer.
struct Parameter { u64 size, alignment; };
struct Kernel {
    const char *symbol, *name;
    Function* function;
    const Parameter* parameters;
    u64 count, shared;
    u32 max_threads, cluster[3];
};
struct Variable {
    const char *symbol, *name;
    u8* image;
    u64 size;
    bool is_managed;
};
struct Module {
    Indices* (*indices)();
    const Kernel* const* kernels;
    const Variable* const* variables;
};

extern "C" {
void* cudaSimRegisterModule(const Module*) noexcept;
u64 cudaSimVariable(const void* image, u64 size, const char* name, bool is_managed) noexcept;
u32 cudaSimSharedVariable(u64 size, const char* name) noexcept;
u32 cudaSimReservedShared() noexcept;
u64 cudaSimFromShared(u32) noexcept;
u32 cudaSimToShared(u64) noexcept;
bool cudaSimIsShared(u64) noexcept;
bool cudaSimIsLocal(u64) noexcept;
u32 cudaSimDynamicSharedSize() noexcept;
void cudaSimAccess(u64 address, u64 size, Class, Line) noexcept;
u64 cudaSimSharedAccess(u32 address, u64 size, Class, Line) noexcept;
u64 cudaSimSharedReadAhead(u32 address, u64 size, Line) noexcept;
[[noreturn]] void cudaSimOverrun(u64, u64, u64, u64, Line) noexcept;
void cudaSimCopyAsync(u32 to, u64 from, u32 size, u32 bytes_read, Line) noexcept;
void cudaSimCommitCopies() noexcept;
constexpr s32 every_copy = -1;
void cudaSimAwaitCopies(s32 groups_left) noexcept;
u64 cudaSimAtomicBegin(u64 address, u64 size, Update, Line) noexcept;
bool cudaSimAtomicCommit(u64 address, u64 size, Update, u64* old, u64 next) noexcept;
u64 cudaSimAtomicResult(u64 old) noexcept;
void cudaSimFence(Scope) noexcept;
Tally cudaSimBarrier(Scope, bool vote, Line) noexcept;
Tally cudaSimPartialBarrier(u32 number, u32 threads, bool vote, bool waits, Line) noexcept;
u64 cudaSimWarp(Collective, u32 mask, u64 value, u32 lane, Line) noexcept;
u32 cudaSimActiveMask(Line) noexcept;
Shape cudaSimClusterShape() noexcept;
u32 cudaSimProcessor() noexcept;
u32 cudaSimProcessors() noexcept;
u64 cudaSimGridWorkspace() noexcept;
u64 cudaSimClock() noexcept;
void cudaSimSleep(u32 nanoseconds) noexcept;
void cudaSimDivisionByZero(Line) noexcept;
void cudaSimLeaveEarly() noexcept;
[[noreturn]] void cudaSimExit() noexcept;
[[noreturn]] void cudaSimTrap() noexcept;
// It returns only to host code.
[[noreturn]] void cudaSimRefuse(const char* reason, Line) noexcept;
s32 cudaSimPrintPacked(u64 format, u64 arguments, Line) noexcept;
[[noreturn]] void cudaSimAssertFail(u64 condition, u64 file, u32 line, u64 function) noexcept;
u64 cudaSimAllocate(u64 size, u64, u64, u64 (*on_host)(u64)) noexcept;
void cudaSimRelease(u64 address, u64, u64, void (*on_host)(u64, u64), Line) noexcept;

// The runtime writes this before it runs or resumes a thread. Files that are linked together share it.
PTX_SHARED_BY_FILES __thread Indices cuda_sim_ptx_indices;
// The shared address of a block's dynamic memory.
PTX_SHARED_BY_FILES __thread u32 cuda_sim_ptx_dynamic;
}

// Added to a device function's address, so that a host function's is not taken for one.
constexpr u64 device_code = 1ul << 62;

PTX_INLINE Function* callee(u64 address, Line at) {
    if (address >> 62 != 1)
        cudaSimRefuse("a call through a pointer that is not a device function's: take function pointers, and make "
                      "objects with virtual functions, in device code", at);
    return (Function*)(address - device_code);
}

static Indices* indices() { return &cuda_sim_ptx_indices; }

template <class To, class From>
PTX_INLINE To bit_cast(From from) {
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

template <class T>
PTX_INLINE T load(u64 address) {
    T value;
    __builtin_memcpy(&value, (const void*)address, sizeof value);
    return value;
}

template <class T>
PTX_INLINE void store(u64 address, T value) { __builtin_memcpy((void*)address, &value, sizeof value); }

// A worker serves one device, so it keeps the address of that device's copy.
PTX_INLINE u64 variable(u64& known, const Variable& it) {
    return known ? known : known = cudaSimVariable(it.image, it.size, it.name, it.is_managed);
}

// With no name, it is the dynamic shared memory.
PTX_INLINE u32 shared_variable(u32& known, u64 size, const char* name) {
    return known ? known : known = cudaSimSharedVariable(size, name);
}

PTX_INLINE u32 thread_rank(const Indices& in) { return (in.tid.z * in.ntid.y + in.tid.y) * in.ntid.x + in.tid.x; }
PTX_INLINE u32 lane(const Indices& in) { return thread_rank(in) % 32; }

PTX_OUTLINE u32 cluster_rank(const Indices& in) {
    const Shape size = cudaSimClusterShape();
    return (in.ctaid.z % size.z * size.y + in.ctaid.y % size.y) * size.x + in.ctaid.x % size.x;
}

PTX_OUTLINE u32 cluster_blocks() {
    const Shape size = cudaSimClusterShape();
    return size.x * size.y * size.z;
}

// The functions that a module declares and the driver provides.
PTX_INLINE u64 argument(void* const* all, int n) { return load<u64>((u64)all[n]); }
PTX_INLINE void call_vprintf(void* const* all, Line at) {
    store((u64)all[0], cudaSimPrintPacked(argument(all, 1), argument(all, 2), at));
}
PTX_INLINE void call_malloc(void* const* all, Line) { store((u64)all[0], cudaSimAllocate(argument(all, 1), 0, 0, [](u64) { return u64(); })); }
PTX_INLINE void call_free(void* const* all, Line at) { cudaSimRelease(argument(all, 0), 0, 0, [](u64, u64) {}, at); }
PTX_INLINE void call___assertfail(void* const* all, Line) {
    cudaSimAssertFail(argument(all, 0), argument(all, 1), load<u32>((u64)all[2]), argument(all, 3));
}

}  // namespace ptx
