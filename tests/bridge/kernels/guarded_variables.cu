// Launches that share a `static mut` depend on each other, and so would get each other's faults. The test expects these lines.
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
