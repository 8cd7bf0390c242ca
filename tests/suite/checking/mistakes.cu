// Kernels whose mistakes a parameter turns on, and right ones that reach memory in unusual ways.
#include <cassert>
#include <cstdint>

// x[i] = 7 for i from `first` to `last`, both included.
__global__ void set_range(uint32_t* x, int first, int last) {
  const int i = first + int(threadIdx.x);
  if (i <= last) x[i] = 7;  // the stray write
}

// to[0] = from[at].
__global__ void pick(const uint32_t* from, uint32_t* to, int at) {
  to[0] = from[at];  // the stray read
}

__global__ void write_input(const uint32_t* input) {
  const_cast<uint32_t*>(input)[0] = 7;  // the write through const
}

__device__ uint32_t limit;
__global__ void write_limit() {
  limit = 7;  // the write to the variable
}

// Reverses 64 elements.
__global__ void reverse(uint32_t* data, bool waits) {
  __shared__ uint32_t tile[64];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = data[threadIdx.x];
  if (waits) __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];  // the early read
}

__global__ void expect_nonzero(const uint32_t* x) {
  assert(x[0] != 0);  // the assertion
}

// Each writes x[0], and one element through another pointer.
struct Target {
  uint32_t* address;
};
__global__ void through_pointer(uint32_t* x, uint32_t* raw) { x[0] = *raw = 1; }
__global__ void through_struct(uint32_t* x, Target target) { x[0] = *target.address = 2; }
__global__ void through_table(uint32_t* x, const uint64_t* table) { x[0] = *reinterpret_cast<uint32_t*>(table[0]) = 3; }
