// The ways in which existing CUDA code is written.
#include <cuComplex.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <device_launch_parameters.h>
#include <math_constants.h>

#include <algorithm>
#include <atomic>
#include <complex>
#include <iostream>
#include <memory>
#include <numeric>
#include <random>

#include "check.h"

using namespace std;

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600
#else
__device__ double atomicAdd(double*, double);
#endif

// Dynamic shared memory for a template, whose instances must not disagree on one array's type.
template <class T>
struct Scratch {
    __device__ inline operator T*() {
        extern __shared__ int words[];
        return (T*)words;
    }
};

extern __shared__ float file_scope[];
__shared__ int block_total;

template <class T, unsigned Threads>
__global__ void __launch_bounds__(Threads) block_sums(const T* __restrict__ in, T* __restrict__ out, unsigned n) {
    T* sums = Scratch<T>();
    const unsigned t = threadIdx.x;
    sums[t] = 0;
    for (unsigned i = blockIdx.x * Threads + t; i < n; i += Threads * gridDim.x) sums[t] += in[i];
#pragma unroll
    for (unsigned step = Threads / 2; step; step >>= 1) {
        __syncthreads();
        if (t < step) sums[t] += sums[t + step];
    }
    if (t == 0) out[blockIdx.x] = sums[0];
}

template <int Tile>
__global__ void multiply(float* c, const float* a, const float* b, int n) {
    const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * Tile + y, column = blockIdx.x * Tile + x;
    float sum = 0;
    for (int start = 0; start < n; start += Tile) {
        __shared__ float left[Tile][Tile];
        __shared__ float right[Tile][Tile + 1];
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < Tile; ++k) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__device__ static float atomicMax(float* address, float value) {
    int old = *(int*)address;
    while (value > __int_as_float(old)) {
        const int assumed = old;
        if ((old = atomicCAS((int*)address, assumed, __float_as_int(value))) == assumed) break;
    }
    return __int_as_float(old);
}

inline __host__ __device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
inline __host__ __device__ void operator*=(float3& a, float k) { a = make_float3(a.x * k, a.y * k, a.z * k); }

struct __align__(16) Particle {
    float3 place;
    __half charge;
    __host__ __device__ static constexpr int dimensions() { return 3; }
    __device__ Particle& operator+=(const float3& step) { return place = place + step, *this; }
};

struct Settings {
    float3 wind;
    int steps;
};
namespace config {
__constant__ Settings settings;
}
__device__ __constant__ unsigned char order[3] = {2, 0, 1};
enum class Mode { drift, rest };

__device__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

extern "C" __global__ void step_particles(Particle* particles, float* farthest, Mode mode, int* any_moved) {
    static const float scales[] = {1, 2, 4};
    Particle particle = particles[threadIdx.x];
    switch (mode) {
    case Mode::drift:
        __shared__ volatile int seen;
        if (threadIdx.x == 0) seen = Particle::dimensions(), block_total = factorial(4), file_scope[0] = CUDART_PI_F;
        __syncthreads();
        for (int step = 0; step < config::settings.steps; ++step) particle += config::settings.wind;
        particle.place *= scales[order[threadIdx.x % seen]];
        *any_moved = 1;
        break;
    case Mode::rest:
        return;
    }
    particle.charge = __float2half(min(block_total, 30) + max(floorf(file_scope[0]), 1.0f));
    particles[threadIdx.x] = particle;
    atomicMax(farthest, particle.place.x);
    const cuDoubleComplex z = cuCdiv(cuCmul(make_cuDoubleComplex(1, 2), make_cuDoubleComplex(3, 4)), make_cuDoubleComplex(0, 2));
    VERIFY(cuCreal(z) * 100 + cuCimag(cuConj(z)) + cuCabsf(make_cuComplex(3, 4)), 502.5);
}

// Each block waits for the sum of those before it.
__global__ void running_totals(const int* in, int* out, volatile int* ready, int* tickets) {
    const int block = atomicAdd(tickets, 1);
    if (block > 0) while (!ready[block - 1]) {}
    __threadfence();
    out[block] = in[block] + (block > 0 ? out[block - 1] : 0);
    __threadfence();
    ready[block] = 1;
}

template <class T>
void upload(const Buffer<T>& to, const vector<T>& from) {
    OK(cudaMemcpy(to, from.data(), from.size() * sizeof(T), cudaMemcpyHostToDevice));
}

int main() {
    mt19937 random(7);
    const int n = 48;
    vector<float> a(n * n), b(n * n);
    for (auto* matrix : {&a, &b}) generate(matrix->begin(), matrix->end(), [&] { return float(random() % 17); });
    const auto left = make_shared<Buffer<float>>(n * n), right = make_shared<Buffer<float>>(n * n);
    Buffer<float> product(n * n), partial(3);
    upload(*left, a);
    upload(*right, b);
    dim3 blockDim(16, 16), gridDim(n / blockDim.x, n / blockDim.y);
    multiply<16><<<gridDim, blockDim>>>(product, *left, *right, n);
    const vector<float> c = product.read();
    for (int i = 0; i < n * n; ++i) {
        float sum = 0;
        for (int k = 0; k < n; ++k) sum += a[i / n * n + k] * b[k * n + i % n];
        CHECK(c[i], sum);
    }

    int grid, block;
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, block_sums<float, 128>));
    CHECK(grid > 0 ? block : 0, 128);
    block_sums<float, 128><<<3, 128, 128 * sizeof(float)>>>(*left, partial, n * n);
    const vector<float> sums = partial.read();
    CHECK(accumulate(sums.begin(), sums.end(), 0.0), accumulate(a.begin(), a.end(), 0.0));

    const Settings settings = {{1, 0, 0}, 5};
    Buffer<Particle> particles(60, 0);
    Buffer<float> farthest(1, 0);
    Buffer<int> any_moved(1, 0);
    OK(cudaMemcpyToSymbol(config::settings, &settings, sizeof settings));
    step_particles<<<1, 60, 4>>>(particles, farthest, Mode::drift, any_moved);
    CHECK(farthest.read()[0] + any_moved.read()[0], 21);
    CHECK(particles.read()[59].place.x + float(particles.read()[59].charge), 10 + 27);

    vector<int> numbers(200);
    generate(numbers.begin(), numbers.end(), [&] { return random() % 100; });
    Buffer<int> in(200), out(200), ready(200, 0), tickets(1, 0);
    upload(in, numbers);
    running_totals<<<200, 1>>>(in, out, ready, tickets);
    partial_sum(numbers.begin(), numbers.end(), numbers.begin());
    CHECK(out.read() == numbers, true);

    // Host code's own atomics pass through the simulator too.
    atomic<short> small{5};
    short expected = 4;
    CHECK(small.compare_exchange_strong(expected, 9) * 100 + expected, 5);
    CHECK(small.compare_exchange_strong(expected, -9), true);
    CHECK(small.fetch_sub(1), -9);
    CHECK(small.exchange(3) + left.use_count(), -9);
    return verdict();
}
