// Prints the best of five times, in milliseconds, of an add and of a tiled matrix product. It checks both results.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr int COUNT = 1 << 21, SIDE = 192, TILE = 16;

__global__ void add(const float* a, const float* b, float* sum, int count) {
    const int n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n < count) sum[n] = a[n] + b[n];
}

// `side` is a multiple of `TILE`.
__global__ void multiply(const float* a, const float* b, float* product, int side) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < side; start += TILE) {
        left[y][x] = a[row * side + start + x];
        right[y][x] = b[(start + y) * side + column];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    product[row * side + column] = sum;
}

static void require(bool condition, const char* what) {
    if (!condition) fprintf(stderr, "%s failed\n", what), exit(1);
}

template <class Launch>
static double best_time(Launch launch) {
    double best = 1e30;
    for (int round = 0; round < 5; ++round) {
        const auto start = std::chrono::steady_clock::now();
        launch();
        require(cudaDeviceSynchronize() == cudaSuccess, "a kernel");
        best = std::min(best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    return best;
}

int main() {
    float *a, *b, *out;
    for (float** array : {&a, &b, &out}) require(cudaMallocManaged(array, COUNT * sizeof(float)) == cudaSuccess, "an allocation");
    // Small whole numbers make every sum exact.
    for (int n = 0; n < COUNT; ++n) a[n] = rand() % 16, b[n] = rand() % 16;

    printf("add %.1f\n", best_time([&] { add<<<COUNT / 256, 256>>>(a, b, out, COUNT); }));
    for (int n = 0; n < COUNT; ++n) require(out[n] == a[n] + b[n], "the add");

    printf("product %.1f\n", best_time([&] { multiply<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE)>>>(a, b, out, SIDE); }));
    for (int n = 0; n < SIDE * SIDE; ++n) {
        float sum = 0;
        for (int k = 0; k < SIDE; ++k) sum += a[n / SIDE * SIDE + k] * b[k * SIDE + n % SIDE];
        require(out[n] == sum, "the product");
    }
}
