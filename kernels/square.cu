#include <cstddef>
#include <cstdint>

// Squares each cell of a row-major matrix in place, wrapping on overflow. Launch a 2D grid that covers the width.
//
// x runs along a row, so that a warp reads neighbours. A grid is at most 65,535 blocks high, so threads stride down the
// rows. They take them four at a time, to have that many loads in flight.
__global__ void square(int64_t* matrix, size_t width, size_t height) {
  constexpr int each = 4;
  const size_t x = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  const size_t stride = size_t(gridDim.y) * blockDim.y * each;
  if (x >= width) return;
  for (size_t y = (size_t(blockIdx.y) * blockDim.y + threadIdx.y) * each; y < height; y += stride) {
    uint64_t cell[each];
#pragma unroll
    for (int k = 0; k < each; k++) cell[k] = y + k < height ? matrix[(y + k) * width + x] : 0;
#pragma unroll
    for (int k = 0; k < each; k++) {
      if (y + k < height) matrix[(y + k) * width + x] = int64_t(cell[k] * cell[k]);
    }
  }
}
