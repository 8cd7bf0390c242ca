// Each case has a bug and a corrected twin. A comment `CASE: KIND` marks each line that the bug's one report names.
#include <cooperative_groups.h>

#include <thread>

#include "cases.h"

__global__ void reverse(int* out, bool waits) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 0;
    __syncthreads();
    tile[threadIdx.x] = threadIdx.x;  // missing_barrier: shared-memory race
    if (waits) __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x];  // missing_barrier: shared-memory race
}
CASE(missing_barrier) { reverse<<<1, 64>>>(Buffer<int>(64), !bug); }

__global__ void reuse(int* out, bool waits) {
    __shared__ int value;
    if (threadIdx.x == 0) value = 1;
    __syncthreads();
    out[threadIdx.x] = value;  // overwritten_too_soon: shared-memory race
    if (waits) __syncthreads();
    if (threadIdx.x == 63) value = 2;  // overwritten_too_soon: shared-memory race
}
CASE(overwritten_too_soon) { reuse<<<1, 64>>>(Buffer<int>(64), !bug); }

__global__ void swap_lanes(char* out, int distance) {
    __shared__ char bytes[64];
    bytes[threadIdx.x] = 0;
    __syncthreads();
    bytes[threadIdx.x] = threadIdx.x;  // across_warps: shared-memory race
    __syncwarp();
    out[threadIdx.x] = bytes[threadIdx.x ^ distance];  // across_warps: shared-memory race
}
CASE(across_warps) { swap_lanes<<<1, 64>>>(Buffer<char>(64), bug ? 32 : 1); }

__global__ void histogram(int* out, bool waits) {
    __shared__ int bin;
    if (threadIdx.x == 0) bin = 0;
    __syncthreads();
    atomicAdd(&bin, 1);  // read_during_atomics: shared-memory race
    if (waits) __syncthreads();
    if (threadIdx.x == 0) *out = bin;  // read_during_atomics: shared-memory race
}
CASE(read_during_atomics) { histogram<<<1, 64>>>(Buffer<int>(1), !bug); }

__global__ void total(int* sum, bool is_atomic) {
    if (is_atomic) atomicAdd(sum, 1);
    else *sum += 1;  // lost_update: global-memory race
}
CASE(lost_update) { total<<<8, 1>>>(Buffer<int>(1), !bug); }

__global__ void flag(int* found, int varies) {
    *found = 1 + threadIdx.x * varies;  // different_values: global-memory race
}
CASE(different_values) { flag<<<2, 32>>>(Buffer<int>(1), bug); }

__global__ void shift(int* data, bool whole_grid) {
    const int next = data[(blockIdx.x + 1) % 4];  // block_barrier_for_grid: global-memory race
    if (whole_grid) cooperative_groups::this_grid().sync();
    else __syncthreads();
    data[blockIdx.x] = next;  // block_barrier_for_grid: global-memory race
}
CASE(block_barrier_for_grid) {
    Buffer<int> data(4);
    bool whole_grid = !bug;
    void* arguments[] = {&data.data, &whole_grid};
    cudaLaunchCooperativeKernel((void*)shift, 4, 1, arguments);
}

__global__ void hand_over(int* words, bool fences) {
    if (blockIdx.x == 0) {
        words[1] = 7;  // missing_fence: global-memory race
        if (fences) __threadfence();
        atomicExch(words, 1);
    } else {
        while (!atomicAdd(words, 0)) {}
        words[2] = words[1];  // missing_fence: global-memory race
    }
}
CASE(missing_fence) { hand_over<<<2, 1>>>(Buffer<int>(3, 0), !bug); }

// The block that draws the last ticket sums the others' parts, and resets the counter for the next launch.
__global__ void sum_in_last_block(int* parts, unsigned* tickets, bool counts_all) {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = 1;
        __threadfence();
        // reset_too_soon: global-memory race
        is_last = atomicInc(tickets, gridDim.x) == gridDim.x - (counts_all ? 1 : 2);
    }
    __syncthreads();
    if (is_last && threadIdx.x == 33) {
        for (int n = 1; counts_all && n < gridDim.x; ++n) parts[0] += parts[n];
        *tickets = 0;  // reset_too_soon: global-memory race
    }
}
CASE(reset_too_soon) {
    Buffer<int> parts(9);
    Buffer<unsigned> tickets(1, 0);
    for (int round = 0; round < 2; ++round) sum_in_last_block<<<9, 64>>>(parts, tickets, !bug);
    if (!bug) CHECK(parts.read()[0], 9);
}

// The last lane runs last, but it cannot know that without looking at its ticket.
template <bool looks>
__global__ void count_lanes(int* count) {
    if (looks) {
        if (atomicAdd(count, 1) == 31) *count = 0;
    } else {
        atomicAdd(count, 1);                // ticket_ignored: global-memory race
        if (threadIdx.x == 31) *count = 0;  // ticket_ignored: global-memory race
    }
}
CASE(ticket_ignored) { (bug ? count_lanes<false> : count_lanes<true>)<<<1, 32>>>(Buffer<int>(1, 0)); }

// A plain read saves most of the atomics, which alone decide. Lanes 0 to 3 never get as far as one.
template <bool uses_result>
__global__ void append(int* count, int* list) {
    const int seen = *count;  // slot_from_plain_read: global-memory race
    if (threadIdx.x < 4 || seen >= 40) return;
    if (uses_result) {
        const int slot = atomicAdd(count, 1);
        if (slot < 40) list[slot] = 1;
    } else {
        atomicAdd(count, 1);  // slot_from_plain_read: global-memory race
        list[seen] = 1;
    }
}
CASE(slot_from_plain_read) { (bug ? append<false> : append<true>)<<<2, 64>>>(Buffer<int>(1, 0), Buffer<int>(40)); }

__global__ void visit(int* flags, int* out, bool waits) {
    __shared__ int least;
    if (threadIdx.x == 0) least = 99;
    __syncthreads();
    int* flag = flags + threadIdx.x % 5;
    if (!flag[0] && !atomicExch(flag, 1)) atomicAdd(out, 1);
    if (!(flag[5] & 4)) atomicOr(flag + 5, 4);
    if (int(threadIdx.x ^ 9) < least)
        atomicMin(&least, int(threadIdx.x ^ 9));  // read_after_peeks: shared-memory race
    if (waits) __syncthreads();
    if (threadIdx.x == 0) out[1 + blockIdx.x] = least;  // read_after_peeks: shared-memory race
}
CASE(read_after_peeks) { visit<<<2, 64>>>(Buffer<int>(10, 0), Buffer<int>(3, 0), !bug); }

__global__ void partial_barrier(int limit, bool returns) {
    if (returns && threadIdx.x >= limit) return;
    if (threadIdx.x < limit) __syncthreads();  // barrier_in_branch: divergent barrier
}
CASE(barrier_in_branch) { partial_barrier<<<1, 64>>>(40, !bug); }

__global__ void two_barriers(int split) {
    if (threadIdx.x < split) __syncthreads();  // different_barriers: divergent barrier
    else __syncthreads();                      // different_barriers: divergent barrier
}
CASE(different_barriers) { two_barriers<<<1, 64>>>(bug ? 32 : 64); }

__global__ void half_warp(int* out, unsigned mask) {
    if (threadIdx.x < 16) out[threadIdx.x] = __shfl_down_sync(mask, 1, 1);  // mask_too_wide, mask_too_narrow: divergent barrier
    __syncthreads();
}
CASE(mask_too_wide) { half_warp<<<1, 32>>>(Buffer<int>(16), bug ? ~0u : 0xffff); }
CASE(mask_too_narrow) { half_warp<<<1, 32>>>(Buffer<int>(16), bug ? 0xff : 0xffff); }

// Streams that the default stream does not order.
struct Streams {
    cudaStream_t all[4];
    Streams() {
        for (cudaStream_t& stream : all) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    }
    cudaStream_t operator[](int n) const { return all[n]; }
    void wait(int waiter, int other) const {
        cudaEvent_t event;
        cudaEventCreate(&event);
        cudaEventRecord(event, all[other]);
        cudaStreamWaitEvent(all[waiter], event);
        cudaEventDestroy(event);
    }
};

// Looking at the clock lets other work run. The delay counts looks, since any thread can be first to see a time pass.
__global__ void produce(int* data, int delay = 0) {
    for (int looks = 0; looks < delay; ++looks) clock64();
    // missing_wait, slow_producer, one_reader_forgotten, other_thread, polled_flag, across_devices, early_free, freed_first: race between streams
    data[threadIdx.x] = 1;  // early_download: race between a stream and a copy
}
__global__ void consume(const int* data, int* out) {
    // missing_wait, slow_producer, one_reader_forgotten, other_thread, polled_flag, across_devices, unordered_memset: race between streams
    out[threadIdx.x] = data[threadIdx.x];  // late_upload: race between a stream and a copy
}

constexpr int slow = 8000;

static void produce_then_consume(bool waits, int delay) {
    Buffer<int> data(32), out(32);
    Streams streams;
    produce<<<1, 32, 0, streams[0]>>>(data, delay);
    // Finishing first by luck is not enough.
    if (!delay) usleep(20000);
    if (waits) streams.wait(2, 0), streams.wait(1, 2);
    consume<<<1, 32, 0, streams[1]>>>(data, out);
}
CASE(missing_wait) { produce_then_consume(!bug, 0); }
CASE(slow_producer) { produce_then_consume(!bug, slow); }

CASE(one_reader_forgotten) {
    Buffer<int> data(32), out(96);
    Streams streams;
    for (int n = 0; n < 3; ++n) consume<<<1, 32, 0, streams[n]>>>(data, out + 32 * n);
    for (int n = bug; n < 3; ++n) streams.wait(3, n);
    produce<<<1, 32, 0, streams[3]>>>(data);
}

CASE(other_thread) {
    Buffer<int> data(32), out(32);
    Streams streams;
    produce<<<1, 32, 0, streams[0]>>>(data);
    std::thread([&] { cudaStreamSynchronize(streams[bug ? 2 : 0]); }).join();
    consume<<<1, 32, 0, streams[1]>>>(data, out);
}

__global__ void raise_flag(volatile int* flag) {
    __threadfence_system();
    *flag = 1;
}
CASE(polled_flag) {
    Buffer<int> data(32), out(32);
    Streams streams;
    int* flag;
    cudaMallocHost(&flag, sizeof *flag);
    *flag = 0;
    if (bug) raise_flag<<<1, 1, 0, streams[0]>>>(flag);
    produce<<<1, 32, 0, streams[0]>>>(data);
    if (!bug) raise_flag<<<1, 1, 0, streams[0]>>>(flag);
    while (!*static_cast<volatile int*>(flag)) usleep(100);
    consume<<<1, 32, 0, streams[1]>>>(data, out);
}

CASE(across_devices) {
    int* data;
    cudaEvent_t event;
    cudaMallocManaged(&data, 64 * sizeof(int));
    cudaEventCreate(&event);
    produce<<<1, 32>>>(data);
    cudaEventRecord(event);
    cudaSetDevice(1);
    if (!bug) cudaStreamWaitEvent(0, event);
    consume<<<1, 32>>>(data, data + 32);
}

CASE(late_upload) {
    Buffer<int> data(32), out(32);
    Streams streams;
    int* host;
    cudaMallocHost(&host, 128);
    cudaMemcpyAsync(data, host, 128, cudaMemcpyDefault, streams[0]);  // late_upload: race between a stream and a copy
    consume<<<1, 32, 0, streams[bug]>>>(data, out);
}

CASE(early_download) {
    Buffer<int> data(32);
    int host[32];
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, bug ? cudaStreamNonBlocking : cudaStreamDefault);
    produce<<<1, 32, 0, stream>>>(data);
    cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);  // early_download: race between a stream and a copy
}

CASE(overlapping_copies) {
    Buffer<char> data(10001);
    Streams streams;
    static char host[10001];
    cudaMemcpyAsync(data, host, 5001 + bug, cudaMemcpyDefault, streams[0]);  // overlapping_copies: race between a stream and a copy
    cudaMemcpyAsync(data + 5001, host, 5000, cudaMemcpyDefault, streams[1]);  // overlapping_copies: race between a stream and a copy
}

CASE(unordered_memset) {
    Buffer<int> data(32), out(32);
    Streams streams;
    cudaMemset(data, 0, 128);  // unordered_memset: race between streams
    while (!bug && cudaStreamQuery(0) == cudaErrorNotReady) {}
    consume<<<1, 32, 0, streams[0]>>>(data, out);
}

static void free_after_use(bool bug, int delay) {
    Streams streams;
    int* data;
    cudaMallocAsync(&data, 128, streams[0]);
    streams.wait(1, 0);
    produce<<<1, 32, 0, streams[1]>>>(data, delay);
    if (!bug) streams.wait(0, 1);
    cudaFreeAsync(data, streams[0]);  // early_free, freed_first: race between streams
}
CASE(early_free) { free_after_use(bug, 0); }
CASE(freed_first) { free_after_use(bug, slow); }

// nvcc loads all four fields here, and leaves the last unused.
template <bool ReadsAll>
__global__ void attract(float4* bodies, int count) {
    float sum = 0;
    for (int n = 0; n < count; ++n)
        sum += bodies[n].x + bodies[n].y + bodies[n].z + (ReadsAll ? bodies[n].w : 0);  // fourth_field: global-memory race
    bodies[threadIdx.x].w = sum;  // fourth_field: global-memory race
}
CASE(fourth_field) {
    Buffer<float> bodies(4 * 64);
    OK(cudaMemcpy(bodies, std::vector<float>(4 * 64, 1).data(), 64 * sizeof(float4), cudaMemcpyHostToDevice));
    (bug ? attract<true> : attract<false>)<<<1, 64>>>((float4*)bodies.data, 64);
    if (!bug) CHECK(bodies.read()[3], 192);
}

// nvcc reads the whole tile, unset part and all, and then selects.
__global__ void sum_first(int* out, int count, bool waits) {
    __shared__ int tile[32], best;
    tile[threadIdx.x % count] = 1;
    if (threadIdx.x == 0) best = 0;
    __syncthreads();
    if (threadIdx.x == 1) best = 100;  // unguarded_read: shared-memory race
    int sum = 0;
#pragma unroll
    for (int n = 0; n < 32; ++n)
        if (n < count) sum += tile[n];
    if (waits) __syncthreads();
    out[threadIdx.x] = sum + best;  // unguarded_read: shared-memory race
}
CASE(unguarded_read) {
    Buffer<int> out(32);
    sum_first<<<1, 32>>>(out, 10, !bug);
    if (!bug) CHECK(out.read()[0], 110);
}

// nvcc moves the read out of the loop, where every thread makes it.
__global__ void own_root(float* out, int count, int readers) {
    __shared__ float scale;
    if (threadIdx.x == 0) scale = 0;
    __syncthreads();
    if (threadIdx.x == 0) scale = count;  // hoisted_read: shared-memory race
    float sum = 0;
    for (int n = 0; n < count; ++n) sum += threadIdx.x < readers ? sqrtf(scale * n) : 1;  // hoisted_read: shared-memory race
    out[threadIdx.x] = sum;
}
CASE(hoisted_read) {
    Buffer<float> out(32);
    own_root<<<1, 32>>>(out, 2, bug ? 32 : 1);
    if (!bug) CHECK(out.read()[0] + out.read()[1], sqrtf(2) + 2);
}
