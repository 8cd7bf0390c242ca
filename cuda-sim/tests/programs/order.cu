// Prints the order in which warps ran.
#include "cases.h"

__global__ void announce() {
    if (threadIdx.x % warpSize == 0) printf("%u.%u ", blockIdx.x, threadIdx.x / warpSize);
}

CASE(order) {
    announce<<<16, 256>>>();
    OK(cudaDeviceSynchronize());
}
