// Kernels under each kind of C++ name. Each writes one element a thread, so any launch of at least n threads will do.
#define EACH(i, n) for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < size_t(n); i += size_t(gridDim.x) * blockDim.x)

namespace outer::inner {
__global__ void negate(int* data, size_t n) { EACH(i, n) data[i] = -data[i]; }
} // namespace outer::inner

namespace {
__global__ void hidden(int* data, int n) { EACH(i, n) data[i] ^= 0x55; }
} // namespace

static __global__ void internal(int* data, int n) { EACH(i, n) data[i] ^= 0x33; }

extern "C" __global__ void unmangled(int* data, int n) { EACH(i, n) data[i] ^= 0x0f; }

__global__ void halve(float* __restrict__ out, const float* __restrict__ in, const int n) { EACH(i, n) out[i] = in[i] / 2; }
__global__ void halve(long long* out, const long long* in, int n) { EACH(i, n) out[i] = in[i] / 2; }

template <class T, int Factor> __global__ void times(T* data, unsigned n) { EACH(i, n) data[i] *= Factor; }

// Also in program.cu, with other bodies.
__global__ void mark(int* out) { out[0] = 1; }
template <class T> __global__ void stamp(T* out) { out[0] = 10; }

// Macros with names that generated code might use.
#define T 1
#define Rust 2
#define count 3
#define address 4
