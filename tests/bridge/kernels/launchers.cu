// Host functions that choose their own launch shapes.
#include <stdexcept>
#include <string>

#include "shared.cuh"

__constant__ int bias;

template <class T> __global__ void axpy(T a, const T* x, T* y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] += a * x[i];
}

__global__ void add_bias(int* y, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] += bias;
}

void run_axpy(float a, const float* x, float* y, int n, cudaStream_t stream) {
    axpy<<<4, 128, 0, stream>>>(a, x, y, n);
}

cudaError_t run_axpy(int a, const int* x, int* y, int n, cudaStream_t stream) {
    axpy<<<4, 128, 0, stream>>>(a, x, y, n);
    return cudaGetLastError();
}

namespace library {
template <class T, int TIMES> void repeat(cudaStream_t stream, const T* x, T* y, int n) noexcept {
    for (int i = 0; i < TIMES; i++) axpy<<<2, 64, 0, stream>>>(T(1), x, y, n);
}
}  // namespace library

extern "C" void run_bias(int* y, int n, cudaStream_t stream) { add_bias<<<1, 64, 0, stream>>>(y, n); }

void on_default_stream(const int* x, int* y, int n) { axpy<<<4, 128>>>(5, x, y, n); }

static double amount_of(const Transform& transform, double2 extra) { return transform.amount + extra.y; }

// It queues its work, and then fails in one of five ways.
cudaError_t fail(int way, const int* x, int* y, int n, cudaStream_t stream) {
    axpy<<<4, 128, 0, stream>>>(1, x, y, n);
    if (way == 0) return cudaErrorNotSupported;
    if (way == 1) axpy<<<1, 4096, 0, stream>>>(1, x, y, n);
    if (way == 2) throw std::invalid_argument("no kernel for " + std::to_string(n) + " rows");
    if (way == 3) throw "plain text";
    if (way == 4) throw 4;
    return cudaSuccess;
}

// The second launch goes one element too far.
void overrun(const int* x, int* y, int n, cudaStream_t stream) {
    axpy<<<1, 32, 0, stream>>>(1, x, y, n);
    axpy<<<1, 32, 0, stream>>>(1, x, y, n + 1);
}

// It leaves an error for whoever asks next, as careless code does.
extern "C" void leave_an_error() { (void)cudaSetDevice(-7); }
