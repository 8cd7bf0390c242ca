// Checks for programs that nvcc and the simulator both compile. Every mismatch is printed, and the run goes on.
#pragma once

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static int host_failures;
static __device__ int device_failures;

#define CHECK(actual, expected) \
    do { \
        const double got_ = double(actual), want_ = double(expected); \
        if (got_ != want_) ++host_failures, printf("%s:%d: %s is %.17g, not %.17g\n", __FILE__, __LINE__, #actual, got_, want_); \
    } while (0)

#define OK(call) CHECK(call, cudaSuccess)

// The call must fail, and leave its error for `cudaGetLastError` to clear.
#define FAILS(call, error) \
    do { \
        const cudaError_t status_ = (call), left_ = cudaGetLastError(); \
        CHECK(status_, error); \
        CHECK(left_, status_); \
    } while (0)

// `CHECK` for device code.
#define VERIFY(actual, expected) \
    do { \
        const double got_ = double(actual), want_ = double(expected); \
        if (got_ != want_ && atomicAdd(&device_failures, 1) < 200) \
            printf("%s:%d: thread %u: %s is %.17g, not %.17g\n", __FILE__, __LINE__, threadIdx.x, #actual, got_, want_); \
    } while (0)

// A well-mixed function of `n`, as random data that host and device agree on.
__host__ __device__ inline unsigned long long noise(unsigned long long n) {
    n = (n + 1) * 0x9e3779b97f4a7c15ull;
    n = (n ^ n >> 31) * 0xd6e8feb86659fd93ull;
    return n ^ n >> 29;
}

// Device memory, filled with a byte.
template <class T>
struct Buffer {
    T* data;
    size_t size;

    explicit Buffer(size_t size, int byte = 0xa5) : size(size) {
        OK(cudaMalloc(&data, size * sizeof(T)));
        OK(cudaMemset(data, byte, size * sizeof(T)));
        OK(cudaStreamSynchronize(0));
    }
    Buffer(const Buffer&) = delete;
    ~Buffer() { cudaFree(data); }
    operator T*() const { return data; }

    std::vector<T> read() const {
        std::vector<T> host(size);
        OK(cudaMemcpy(host.data(), data, size * sizeof(T), cudaMemcpyDeviceToHost));
        return host;
    }
};

// Holds a stream until the host lets it go, or for at most some ten seconds.
static __global__ void wait_for(volatile int* flag) {
    for (const long long start = clock64(); !*flag && clock64() - start < 15000000000;) {}
}

struct Gate {
    int* flag;

    explicit Gate(cudaStream_t stream) {
        OK(cudaMallocHost(&flag, sizeof *flag));
        *flag = 0;
        wait_for<<<1, 1, 0, stream>>>(flag);
    }
    void open() { *static_cast<volatile int*>(flag) = 1; }
    ~Gate() { open(), cudaDeviceSynchronize(), cudaFreeHost(flag); }
};

// Runs this program again with other arguments, and returns its exit status. Under the `cuda-sim` command, the
// command line before `--` compiles the program.
inline int run_again(std::vector<const char*> arguments) {
    static char line[1 << 16];
    FILE* file = fopen("/proc/self/cmdline", "r");
    const size_t length = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    std::vector<const char*> words = {line};
#ifdef __CUDA_SIM__
    for (char* word = line + strlen(line) + 1; word < line + length && strcmp(word, "--"); word += strlen(word) + 1)
        words.push_back(word);
    words.push_back("--");
#endif
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.push_back(nullptr);
    pid_t child;
    int status = -1;
    fflush(stdout);
    if (length && !posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, const_cast<char**>(words.data()), environ))
        waitpid(child, &status, 0);
    return status;
}

inline int verdict() {
    int failures = -1;
    OK(cudaDeviceSynchronize());
    OK(cudaGetLastError());
    OK(cudaMemcpyFromSymbol(&failures, device_failures, sizeof failures));
    printf("%d mismatches\n", host_failures + failures);
    return host_failures + failures != 0;
}
