// y = a * x + y, with one thread for each element. Spare threads do nothing.
__global__ void saxpy(float a, const float* x, float* y, size_t n) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
