__device__ int offset = 5;

__device__ int term(int n) { return n * n + offset; }
