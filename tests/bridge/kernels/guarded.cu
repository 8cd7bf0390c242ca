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

__global__ void insist(int value) {
    assert(value != 1);
    if (value == 2) __trap();
}

__global__ void signal_host(unsigned* word, int at) {
    atomicAdd(word + at, 5u);
}

// nvcc reads the three sums with one load of four.
__global__ void sum_of_three_warps(int* out, const int* x) {
    extern __shared__ int sums[];
    int sum = x[threadIdx.x];
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) *out = sums[0] + sums[1] + sums[2];
}

__global__ void pick(int* out, const int* x, int bytes, int at) {
    static const int zeros[8] = {};
    int own[8];
    memcpy(own, x, bytes);
    *out = own[at] + zeros[at & 7];
}

__global__ void divide(int* x, int at) {
    __shared__ int divisor;
    if (threadIdx.x == 0) divisor = x[at];
    __syncthreads();
    x[threadIdx.x] /= divisor;
}
