// libcu++, tensor cores and asynchronous copies. Each case has a bug and a corrected twin, marked as in `races.cu`.
#include <cuda_pipeline.h>
#include <mma.h>

// CUDA 12.0's <cuda/barrier> needs this first.
#include <new>

#include <cuda/atomic>
#include <cuda/barrier>

#include "cases.h"

template <cuda::memory_order Order>
__global__ void publish(int* words) {
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(words[0]), sum(words[2]);
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        words[1] = 7;  // relaxed_flag: global-memory race
        flag.store(1, Order);
    }
    while (!flag.load(cuda::memory_order_acquire)) {}
    const int value = words[1];  // relaxed_flag: global-memory race
    sum.fetch_add(value, cuda::memory_order_relaxed);
}
CASE(relaxed_flag) {
    Buffer<int> words(3, 0);
    (bug ? publish<cuda::memory_order_relaxed> : publish<cuda::memory_order_release>)<<<3, 32>>>(words);
    if (!bug) CHECK(words.read()[2], 7 * 96);
}

__host__ __device__ inline int element(int n) { return int(noise(n) % 17) - 8; }

// Two warps fill both factors, and each multiplies its 16 rows of the first by the second.
__global__ void multiply(float* out, bool waits) {
    using namespace nvcuda::wmma;
    __shared__ alignas(32) half tiles[3 * 256];
    for (int n = threadIdx.x; n < 3 * 256; n += 64) tiles[n] = 0;
    __syncthreads();
    for (int n = threadIdx.x; n < 3 * 256; n += 64) tiles[n] = element(n);  // early_fragment: shared-memory race
    if (waits) __syncthreads();
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0.5f);
    // early_fragment: shared-memory race
    load_matrix_sync(a, tiles + threadIdx.x / 32 * 256, 16), load_matrix_sync(b, tiles + 512, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(out + threadIdx.x / 32 * 256, c, 16, mem_row_major);
}
CASE(early_fragment) {
    Buffer<float> out(512);
    multiply<<<1, 64>>>(out, !bug);
    const std::vector<float> got = out.read();
    for (int n = 0; n < 512 && !bug; ++n) {
        float sum = 0.5f;
        for (int k = 0; k < 16; ++k) sum += element(n / 16 * 16 + k) * element(512 + k * 16 + n % 16);
        CHECK(got[n], sum);
    }
}

struct Numbers : Buffer<int> {
    explicit Numbers(int count) : Buffer(count) {
        std::vector<int> host(count);
        for (int n = 0; n < count; ++n) host[n] = element(n);
        OK(cudaMemcpy(data, host.data(), count * sizeof(int), cudaMemcpyHostToDevice));
    }
};

// Sums four tiles backwards, and fetches each while it reads the one before.
__global__ void sum_tiles(const int* in, int* out, bool waits_first) {
    __shared__ int tiles[2][64];
    int sum = 0;
    for (int step = 0; step <= 4; ++step) {
        // barrier_before_wait: shared-memory race
        if (step < 4) __pipeline_memcpy_async(&tiles[step % 2][threadIdx.x], in + step * 64 + threadIdx.x, 4);
        __pipeline_commit();
        if (waits_first) __pipeline_wait_prior(1);
        __syncthreads();
        __pipeline_wait_prior(1);
        if (step > 0 && (waits_first || threadIdx.x == 63 && step == 3))
            sum += tiles[(step - 1) % 2][63 - threadIdx.x];  // barrier_before_wait: shared-memory race
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}
CASE(barrier_before_wait) {
    Buffer<int> out(64);
    sum_tiles<<<1, 64>>>(Numbers(256), out, !bug);
    const std::vector<int> got = out.read();
    for (int n = 0; n < 64 && !bug; ++n) CHECK(got[63 - n], element(n) + element(n + 64) + element(n + 128) + element(n + 192));
}

__global__ void fetch_backwards(const int* in, int* out, bool waits) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(tile + threadIdx.x, in + threadIdx.x, 4);  // no_wait: shared-memory race
    __pipeline_commit();
    if (waits) __pipeline_wait_prior(0);
    __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x];  // no_wait: shared-memory race
}
CASE(no_wait) {
    Buffer<int> out(64);
    fetch_backwards<<<1, 64>>>(Numbers(64), out, !bug);
    if (!bug) CHECK(out.read()[0], element(63));
}

#pragma nv_diag_suppress static_var_with_dynamic_init
__global__ void reverse(const int* in, int* out, bool waits) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ alignas(16) int tile[256];
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    for (int n = 0; n < 4; ++n) tile[4 * threadIdx.x + n] = 0;
    __syncthreads();
    // arrival_without_wait: shared-memory race
    cuda::memcpy_async(tile + 4 * threadIdx.x, in + 4 * threadIdx.x, cuda::aligned_size_t<16>(16), barrier);
    auto token = barrier.arrive();
    if (waits) barrier.wait(std::move(token));
    out[threadIdx.x] = tile[255 - 4 * threadIdx.x];  // arrival_without_wait: shared-memory race
}
CASE(arrival_without_wait) {
    Buffer<int> out(64);
    reverse<<<1, 64>>>(Numbers(256), out, !bug);
    const std::vector<int> got = out.read();
    for (int n = 0; n < 64 && !bug; ++n) CHECK(got[n], element(255 - 4 * n));
}
