// Kernels whose blocks work together. Each block has one thread, and owns one element.
#include <cooperative_groups.h>

namespace cg = cooperative_groups;

// Moves each element down one place. Needs a cooperative launch: every block reads before any writes.
__global__ void rotate(int* data) {
    int next = data[(blockIdx.x + 1) % gridDim.x];
    cg::this_grid().sync();
    data[blockIdx.x] = next;
}

#ifndef __CUDA_SIM__
// Gives each block's place in its cluster, or -1 on a GPU that has no clusters.
__global__ void cluster_ranks(int* out) {
#if __CUDA_ARCH__ >= 900
    out[blockIdx.x] = cg::this_cluster().block_rank();
#else
    out[blockIdx.x] = -1;
#endif
}
#endif
