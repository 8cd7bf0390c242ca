#include <cstdio>

// Each thread prints who it is. The lines appear, in no fixed order, when the host next waits for the device.
__global__ void hello() { printf("Hello from block %u, thread %u\n", blockIdx.x, threadIdx.x); }
