// Doubles each of the `n` elements of `x`, with one thread for each. Or it would: `<=` lets in one thread too many.
__global__ void double_wrong(int* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) x[i] *= 2;
}

// The same, mended.
__global__ void double_right(int* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= 2;
}
