// cuBLAS and cuFFT as a C++ program calls them. Each case has a bug and a corrected twin, marked as in `races.cu`.
#include <cublas_v2.h>
#include <cufft.h>

#include <complex>

#include "cases.h"

using Complex = std::complex<double>;

// Small whole numbers, whose sums and products are exact in every type.
template <class T>
struct Numbers : Buffer<T> {
    std::vector<T> host;

    Numbers(int count, int seed) : Buffer<T>(count) {
        for (int n = 0; n < count; ++n) host.push_back(T(float(int(noise(seed * 1000 + n) % 9) - 4)));
        OK(cublasSetVector(count, sizeof(T), host.data(), 1, this->data, 1));
        OK(cudaDeviceSynchronize());
    }
};

__global__ void negate(float* data) {
    data[threadIdx.x] = -data[threadIdx.x];  // product, transform: race between streams
}

static void check_vectors(cublasHandle_t handle) {
    Numbers<double> x(20, 1), y(30, 2), on_device(2, 3);
    const double half = 0.5;
    double dot = 0, squares = 0, sizes = 0, got;
    OK(cublasDaxpy(handle, 10, &half, x, -2, y, 3));
    OK(cublasDscal(handle, 20, &half, x, 1));
    for (int n = 0; n < 10; ++n) y.host[3 * n] += x.host[18 - 2 * n] / 2;
    for (int n = 0; n < 20; ++n) dot += x.host[n] / 2 * y.host[n], squares += y.host[n] * y.host[n], sizes += fabs(y.host[n]);
    CHECK(y.read() == y.host, true);
    OK(cublasDdot(handle, 20, x, 1, y, 1, &got));
    CHECK(got, dot);
    OK(cublasDasum(handle, 20, y, 1, &got));
    CHECK(got, sizes);
    OK(cublasDnrm2(handle, 20, y, 1, &got));
    CHECK(fabs(got - sqrt(squares)) < 1e-12, true);

    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasDdot(handle, 20, x, 1, y, 1, on_device));
    OK(cublasDcopy(handle, 1, y + 1, 1, on_device + 1, 1));
    OK(cublasDscal(handle, 1, on_device, on_device + 1, 1));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    OK(cublasGetVector(1, sizeof got, on_device + 1, 1, &got, 1));
    CHECK(got, dot * y.host[1]);
}

// `multiply` must give `c = 2 * transpose(a) * b - c`, for a 5 by 3 `a` and a 5 by 4 `b`. Every column has 6 elements.
template <class In, class Out, class Multiply>
static void check_product(int columns, Multiply multiply) {
    Numbers<In> a(18, 4), b(24, 5);
    Numbers<Out> c(24, 6);
    OK(multiply(a.data, b.data, c.data));
    const std::vector<Out> got = c.read();
    for (int n = 0; n < 24; ++n) {
        const bool is_inside = n % 6 < 3 && n / 6 < columns;
        float sum = is_inside ? -float(c.host[n]) : float(c.host[n]);
        for (int k = 0; k < 5 && is_inside; ++k) sum += 2 * float(a.host[n % 6 * 6 + k]) * float(b.host[n / 6 * 6 + k]);
        CHECK(float(got[n]), sum);
    }
}

CASE(product) {
    cublasHandle_t h;
    OK(cublasCreate(&h));
    check_vectors(h);
    const float two = 2, less = -1;
    const double wide[] = {2, -1};
    const __half narrow[] = {2.f, -1.f};
    const auto N = CUBLAS_OP_N, T = CUBLAS_OP_T;
    check_product<float, float>(4, [&](auto a, auto b, auto c) { return cublasSgemm(h, T, N, 3, 4, 5, &two, a, 6, b, 6, &less, c, 6); });
    check_product<double, double>(1, [&](auto a, auto b, auto c) { return cublasDgemv(h, T, 5, 3, wide, a, 6, b, 1, wide + 1, c, 1); });
    check_product<__half, __half>(4, [&](auto a, auto b, auto c) {
        return cublasHgemmStridedBatched(h, T, N, 3, 2, 5, narrow, a, 6, 0, b, 6, 12, narrow + 1, c, 6, 12, 2);
    });
    check_product<__nv_bfloat16, float>(4, [&](auto a, auto b, auto c) {
        return cublasGemmEx(h, T, N, 3, 4, 5, &two, a, CUDA_R_16BF, 6, b, CUDA_R_16BF, 6, &less, c, CUDA_R_32F, 6, CUDA_R_32F, CUBLAS_GEMM_DEFAULT);
    });

    Numbers<float> a(16, 7), c(16, 8);
    CHECK(cublasGemmEx(h, N, N, 2, 2, 2, &two, a, CUDA_R_32F, 2, a, CUDA_R_64F, 2, &less, c, CUDA_R_32F, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          CUBLAS_STATUS_NOT_SUPPORTED);
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) OK(cudaStreamCreate(&stream));
    OK(cublasSetStream(h, streams[0]));
    OK(cublasSgemm(h, N, N, 4, 4, 4, &two, a, 4, a, 4, &less, c, 4));
    negate<<<1, 1, 0, streams[bug]>>>(c);
    OK(cudaDeviceSynchronize());
    OK(cublasDestroy(h));
}

// One element of the spectrum of 3 rows of 10 values, by the definition.
template <class Value>
static Complex spectrum(int u, int v, Value value) {
    Complex sum = 0;
    for (int n = 0; n < 30; ++n) sum += value(n / 10, n % 10) * std::polar(1.0, -2 * M_PI * (u * (n / 10) / 3.0 + v * (n % 10) / 10.0));
    return sum;
}

CASE(transform) {
    cufftHandle plan;
    Numbers<double> in(60, 1), out(60, 2);
    OK(cufftPlan2d(&plan, 3, 10, CUFFT_Z2Z));
    OK(cufftExecZ2Z(plan, (cufftDoubleComplex*)in.data, (cufftDoubleComplex*)out.data, CUFFT_FORWARD));
    OK(cufftDestroy(plan));
    const std::vector<double> whole = out.read();
    const auto complex = [&](int row, int column) { return Complex(in.host[20 * row + 2 * column], in.host[20 * row + 2 * column + 1]); };
    for (int n = 0; n < 30; ++n) CHECK(abs(Complex(whole[2 * n], whole[2 * n + 1]) - spectrum(n / 10, n % 10, complex)) < 1e-11, true);

    // In place, each real row is padded to 6 complex values.
    Numbers<float> data(36, 3);
    OK(cufftPlan2d(&plan, 3, 10, CUFFT_R2C));
    OK(cufftExecR2C(plan, data, (cufftComplex*)data.data));
    OK(cufftDestroy(plan));
    const std::vector<float> half = data.read();
    const auto real = [&](int row, int column) { return Complex(data.host[12 * row + column]); };
    for (int n = 0; n < 18; ++n) CHECK(abs(Complex(half[2 * n], half[2 * n + 1]) - spectrum(n / 6, n % 6, real)) < 1e-4, true);

    int axes[] = {3, 10}, complex_sizes[] = {3, 6};
    Buffer<float> back(30);
    OK(cufftPlanMany(&plan, 2, axes, complex_sizes, 1, 18, axes, 1, 30, CUFFT_C2R, 1));
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) OK(cudaStreamCreate(&stream));
    OK(cufftSetStream(plan, streams[0]));
    OK(cufftExecC2R(plan, (cufftComplex*)data.data, back));
    negate<<<1, 1, 0, streams[bug]>>>(back);
    const std::vector<float> again = back.read();
    for (int n = 1; n < 30; ++n) CHECK(fabs(again[n] / 30 - data.host[n / 10 * 12 + n % 10]) < 1e-5, true);
    OK(cufftDestroy(plan));
    CHECK(cufftPlan1d(&plan, 0, CUFFT_C2C, 1), CUFFT_INVALID_SIZE);
}
