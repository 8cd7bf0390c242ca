// Particles in a periodic cube, which is cut into 2^bits cells along each axis. A coordinate is a 32-bit fraction of the
// side: it wraps by itself, its top bits are its cell, and distances are exact.
#include <cuComplex.h>

#include <cstddef>
#include <cstdint>

__device__ uint32_t cell_of(uint32_t x, uint32_t y, uint32_t z, int bits) {
  return ((z >> (32 - bits) << bits | y >> (32 - bits)) << bits) | x >> (32 - bits);
}

// Pushes the particles along x, so that they bunch into `waves` sheets, and finds the cell of each.
__global__ void bunch(uint3* positions, uint32_t* cells, size_t n, int waves, int bits) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= n) return;
  uint3& p = positions[i];
  p.x += uint32_t(int32_t(sinpif(waves * (p.x * 0x1p-31f)) * 0x1p29f / waves));
  cells[i] = cell_of(p.x, p.y, p.z, bits);
}

// The particles of cell c are those from starts[c] to starts[c + 1].
struct CellList {
  const uint3* positions;
  uint32_t n;
  const uint32_t* starts;
  int bits;
};

// Counts the other particles that are nearer than a cell's side, which can only be in the 27 cells around.
__global__ void count_neighbours(uint32_t* neighbours, CellList list) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= list.n) return;
  const uint3 own = list.positions[i];
  const uint32_t side = 1u << (32 - list.bits);
  const auto squared = [](uint32_t difference) { return uint64_t(int64_t(int32_t(difference)) * int32_t(difference)); };
  uint32_t count = 0;
  for (uint32_t near = 0; near < 27; near++) {
    const uint32_t cell = cell_of(own.x + (near % 3 - 1) * side, own.y + (near / 3 % 3 - 1) * side, own.z + (near / 9 - 1) * side, list.bits);
    for (uint32_t j = list.starts[cell], end = min(list.starts[cell + 1], list.n); j < end; j++) {
      const uint3 other = list.positions[j];
      count += j != i && squared(own.x - other.x) + squared(own.y - other.y) + squared(own.z - other.z) < uint64_t(side) * side;
    }
  }
  neighbours[i] = count;
}

// How far each cell's count is above or below the mean.
__global__ void contrast(float* density, const uint32_t* counts, size_t n, float mean) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) density[i] = counts[i] - mean;
}

__global__ void power_of(float* power, const cuFloatComplex* spectrum, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) power[i] = spectrum[i].x * spectrum[i].x + spectrum[i].y * spectrum[i].y;
}
