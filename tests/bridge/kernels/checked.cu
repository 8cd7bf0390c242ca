// Kernels whose launches have conditions.

// Reverses the data through shared memory. Needs one block, with room for n ints.
__global__ void reverse(int* data, int n) {
    extern __shared__ int staged[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = data[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) data[i] = staged[n - 1 - i];
}

struct Shape { unsigned sides[2]; };

// Each writes the first element only, from any launch.
template <class A, class B> __global__ void accept(unsigned char* out, A, B) {
    if (blockIdx.x == 0 && threadIdx.x == 0) out[0] = 1;
}

#ifndef __CUDA_SIM__
__global__ void lane(unsigned* out) { asm("mov.u32 %0, %%laneid;" : "=r"(out[threadIdx.x])); }
#endif
