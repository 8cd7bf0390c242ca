// A whole program, as a tutorial would have it: kernels, a host launcher, a global and a main. Launch with one thread.
#include <cstdio>

int launches = 0;

__global__ void mark(int* out) { out[0] = 2; }
template <class T> __global__ void stamp(T* out) { out[0] = 20; }
extern "C" __global__ void unmangled(int* data, int) { data[0] = 30; }

extern "C" int mark_from_host() {
    int* out = nullptr;
    int result = 0;
    cudaMalloc(&out, sizeof(int));
    mark<<<1, 1>>>(out);
    launches++;
    cudaMemcpy(&result, out, sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(out);
    return result;
}

int main() { std::printf("%d\n", mark_from_host()); }
