// Where a GPU's result is not that of the same code on a CPU. A test that compares the two must fail here too.
#include <cuda_fp16.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "check.h"

constexpr int N = 4096;

__host__ __device__ inline float fraction(int n) { return (noise(n) % 1000003 + 1) / 1000003.0f; }
__host__ __device__ inline float both(float a, float b, float c) { return a * b + c; }
inline __device__ __attribute__((always_inline)) float forced(float a, float b, float c) { return a * b + c; }
__device__ __attribute__((noinline)) float apart(float a, float b, float c) { return a * b + c; }

__global__ void multiply_add(const float* x) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float fused = fmaf(x[i], x[i + 1], x[i + 2]);
    VERIFY(x[i] * x[i + 1] + x[i + 2], fused);
    VERIFY(both(x[i + 1], x[i + 2], x[i]), fmaf(x[i + 1], x[i + 2], x[i]));
    VERIFY([&] { return forced(x[i], x[i + 1], x[i + 2]); }(), fused);
    VERIFY(apart(x[i], x[i + 1], x[i + 2]), fused);
    VERIFY(__fmul_rn(x[i], x[i + 2]) + x[i + 1], __fadd_rn(float(double(x[i]) * x[i + 2]), x[i + 1]));
}

void check_products() {
    std::vector<float> host(N + 2);
    for (int i = 0; i < N + 2; ++i) host[i] = fraction(i);
    Buffer<float> x(N + 2);
    OK(cudaMemcpy(x, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice));
    multiply_add<<<N / 128, 128>>>(x);
    OK(cudaDeviceSynchronize());
#if defined(__x86_64__) && !defined(__FMA__)
    // The host's side of the same file still rounds twice.
    int different = 0;
    for (int i = 0; i < N; ++i) different += both(host[i], host[i + 1], host[i + 2]) != fmaf(host[i], host[i + 1], host[i + 2]);
    CHECK(different > N / 20, true);
#endif
}

__global__ void evaluate(double* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float x = fraction(i);
    out[4 * i] = expf(x), out[4 * i + 1] = sinf(x), out[4 * i + 2] = cosf(x), out[4 * i + 3] = pow(double(x), 1.7);
    VERIFY(log2f(1 << i % 20), i % 20);
}

// Close to the host's results, and not always equal.
void check_functions() {
    Buffer<double> out(4 * N);
    evaluate<<<N / 128, 128>>>(out);
    const std::vector<double> got = out.read();
    int different[4] = {};
    for (int i = 0; i < 4 * N; ++i) {
        const float x = fraction(i / 4);
        const double host[] = {expf(x), sinf(x), cosf(x), pow(double(x), 1.7)};
        CHECK(fabs(got[i] / host[i % 4] - 1) < (i % 4 < 3 ? 4e-7 : 1e-15), true);
        different[i % 4] += got[i] != host[i % 4];
    }
    for (int count : different) CHECK(count > 0, true);
}

__global__ void compact(int* out, int* count, bool after_barrier) {
    if (after_barrier) __syncthreads();
    out[atomicAdd(count, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}

void check_order(int blocks, int threads, bool after_barrier) {
    Buffer<int> out(blocks * threads), count(1, 0);
    compact<<<blocks, threads>>>(out, count, after_barrier);
    std::vector<int> order = out.read();
#ifdef __CUDA_SIM__  // A GPU may keep the order by chance.
    CHECK(std::is_sorted(order.begin(), order.end()), false);
#endif
    std::sort(order.begin(), order.end());
    for (int i = 0; i < blocks * threads; ++i) CHECK(order[i], i);
}

// Blocks start roughly in order, which scans in one pass count on.
__global__ void follow(volatile int* done) {
    while (blockIdx.x && !done[blockIdx.x - 1]) {}
    done[blockIdx.x] = 1;
}

// The values come from memory, so that no compiler knows them.
struct Edges {
    float zero = 0, one = 1, infinity = INFINITY, denormal = 1e-40f;
};

__global__ void leave_domains(const Edges* edges, float* sum) {
    const float zero = edges->zero, one = edges->one, infinity = edges->infinity;
    VERIFY(isnan(__powf(-1.5f * one, 2 * one)) && isnan(__powf(zero, zero)), true);
    VERIFY(__fdividef(1e38f * one, 1e38f * one), 0);
    VERIFY(isnan(__fdividef(infinity, 1e38f * one)), true);
    VERIFY(__sinf(3e9f * one) == 0 && __sinf(1e-7f * one) == 0, true);
    VERIFY(fabsf(__sinf(30000 * one) - sinf(30000 * one)) > 1e-5f, true);
    VERIFY(fabsf(__logf(1.000001f * one) / logf(1.000001f * one) - 1) > 1e-2f, true);

    VERIFY(lrintf(infinity) == LONG_MAX && llround(double(infinity)) == LLONG_MAX && lrint(1e30f * one) == LONG_MAX, true);
    VERIFY(lroundf(zero * infinity) == LONG_MIN && lrintf(2.5f * one) == 2 && lroundf(-2.5f * one) == -3, true);
    VERIFY(signbit(fminf(zero, -zero)) && signbit(fminf(-zero, zero)), true);
    VERIFY(signbit(fmax(double(zero), -double(zero))) || signbit(fmax(-double(zero), double(zero))), false);
    VERIFY(int(__half(infinity)) == INT_MAX && unsigned(__half(-1.5f * one)) == 0, true);

    __shared__ float shared_sum;
    shared_sum = 0;
    atomicAdd(sum, edges->denormal), atomicAdd(&shared_sum, edges->denormal);
    VERIFY(*sum == 0 && shared_sum == edges->denormal, true);
}

void check_domains() {
    const Edges host;
    Buffer<Edges> edges(1);
    OK(cudaMemcpy(edges, &host, sizeof host, cudaMemcpyHostToDevice));
    Buffer<float> sum(1, 0);
    leave_domains<<<1, 1>>>(edges, sum);
    OK(cudaDeviceSynchronize());
}

int main() {
    check_domains();
    check_products();
    check_functions();
    for (int blocks : {2, 3, 21}) check_order(blocks, 1, false);
    for (int threads : {64, 100, 1024}) check_order(1, threads, false), check_order(1, threads, true);
    Buffer<int> done(37, 0);
    follow<<<37, 1>>>(done);
    CHECK(done.read().back(), 1);
    return verdict();
}
