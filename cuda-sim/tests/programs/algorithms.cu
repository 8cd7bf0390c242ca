// Thrust and CUB. Each case has a bug and a corrected twin, marked as in `races.cu`.
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <numeric>

#include "cases.h"

// Enough for several tiles, so that blocks look back at each other's results.
constexpr int COUNT = 20011;

static std::vector<unsigned> random_numbers(int count) {
    std::vector<unsigned> numbers(count);
    for (int n = 0; n < count; ++n) numbers[n] = noise(n);
    return numbers;
}

struct CountOdd {
    unsigned* count;
    bool is_atomic;

    __device__ void operator()(unsigned x) const {
        if (is_atomic) atomicAdd(count, x % 2);
        else *count += x % 2;  // thrust_functor: global-memory race
    }
};

CASE(thrust_functor) {
    std::vector<unsigned> expected = random_numbers(COUNT);
    for (unsigned& number : expected) number %= COUNT;
    thrust::device_vector<unsigned> numbers(expected.begin(), expected.end()), odd(1);
    thrust::sort(numbers.begin(), numbers.end());
    // This works in place, so one block overwrites what an earlier one has read.
    numbers.erase(thrust::unique(numbers.begin(), numbers.end()), numbers.end());
    thrust::inclusive_scan(numbers.begin(), numbers.end(), numbers.begin());
    thrust::for_each(numbers.begin(), numbers.end(), CountOdd{odd.data().get(), !bug});
    std::vector<unsigned> got(numbers.size());
    thrust::copy(numbers.begin(), numbers.end(), got.begin());
    std::sort(expected.begin(), expected.end());
    expected.erase(std::unique(expected.begin(), expected.end()), expected.end());
    std::partial_sum(expected.begin(), expected.end(), expected.begin());
    CHECK(got == expected, true);
    if (!bug) CHECK(unsigned(odd[0]), std::count_if(expected.begin(), expected.end(), [](unsigned x) { return x % 2; }));
}

// Sorts 256 numbers, and stores their running sums and then their total. The steps share one workspace.
__global__ void sort_and_sum(unsigned* data, bool waits) {
    using Sort = cub::BlockRadixSort<unsigned, 128, 2>;
    using Scan = cub::BlockScan<unsigned, 128>;
    using Reduce = cub::BlockReduce<unsigned, 128>;
    __shared__ union { Sort::TempStorage sort; Scan::TempStorage scan; Reduce::TempStorage reduce; } workspace;
    __shared__ unsigned total;
    unsigned own[2] = {data[2 * threadIdx.x], data[2 * threadIdx.x + 1]};
    Sort(workspace.sort).Sort(own);
    __syncthreads();
    const unsigned sum = Reduce(workspace.reduce).Sum(own);
    __syncthreads();
    Scan(workspace.scan).InclusiveSum(own, own);
    if (threadIdx.x == 0) total = sum;  // cub_block: shared-memory race
    if (waits) __syncthreads();
    data[2 * threadIdx.x] = own[0], data[2 * threadIdx.x + 1] = own[1];
    if (threadIdx.x == 127) data[256] = *(volatile unsigned*)&total;  // cub_block: shared-memory race
}

CASE(cub_block) {
    std::vector<unsigned> expected = random_numbers(256);
    Buffer<unsigned> data(257);
    OK(cudaMemcpy(data, expected.data(), 1024, cudaMemcpyHostToDevice));
    sort_and_sum<<<1, 128>>>(data, !bug);
    std::sort(expected.begin(), expected.end());
    std::partial_sum(expected.begin(), expected.end(), expected.begin());
    expected.push_back(expected.back());
    if (!bug) CHECK(data.read() == expected, true);
}

// A merge reads one key past those that it has stored, and drops it. Its workspace is free only after a barrier.
__global__ void sort_and_reuse(unsigned* data, bool waits) {
    using Sort = cub::BlockMergeSort<unsigned, 64, 2>;
    __shared__ union { Sort::TempStorage sort; unsigned words[128]; } workspace;
    unsigned own[2] = {data[2 * threadIdx.x], data[2 * threadIdx.x + 1]};
    Sort(workspace.sort).Sort(own, thrust::less<unsigned>());  // cub_workspace: shared-memory race
    if (waits) __syncthreads();
    *(volatile unsigned*)&workspace.words[threadIdx.x] = 0;  // cub_workspace: shared-memory race
    data[2 * threadIdx.x] = own[0], data[2 * threadIdx.x + 1] = own[1];
}

CASE(cub_workspace) {
    std::vector<unsigned> expected = random_numbers(128);
    Buffer<unsigned> data(128);
    OK(cudaMemcpy(data, expected.data(), 512, cudaMemcpyHostToDevice));
    sort_and_reuse<<<1, 64>>>(data, !bug);
    std::sort(expected.begin(), expected.end());
    if (!bug) CHECK(data.read() == expected, true);
}

struct IsOdd {
    __host__ __device__ bool operator()(unsigned x) const { return x % 2; }
};

__global__ void twice(const unsigned* in, unsigned* out) {
    *out = 2 * *in;  // cub_device: race between streams
}

// A kernel of the library has no line of the program's, so the report names the library's own.
CASE(cub_device) {
    std::vector<unsigned> expected = random_numbers(COUNT);
    Buffer<unsigned> numbers(COUNT), odd(COUNT), results(3);
    OK(cudaMemcpy(numbers, expected.data(), 4 * COUNT, cudaMemcpyHostToDevice));
    OK(cudaDeviceSynchronize());
    expected.erase(std::remove_if(expected.begin(), expected.end(), [](unsigned x) { return x % 2 == 0; }), expected.end());
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) OK(cudaStreamCreate(&stream));
    void* workspace;
    size_t bytes = 1 << 20;
    OK(cudaMalloc(&workspace, bytes));
    OK(cub::DeviceSelect::If(workspace, bytes, numbers.data, odd.data, results.data, COUNT, IsOdd(), streams[0]));
    OK(cub::DeviceReduce::Sum(workspace, bytes, odd.data, results + 1, int(expected.size()), streams[0]));
    twice<<<1, 1, 0, streams[bug]>>>(results + 1, results + 2);
    CHECK(results.read()[0], expected.size());
    CHECK(std::equal(expected.begin(), expected.end(), odd.read().begin()), true);
    if (!bug) CHECK(results.read()[2], 2 * std::accumulate(expected.begin(), expected.end(), 0u));
}
