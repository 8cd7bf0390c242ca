// Kernels for the guard's tests, which expect these line numbers. None checks its indices.
#include <cassert>

template <class T, int STRIDE> __global__ void scatter(T* out, const T* x, int shift, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i * STRIDE + shift] = x[i];
}

struct Inner {
    const int* charge;
    int n;
};

struct Particles {
    Inner inner;
    int* position;
    const short* velocity;
};

__global__ void drift(Particles p, const int* bias, int extra) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.inner.n) p.position[i] += p.velocity[i + extra] * p.inner.charge[i] + *bias;
}

__global__ void overwrite(const int* x, int value) {
    *const_cast<int*>(x) = value;
}

__global__ void read_wide(int* out, const unsigned char* bytes, int at) {
    *out = *reinterpret_cast<const int*>(bytes + at);
}

__global__ void rotate(int* data, int by) {
    __shared__ int tile[64];
    tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[threadIdx.x == 63 ? by : threadIdx.x + 1];
}

namespace tables {
__constant__ int weights[4];
}
static __device__ unsigned long long calls;

__global__ void weigh(int* out, const int* x, int n, int last) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = x[i] * tables::weights[i == n - 1 ? last : i % 4];
    atomicAdd(&calls, 1ull);
}

__global__ void insist(int value) {
    assert(value != 1);
    if (value == 2) __trap();
}

__global__ void signal_host(unsigned* word, int at) {
    atomicAdd_system(word + at, 5u);
}
