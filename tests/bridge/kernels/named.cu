// Kernels whose declarations name aliases, constants and types of other modules.
#include <cuComplex.h>

#include "shared.cuh"

enum Sign { Minus = -1, Plus = 1 };

__global__ void apply(double* data, int n, Transform transform, Sign sign) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] = sign * (transform.mode == Mode::kScale ? data[i] * transform.amount : data[i] + transform.amount);
}

__global__ void weigh(double* out, const double (*windows)[4], const Weights* weights, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = 0;
    for (int tap = 0; tap < 4; tap++) out[i] += windows[i][tap] * weights->taps[tap];
}

__global__ void rotate(cuFloatComplex* data, cuFloatComplex by, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) data[i] = cuCmulf(data[i], by);
}

// It has the layout and the members of `thrust::complex<double>`.
struct alignas(16) Complex {
    double parts[2];
    __host__ __device__ double imag() const { return parts[1]; }
};

__global__ void imaginary(double* out, const Complex* input) { out[threadIdx.x] = input[threadIdx.x].imag(); }
