#include <cstddef>
#include <cstdint>

__constant__ uint32_t offset;

// data[i] += offset, wrapping. Launch one thread.
__global__ void add_offset(uint32_t* data, size_t n) {
  for (size_t i = 0; i < n; ++i) data[i] += offset;
}
