#include <cstdint>

__device__ uint32_t setting;
