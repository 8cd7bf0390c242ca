// Prints the sum of ten terms. With an argument, one thread too many runs.
#include <cuda_runtime.h>

#include <cstdio>
#include <numeric>

void launch_fill(int* out, int threads);

int main(int count, char**) {
    int *data, host[10];
    cudaMalloc(&data, sizeof host);
    launch_fill(data, 9 + count);
    const cudaError_t status = cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
    printf("%s %d\n", cudaGetErrorName(status), std::accumulate(host, host + 10, 0));
}
