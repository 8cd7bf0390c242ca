// A module's text. The build also compiles it ahead of time, as PTX and as a fatbin.
#include <cstdint>

#ifndef STEP
#define STEP 1
#endif

__constant__ int offset;
namespace tally {
__device__ unsigned calls;
}

__global__ void advance(int32_t* x, const int32_t* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += STEP * y[i] + offset;
    if (i == 0) atomicAdd(&tally::calls, 1u);
}

// Launch one block, with shared memory for all the elements.
extern "C" __global__ void reverse(int* data, int n) {
    extern __shared__ int staged[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = data[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) data[i] = staged[n - 1 - i];
}
