// out[i] = x[at[i]] for i < n, with one thread for each. Nothing checks the indices.
__global__ void gather(int* out, const int* x, const int* at, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[at[i]];
}
