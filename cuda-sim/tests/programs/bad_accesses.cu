// Each case has a bug and a corrected twin. A comment `CASE: KIND` marks each line that the bug's one report names.
#include <cuda_fp16.h>

#include "cases.h"

__global__ void fill(int* out, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = i;  // past_the_end, before_the_start, pooled_past_the_end: out-of-bounds access
}
CASE(past_the_end) { fill<<<4, 32>>>(Buffer<int>(100), 100 + bug); }
CASE(before_the_start) { fill<<<1, 32>>>(Buffer<int>(100) - bug, 32); }
CASE(pooled_past_the_end) {
    int* data;
    cudaMallocAsync(&data, 500, 0);
    cudaFreeAsync(data, 0);
    cudaMallocAsync(&data, 400, 0);
    fill<<<4, 32>>>(data, 100 + bug);
}

__global__ void halo(int* out, int reach) {
    __shared__ int tile[32], next[32];
    tile[threadIdx.x] = next[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x + reach] + next[reach];  // static_shared: out-of-bounds access
}
CASE(static_shared) { halo<<<1, 32>>>(Buffer<int>(32), bug); }

__global__ void stage() {
    extern __shared__ double cells[];
    cells[threadIdx.x] = 1;  // dynamic_shared: out-of-bounds access
}
CASE(dynamic_shared) { stage<<<1, 32, bug ? 32 * sizeof(float) : 32 * sizeof(double)>>>(); }

__constant__ int table[8], neighbour[8];
__global__ void look_up(int* out, int index) {
    *out = table[index] + neighbour[0];  // constant_table: out-of-bounds access
}
CASE(constant_table) { look_up<<<1, 1>>>(Buffer<int>(1), 7 + bug); }

__global__ void count(int* bins, int bin) {
    atomicAdd(&bins[bin], 1);  // atomic_past_the_end: out-of-bounds access
}
CASE(atomic_past_the_end) { count<<<2, 8>>>(Buffer<int>(16), 15 + bug); }

__global__ void copy_four(float4* out, const float* in) {
    *out = *reinterpret_cast<const float4*>(in);  // misaligned_vector: misaligned access
}
CASE(misaligned_vector) { copy_four<<<1, 1>>>(Buffer<float4>(1), Buffer<float>(8) + (bug ? 2 : 4)); }

template <int Case>
__global__ void store(int* out) {
    if (Case == 0) *out = 1;  // freed, freed_in_stream_order: access to freed memory
    if (Case == 1) *out = 2;  // host_heap, host_stack, host_global, unregistered: host pointer used in a kernel
    if (Case == 2) *out = 3;  // other_device, other_devices_pool: another device's pointer used in a kernel
    if (Case == 3) *out = 4;  // null: null pointer used in a kernel
    if (Case == 4) *out = 5;  // read_only: write to read-only memory
}
CASE(freed) {
    int* data;
    cudaMalloc(&data, 4);
    if (bug) cudaFree(data);
    store<0><<<1, 1>>>(data);
}
CASE(freed_in_stream_order) {
    int* data;
    cudaMallocAsync(&data, 4, 0);
    if (bug) cudaFreeAsync(data, 0);
    store<0><<<1, 1>>>(data);
}
static void store_on_host(int* host, bool is_registered) {
    if (is_registered) cudaHostRegister(host, 4, 0);
    store<1><<<1, 1>>>(host);
    cudaDeviceSynchronize();
}
CASE(host_heap) { store_on_host(new int, !bug); }
CASE(host_stack) {
    int local;
    store_on_host(&local, !bug);
}
CASE(host_global) {
    static int global;
    store_on_host(&global, !bug);
}
CASE(unregistered) {
    int* host = new int;
    store_on_host(host, true);
    if (bug) cudaHostUnregister(host);
    store_on_host(host, false);
}
CASE(other_device) {
    Buffer<int> data(1);
    cudaSetDevice(1);
    if (!bug) cudaDeviceEnablePeerAccess(0, 0);
    store<2><<<1, 1>>>(data);
    cudaDeviceSynchronize();
}
CASE(other_devices_pool) {
    int* data;
    cudaMemPool_t pool;
    const cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
    cudaMallocAsync(&data, 4, 0);
    cudaDeviceSynchronize();
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaSetDevice(1);
    if (bug) cudaDeviceEnablePeerAccess(0, 0);
    else cudaMemPoolSetAccess(pool, &access, 1);
    store<2><<<1, 1>>>(data);
}
CASE(null) { store<3><<<1, 1>>>(bug ? nullptr : Buffer<int>(1).data); }
CASE(read_only) {
    int* host = new int;
    cudaHostRegister(host, 4, bug ? cudaHostRegisterReadOnly : 0);
    store<4><<<1, 1>>>(host);
}

CASE(device_pointer_on_host) {
    int* data;
    bug ? cudaMalloc(&data, 4) : cudaMallocManaged(&data, 4);
    *data = 1;  // device_pointer_on_host: device pointer used on the host
}

__global__ void accumulate(int* sums) {
    sums[threadIdx.x] += 1;  // partly_set, set_from_unset, reused_block: read of unset memory
}
CASE(partly_set) {
    int* data;
    cudaMalloc(&data, 32 * sizeof(int));
    cudaMemset(data, 0, bug ? 32 : 32 * sizeof(int));
    accumulate<<<1, 32>>>(data);
}
CASE(set_from_unset) {
    int* source;
    Buffer<int> data(32);
    cudaMalloc(&source, 32 * sizeof(int));
    fill<<<1, 32>>>(source, 32 - bug);
    cudaMemcpy(data, source, 32 * sizeof(int), cudaMemcpyDeviceToDevice);
    accumulate<<<1, 32>>>(data);
}
CASE(reused_block) {
    for (int round = 0; round < 2; ++round) {
        int* data;
        cudaMallocAsync(&data, 4, 0);
        if (round == 0 || !bug) cudaMemsetAsync(data, 0, 4);
        accumulate<<<1, 1>>>(data);
        cudaFreeAsync(data, 0);
    }
}

__global__ void tally(int* out, int blocks_that_clear) {
    __shared__ int total;
    if (threadIdx.x == 0 && blockIdx.x < blocks_that_clear) total = 0;
    __syncthreads();
    out[blockIdx.x * 8 + threadIdx.x] = atomicAdd(&total, 1);  // unset_shared: read of unset memory
}
CASE(unset_shared) { tally<<<2, 8>>>(Buffer<int>(16), 2 - bug); }

CASE(unset_download) {
    int *data, host[32];
    cudaMalloc(&data, sizeof host);
    if (!bug) fill<<<1, 32>>>(data, 20);
    cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);  // unset_download: read of unset memory
}

// Structures that go straight between memory and a call, and fixed-size library calls, are seen too.
struct Padded {
    char tag;
    double numbers[4];
};
__device__ __noinline__ Padded next(Padded x) { return ++x.tag, x; }
__global__ void pass_structures(Padded* data, __half* halves, int last) {
    memset(&data[0], 0, sizeof(Padded));
    data[1] = next(data[0]);
    halves[0] = __hadd(__half(data[1].tag), __half(1));
    sincos(float(halves[0]), &data[2].numbers[0], &data[2].numbers[1]);
    data[2].tag = data[2].numbers[1];
    data[3] = next(data[last]);  // structure_argument: read of unset memory
}
CASE(structure_argument) {
    Padded* data;
    __half* halves;
    cudaMalloc(&data, 5 * sizeof *data);
    cudaMalloc(&halves, sizeof *halves);
    pass_structures<<<1, 1>>>(data, halves, bug ? 4 : 1);
}

// No hook sees a call store its result, nor the C library store through a pointer.
__device__ Padded nested(int depth) { return depth ? next(nested(depth - 1)) : Padded{}; }
__device__ Padded (*volatile make_padded)(int) = nested;
__global__ void store_results(Padded* data, double* out, int at) {
    __shared__ Padded own[2];
    if (blockIdx.x == 0) own[1] = make_padded(1);
    own[0] = make_padded(2);
    data[blockIdx.x] = make_padded(3);
    modf(0.5 * at, out + blockIdx.x);
    __syncthreads();
    out[blockIdx.x] += data[blockIdx.x].numbers[1];
    out[blockIdx.x] += own[at].numbers[0];  // unseen_stores: read of unset memory
}
__global__ void only_store(Padded* data) { *data = make_padded(1); }
CASE(unseen_stores) {
    Padded *data, host;
    double* out;
    cudaMalloc(&data, 3 * sizeof *data);
    cudaMallocAsync(&out, 2 * sizeof *out, 0);
    store_results<<<2, 1>>>(data, out, bug);
    only_store<<<1, 1>>>(data + 2);
    cudaMemcpy(&host, data + 2, sizeof host, cudaMemcpyDeviceToHost);
}
