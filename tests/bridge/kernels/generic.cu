// Templates over types and constants.
#include <cuda_bf16.h>

template <class T, int TILE> __global__ void transpose(T* out, const T* input, int rows, int columns) {
    __shared__ T tile[TILE][TILE + 1];
    const int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    if (top + y < rows && left + x < columns) tile[y][x] = input[(top + y) * columns + left + x];
    __syncthreads();
    if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}

// `out` may be `a` or `b`, so none is `__restrict__`.
template <class T> __global__ void add(T* out, const T* a, const T* b, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}

template <bool NEGATE, class Index, int WIDTH, int BIAS>
__global__ void row_sums(int* sums, const int (*rows)[WIDTH], Index n) {
    const Index i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int sum = BIAS;
    for (int column = 0; column < WIDTH; column++) sum += rows[i][column];
    sums[i] = NEGATE ? -sum : sum;
}
