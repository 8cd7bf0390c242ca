// What one GPU cannot show: several devices, limits, missing drivers and injected failures.
#include <atomic>
#include <thread>

#include "cases.h"

__device__ int visits = 100;
__global__ void visit(int* out, int by) { *out = visits += by; }

CASE(list) {
    int count = -1, driver = -1;
    const cudaError_t status = cudaGetDeviceCount(&count);
    OK(cudaDriverGetVersion(&driver));
    printf("status %d, driver %d, buses", status, driver);
    for (int device = 0; device < count; ++device) {
        cudaDeviceProp properties;
        OK(cudaGetDeviceProperties(&properties, device));
        CHECK(strstr(properties.name, "simulated") != nullptr, true);
        printf(" %d", properties.pciBusID);
    }
    puts("");
}

CASE(own_variables) {
    int* out;
    OK(cudaMallocHost(&out, 3 * sizeof(int)));
    for (int step = 0; step < 6; ++step) {
        OK(cudaSetDevice(step % 3));
        visit<<<1, 1>>>(out + step % 3, 1 + step % 3);
    }
    for (int device = 0, value; device < 3; ++device) {
        OK(cudaSetDevice(device));
        OK(cudaMemcpyFromSymbol(&value, visits, sizeof value));
        CHECK(value, 102 + 2 * device);
        CHECK(out[device], value);
    }
    OK(cudaDeviceReset());
    visit<<<1, 1>>>(out, 0);
    OK(cudaDeviceSynchronize());
    CHECK(*out, 100);
}

__global__ void crash() { __trap(); }

CASE(separate_devices) {
    cudaStream_t stream;
    cudaEvent_t event;
    OK(cudaStreamCreate(&stream));
    OK(cudaEventCreate(&event));
    Buffer<int> first(1, 3);
    OK(cudaSetDevice(1));
    Buffer<int> second(1);
    FAILS((crash<<<1, 1, 0, stream>>>(), cudaPeekAtLastError()), cudaErrorInvalidResourceHandle);
    FAILS(cudaEventRecord(event), cudaErrorInvalidResourceHandle);
    OK(cudaMemcpyPeer(second, 1, first, 0, sizeof(int)));
    CHECK(second.read()[0], 0x03030303);
    FAILS(cudaDeviceDisablePeerAccess(0), cudaErrorPeerAccessNotEnabled);
    OK(cudaDeviceEnablePeerAccess(0, 0));
    FAILS(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
    crash<<<1, 1>>>();
    FAILS(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
    OK(cudaSetDevice(0));
    CHECK(first.read()[0], 0x03030303);
}

CASE(one_mebibyte) {
    void *first, *second;
    size_t free, total;
    OK(cudaMalloc(&first, 600 << 10));
    FAILS(cudaMalloc(&second, 600 << 10), cudaErrorMemoryAllocation);
    OK(cudaMemGetInfo(&free, &total));
    CHECK(free * 10000 / 1024 + total / 1024, 4241024);
    OK(cudaSetDevice(1));
    // A pool's free blocks serve a request of any size.
    for (int kibibytes : {200, 900, 300, 1024}) {
        OK(cudaMallocAsync(&second, kibibytes << 10, 0));
        OK(cudaMemsetAsync(second, 0, kibibytes << 10));
        OK(cudaFreeAsync(second, 0));
    }
    FAILS(cudaMalloc(&second, 1), cudaErrorMemoryAllocation);
    OK(cudaDeviceSynchronize());
    OK(cudaMalloc(&second, 1 << 20));
}

CASE(three_allocations) {
    void* pointer;
    int has_pools;
    printf("%d", cudaMalloc(&pointer, 8));
    printf(" %d", cudaMalloc(&pointer, 8));
    printf(" %d", cudaMallocAsync(&pointer, 8, 0));
    cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, 0);
    printf(" pools %d\n", has_pools);
}

CASE(leaks) {
    void *kept, *freed;
    cudaStream_t stream;
    cudaSetDevice(1);
    cudaMalloc(&kept, 8);
    cudaMalloc(&freed, 8);
    cudaStreamCreate(&stream);
    cudaFree(freed);
    cudaFree(freed);
}

CASE(lazy) {
    int* out;
    OK(cudaMallocHost(&out, sizeof(int)));
    *out = 0;
    visit<<<1, 1>>>(out, 1);
    usleep(50000);
    CHECK(*out, 0);
    while (cudaStreamQuery(0) == cudaErrorNotReady) {}
    CHECK(*out, 101);
}

CASE(forked_child) {
    Buffer<int> data(1, 0);
    int status;
    if (fork() == 0) exit(cudaMemset(data, 1, sizeof(int)));
    wait(&status);
    CHECK(WEXITSTATUS(status), cudaErrorInitializationError);
    CHECK(data.read()[0], 0);
}

__global__ void raise_flag(volatile int* flag) { *flag = 1; }
__global__ void increment(int* data) { data[threadIdx.x] += 1; }

CASE(many_streams) {
    Buffer<int> data(100 * 32, 0);
    cudaStream_t waiting;
    OK(cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking));
    Gate gate(waiting);
    std::vector<std::thread> threads;
    for (int n = 0; n < 100; ++n)
        threads.emplace_back([&data, n] {
            for (int round = 0; round < 20; ++round) increment<<<1, 32, 0, cudaStreamPerThread>>>(data + 32 * n);
        });
    for (std::thread& thread : threads) thread.join();
    CHECK(data.read() == std::vector<int>(100 * 32, 20), true);
    CHECK(cudaStreamQuery(waiting), cudaErrorNotReady);
    raise_flag<<<1, 1>>>(gate.flag);
    OK(cudaStreamSynchronize(waiting));
}

// Old code has no `__syncwarp`, and counts on the lanes moving in step.
__global__ void sum_in_step(int* out) {
    __shared__ int cells[64];
    cells[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    volatile int* sums = cells;
    for (int step = 32; step; step /= 2) sums[threadIdx.x] += sums[threadIdx.x + step];
    if (threadIdx.x == 0) *out = sums[0];
}
CASE(lanes_in_step) {
    Buffer<int> out(1);
    sum_in_step<<<1, 64>>>(out);
    CHECK(out.read()[0], 63 * 32);
}

// The whole of the first block waits for the last, while only one of its threads looks.
__global__ void wait_together(volatile int* flag) {
    if (blockIdx.x == 0) while (!__syncthreads_or(threadIdx.x == 0 && *flag)) {}
    if (blockIdx.x == 2) *flag = 7;
}
CASE(block_waits_for_later_block) {
    Buffer<int> flag(1, 0);
    wait_together<<<3, 64>>>(flag);
    CHECK(flag.read()[0], 7);
}

CASE(written_for_cuda_12) {
#if !defined(__NVCC__) || CUDART_VERSION < 13000
    int* data;
    cudaDeviceProp properties;
    OK(cudaMallocManaged(&data, 128));
    OK(cudaMemAdvise(data, 128, cudaMemAdviseSetAccessedBy, cudaCpuDeviceId));
    OK(cudaMemPrefetchAsync(data, 128, 1));
    FAILS(cudaMemPrefetchAsync(data, 128, 2), cudaErrorInvalidDevice);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cudaThreadSynchronize());
    OK(cudaGetDeviceProperties(&properties, 0));
    CHECK(properties.clockRate + properties.deviceOverlap, 1000001);
#endif
}
