// Reports what the build's options gave it. Launch with one thread.
#include <cstring>
#include <settings.cuh>

__global__ void report(int* out) {
    constexpr int list[] = {LIST};
    out[0] = base, out[1] = PLAIN, out[2] = FLAG, out[3] = list[1], out[4] = from_other_file(6), out[5] = __cplusplus / 100;
}

extern "C" int openmp_threads() {
    int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
    threads += host_helper();
    return threads;
}

extern "C" const char* defined_text() { return TEXT; }
