__device__ int term(int n);

__global__ void fill(int* out) {
    out[threadIdx.x] = term(threadIdx.x);
}

void launch_fill(int* out, int threads) { fill<<<1, threads>>>(out); }
