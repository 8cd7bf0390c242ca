// Launch syntax, templates, device variables, vector types, and the device's C library.
#include <cassert>
#include <cstddef>
#include <string>

#include "check.h"

static_assert(sizeof(float3) == 12 && alignof(float3) == 4 && alignof(float2) == 8 && alignof(float4) == 16, "");
static_assert(alignof(char2) == 2 && alignof(uchar4) == 4 && alignof(short4) == 8 && alignof(double2) == 16, "");

#if CUDART_VERSION >= 13000 && CUDART_VERSION < 13010
#define LAYOUT(type, size, field, offset) static_assert(sizeof(type) == size && offsetof(type, field) == offset, #type)
LAYOUT(cudaDeviceProp, 1008, totalGlobalMem, 288);
LAYOUT(cudaDeviceProp, 1008, surfaceAlignment, 552);
LAYOUT(cudaDeviceProp, 1008, clusterLaunch, 748);
LAYOUT(cudaFuncAttributes, 144, requiredClusterWidth, 56);
LAYOUT(cudaPointerAttributes, 88, hostPointer, 16);
LAYOUT(cudaMemPoolProps, 88, maxSize, 24);
LAYOUT(cudaLaunchAttribute, 72, val, 8);
LAYOUT(cudaLaunchConfig_t, 56, numAttrs, 48);
#endif

__constant__ float weights[4] = {1, 2, 3, 4}, bias;
__constant__ const int primes[] = {2, 3, 5, 7};
__device__ int counter = 5;
__device__ int* counter_pointer = &counter;
static __device__ struct { int low, high; } limits = {-1, 1};

__device__ int twice(int x) { return 2 * x; }
__device__ int (*operation)(int) = twice;

__global__ void use_variables(float* out) {
    static int calls;
    out[threadIdx.x] = weights[threadIdx.x] * primes[threadIdx.x] + bias + limits.high;
    if (threadIdx.x == 0) *counter_pointer = operation(counter) + ++calls;
}

void check_variables() {
    Buffer<float> out(4);
    const float tail[] = {30, 40}, half = 0.5f;
    OK(cudaMemcpyToSymbol(weights, tail, sizeof tail, 2 * sizeof(float)));
    OK(cudaMemcpyToSymbol(bias, &half, sizeof half));
    use_variables<<<1, 4>>>(out);
    use_variables<<<1, 4>>>(out);
    CHECK(out.read() == std::vector<float>({3.5, 7.5, 151.5, 281.5}), true);
    void* address;
    size_t size;
    int count;
    OK(cudaGetSymbolAddress(&address, counter));
    OK(cudaMemcpy(&count, address, sizeof count, cudaMemcpyDeviceToHost));
    OK(cudaGetSymbolSize(&size, weights));
    CHECK(count, (5 * 2 + 1) * 2 + 2);
    CHECK(size, 16);
}

template <class T, int N>
struct Box { T items[N]; };

namespace outer::inner {
template <class T, int Shift = 0>
__global__ void store(T* out, T value) { *out = value * (1 << Shift); }
}  // namespace outer::inner

template <class B>
__global__ void store_last(int* out, const B box) { *out = box.items[sizeof box.items / sizeof *box.items - 1].items[1]; }
__global__ void pick(int* out, int) { *out = 1; }
__global__ void pick(int* out, const double*) { *out = 2; }
static __global__ void optional(int* __restrict__ out, const int* maybe, char small = 7) { *out = maybe ? *maybe : small; }
template <class F, class... A>
__global__ void apply(F function, A... arguments) { function(arguments...); }

struct Shape {
    __device__ virtual int sides() const { return 0; }
};
struct Square : Shape {
    int length;
    __device__ Square(int length) : length{length} {}
    __device__ int sides() const override { return 4 * length; }
};
struct Perimeter {
    __device__ __noinline__ static int of(const Shape& shape) { return shape.sides(); }
    __device__ __forceinline__ void operator()(int* out, int length) const { *out = of(Square(length)); }
};

#define LAUNCH(kernel, ...) kernel<<<1, 1>>>(__VA_ARGS__)

void check_launches() {
    Buffer<int> out(11);
    const Box<Box<int, 2>, 40> boxes = [] { Box<Box<int, 2>, 40> b{}; b.items[39].items[1] = 9; return b; }();
    void (*table[])(int*, int) = {pick, outer::inner::store<int, 2>};
    outer::inner::store<<<1, 1>>>(out.data, 3);
    if (out.size > 4) ::outer::inner::store<int, (8 >> 2)> <<< dim3(16 >> 4), 1 << 0 >>> (out + 1, 3.9);
    else pick<<<1, 1>>>(out + 1, 0);
    store_last<Box<Box<int, 2>, 40>><<<1, 1, sizeof(Box<Box<char, 1>, 1>), 0>>>(out + 2, boxes);
    pick<<<1, 1>>>(out + 3, 'x');
    LAUNCH(pick, out + 4, static_cast<double*>(nullptr));
    optional<<<1, 1>>>(out + 5, NULL);
    optional<<<1, 1>>>(out + 6, 0, 300 - 200);
    table[1]<<<1, 1>>>(out + 7, 5);
    (*table[0])<<<1, 1>>>(out + 8, 5);
    apply<<<1, 1>>>(Perimeter(), out + 9, 6);
    int *last = out + 10, value = 8;
    void* arguments[] = {&last, &value};
    OK(cudaLaunchKernel((const void*)outer::inner::store<int, 1>, 1, 1, arguments, 0, nullptr));
    const std::vector<int> got = out.read(), want = {3, 12, 9, 1, 2, 7, 100, 20, 1, 24, 16};
    for (size_t n = 0; n < want.size(); ++n) CHECK(got[n], want[n]);
}

template <class T>
__global__ void __launch_bounds__(128, 2) reverse(T* data) {
    __shared__ T fixed[128];
    extern __shared__ __align__(16) unsigned char bytes[];
    T* far = reinterpret_cast<T*>(bytes + 60000);
    fixed[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    far[threadIdx.x] = fixed[127 - threadIdx.x];
    data[threadIdx.x] = far[threadIdx.x];
}

__global__ void fill_vectors(float4* out) {
    const uchar4 bytes = make_uchar4(1, 2, 3, threadIdx.x);
    out[threadIdx.x] = make_float4(bytes.x, bytes.y, bytes.z, bytes.w);
    VERIFY(__ldg(&out[128]).y, 0);
}

void check_large_shared_memory() {
    Buffer<float4> data(129, 0);
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, reverse<float4>));
    CHECK(attributes.sharedSizeBytes, 2048);
    CHECK(attributes.maxThreadsPerBlock, 128);
    CHECK(attributes.maxDynamicSharedSizeBytes, 49152 - 2048);
    OK(cudaFuncSetAttribute(reverse<float4>, cudaFuncAttributeMaxDynamicSharedMemorySize, 62048));
    fill_vectors<<<1, 128>>>(data);
    reverse<<<1, 128, 62048>>>(data.data);
    const std::vector<float4> got = data.read();
    for (int n = 0; n < 128; ++n) CHECK(got[n].z * 1000 + got[n].w, 3000 + 127 - n);
}

// It counts what a device does to it, which is nothing: a kernel gets the bytes of its arguments.
struct Watched {
    int *calls, value;
    __host__ __device__ Watched(int* calls, int value) : calls(calls), value(value) {}
    __host__ __device__ Watched(const Watched& other) : calls(other.calls), value(other.value) { ++*calls; }
    __host__ __device__ ~Watched() { ++*calls; }
};

template <class T>
__global__ void take(char before, T watched, int* out) {
    watched.value += threadIdx.x;
    out[threadIdx.x] = watched.value + before;
}

void check_arguments_with_destructors() {
    int* calls;
    OK(cudaMallocHost(&calls, sizeof *calls));
    Buffer<int> out(128);
    {
        const Watched watched(calls, 7);
        *calls = 0;
        take<Watched><<<1, 64>>>(1, watched, out);
        take<<<1, 64>>>('\2', watched, out + 64);
        const std::vector<int> got = out.read();
        for (int n = 0; n < 128; ++n) CHECK(got[n], 8 + n % 64 + n / 64);
        CHECK(*calls < 64, true);
    }
    OK(cudaFreeHost(calls));
}

__shared__ double outside[100];
template <class T>
extern __shared__ T scratch[];

__device__ double* outside_at(int n) { return &outside[n]; }

__global__ void declare_shared(float* out) {
    __shared__ struct __align__(16) { float x, y, z; } before[2];
    __shared__ struct { float x, y, z; } __align__(16) after[3];
    before[threadIdx.x].z = after[threadIdx.x].z = *outside_at(threadIdx.x) = scratch<float>[threadIdx.x] = threadIdx.x;
    __syncthreads();
    const int other = 1 - threadIdx.x;
    out[threadIdx.x] = before[other].z + after[other].z + *outside_at(other) + scratch<float>[other];
    VERIFY(sizeof before * 100 + sizeof after, 3248);
}

template <class T, int N = 2>
__shared__ T fixed_scratch[N];

__global__ void use_shared_templates() {
    scratch<int>[0] = 1, fixed_scratch<int>[1] = 2, fixed_scratch<int, 3>[1] = 3;
    VERIFY((scratch<int>[0] * 100 + fixed_scratch<int, 2>[1] * 10 + fixed_scratch<int, 3>[1]), 123);
}

void check_shared_declarations() {
    Buffer<float> out(2);
    use_shared_templates<<<1, 1, sizeof(int)>>>();
    declare_shared<<<1, 2, 2 * sizeof(float)>>>(out);
    CHECK(out.read() == std::vector<float>({4, 0}), true);
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, declare_shared));
    CHECK(attributes.sharedSizeBytes, 800 + 32 + 48);
}

__global__ void use_library() {
    int* mine = static_cast<int*>(malloc(4 * sizeof(int)));
    int* other = new int[4];
    memset(mine, 1, 4 * sizeof(int));
    memcpy(other, mine, threadIdx.x % 4 * sizeof(int) + sizeof(int));
    VERIFY(other[threadIdx.x % 4], 0x01010101);
    free(mine);
    delete[] other;
    void* volatile too_large = malloc(1ull << 33);
    VERIFY(too_large == nullptr, true);
    assert(threadIdx.x < blockDim.x);
    const long long before = clock64();
    VERIFY(clock64() >= before, true);
}

__global__ void greet(double x) { VERIFY(printf("%s %5.2f %c %llx%%\n", "device", x, 'q', 1ull << 40), 4); }

void check_printf() {
    FILE* capture = tmpfile();
    fflush(stdout);
    const int terminal = dup(1);
    dup2(fileno(capture), 1);
    greet<<<1, 2>>>(3.14159);
    printf("host\n");
    const cudaError_t status = cudaDeviceSynchronize();
    fflush(stdout);
    dup2(terminal, 1);
    char text[200] = {};
    rewind(capture);
    CHECK(fread(text, 1, sizeof text - 1, capture) > 0 && status == cudaSuccess, true);
    CHECK(strcmp(text, "host\ndevice  3.14 q 10000000000%\ndevice  3.14 q 10000000000%\n"), 0);
}

int main() {
    check_variables();
    check_launches();
    check_large_shared_memory();
    check_arguments_with_destructors();
    check_shared_declarations();
    CHECK(cudaDeviceBlockingSync, cudaDeviceScheduleBlockingSync);
    use_library<<<2, 8>>>();
    OK(cudaDeviceSynchronize());
    check_printf();
    return verdict();
}
