// Features of the language and of NVIDIA's headers that, on the simulator, need the PTX front end.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>

#include "check.h"

namespace cg = cooperative_groups;

__global__ void wide_tiles() {
#if __CUDA_ARCH__ >= 800
    const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    VERIFY(cg::reduce(tile, int(threadIdx.x), cg::plus<int>()), 63 * 32 + threadIdx.x / 64 * 64 * 64);
    tile.sync();
#endif
}

__global__ void copy_as_a_block(const int* in) {
    __shared__ alignas(16) int tile[256];
    const auto block = cg::this_thread_block();
    cg::memcpy_async(block, tile, in, sizeof tile);
    cg::wait(block);
    VERIFY(tile[255 - threadIdx.x], in[255 - threadIdx.x]);
}

__global__ void grow_the_stack(int count) {
    int fixed[8], *grown = (int*)alloca(count * sizeof(int));
    for (int n = 0; n < count; ++n) fixed[n % 8] = grown[n] = n * n;
    VERIFY(grown[threadIdx.x % count] + fixed[(count - 1) % 8], threadIdx.x % count * (threadIdx.x % count) + (count - 1) * (count - 1));
}

__device__ __noinline__ void leave_if(bool condition) {
    if (condition) asm volatile("exit;");
}

__global__ void leave_early(int* count) {
    leave_if(threadIdx.x % 3);
    atomicAdd(count, 1);
}

int main() {
    Buffer<int> numbers(256), count(1, 0);
    std::vector<int> host(256);
    for (int n = 0; n < 256; ++n) host[n] = noise(n);
    OK(cudaMemcpy(numbers, host.data(), 1024, cudaMemcpyHostToDevice));
    // racecheck reports the library's own way of joining a tile's warps.
    const char* tool = getenv("CUDA_SAFE_SANITIZER");
    if (!tool || strcmp(tool, "racecheck")) wide_tiles<<<5, 128>>>();
    copy_as_a_block<<<2, 64>>>(numbers);
    grow_the_stack<<<1, 32>>>(20);
    leave_early<<<2, 100>>>(count);
    CHECK(count.read()[0], 2 * 34);
    return verdict();
}
