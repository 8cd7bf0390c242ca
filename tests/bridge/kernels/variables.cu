// A polynomial with its coefficients in constant memory, which counts its evaluations. Needs a thread for every element.
__constant__ int coefficients[3];

namespace tally {
__device__ unsigned long long evaluations;
}

__global__ void polynomial(int* data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    data[i] = (coefficients[2] * data[i] + coefficients[1]) * data[i] + coefficients[0];
    atomicAdd(&tally::evaluations, 1ull);
}
