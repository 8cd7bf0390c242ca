#include <cstddef>
#include <cstdint>

namespace {

constexpr int depth = 8;                       // the most sweeps in a pass, and so the halo on each side
constexpr int each = 4;                        // columns that a thread holds
constexpr int useful = 32 * each - 2 * depth;  // columns that a warp writes

using Bits = unsigned long long;

// What one sweep keeps of the rows that have passed through it.
struct Stage {
  double centre[each];   // the last row that it was given
  double partial[each];  // right + left + above, for that row
  Bits residual;
};

// The bits of |x| order as the numbers do, with NaN above them all. `fmax` would drop a NaN.
__device__ Bits magnitude(double x) { return Bits(__double2hiint(x) & 0x7fffffff) << 32 | unsigned(__double2loint(x)); }

__device__ void load(double (&row)[each], const double* from) {
#pragma unroll
  for (int c = 0; c < each; c += 2) {
    const double2 pair = *reinterpret_cast<const double2*>(from + c);
    row[c] = pair.x, row[c + 1] = pair.y;
  }
}

__device__ void store(double* to, const double (&row)[each]) {
#pragma unroll
  for (int c = 0; c < each; c += 2) *reinterpret_cast<double2*>(to + c) = make_double2(row[c], row[c + 1]);
}

}  // namespace

// Does `sweeps` Jacobi iterations, at most 8, on the `rows` rows of `now`, whose outermost cells stay fixed. Writes the
// `count` rows from `first` on to `next`, and raises residuals[t] to the bits of their largest change in iteration t.
// Rows are `pitch` apart, a multiple of 4. Launch blocks of one warp: x covers the width in strips of 112 columns, and y
// the `count` rows in bands of `band`.
//
// One sweep for each pass over memory would be bound by memory. Here a warp walks down its strip, and each row that it
// loads falls through 8 stages in registers. Stage t is one sweep: given row y it can finish row y - 1, which it hands to
// stage t + 1. Neighbours to the side come by shuffle. A warp cannot know what lies past its strip and band, and that
// error creeps in by one cell a sweep, so it computes 8 more on each side and throws them away. Each cell that it keeps
// has been through the same operations as in the plain method.
__global__ void __launch_bounds__(32, 8)
    jacobi(const double* __restrict__ now, double* __restrict__ next, int width, int pitch, int rows, int first, int count,
           int band, Bits* residuals, int sweeps) {
  const int offset = int(threadIdx.x) * each - depth;
  const int x = int(blockIdx.x) * useful + offset;
  const int begin = first + int(blockIdx.y) * band, end = min(begin + band, first + count);
  const bool keeps = offset >= 0 && offset < useful && x < width;

  // Each test in the loop is one unsigned comparison with a count of rows, which is 0 where the column rules it out. Tests
  // that are the same for the whole warp would become branches, and the stages would no longer overlap.
  const int first_measured = max(begin, 1);
  const unsigned measured = keeps ? max(min(end, rows - 1) - first_measured, 0) : 0;
  unsigned moving[each];
#pragma unroll
  for (int c = 0; c < each; c++) {
    moving[c] = x + c > 0 && x + c < width - 1 ? max(rows - 2, 0) : 0;
#ifndef __CUDA_SIM__
    asm("" : "+r"(moving[c]));  // or the compiler takes the test apart again
#endif
  }

  // Cells outside the grid are read from its edge instead. They are never used, since the edge does not move.
  const double* column = now + min(max(x, 0), pitch - each);
  const int last = min(end + depth, rows) - 1;
  const auto address = [=](int y) { return column + size_t(min(max(y, 0), last)) * pitch; };

  Stage stages[depth] = {};
  double ahead[each];
  load(ahead, address(begin - depth));
#pragma unroll 1
  for (int y = begin - depth; y < end + depth; y++) {
    double row[each];
#pragma unroll
    for (int c = 0; c < each; c++) row[c] = ahead[c];
    load(ahead, address(y + 1));
#ifndef __CUDA_SIM__
    // There are no registers left to load further ahead.
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address(y + 4)));
#endif

#pragma unroll
    for (int t = 0; t < depth; t++) {
      Stage& stage = stages[t];
      const int finished = y - t - 1;
      const unsigned inner_row = t < sweeps ? finished - 1 : ~0u;
      const bool is_measured = unsigned(finished - first_measured) < measured;
      const double left = __shfl_up_sync(~0u, row[each - 1], 1), right = __shfl_down_sync(~0u, row[0], 1);
      double result[each];
#pragma unroll
      for (int c = 0; c < each; c++) {
        // A plain `*` could be fused into the next stage's sum, which changes subnormal results.
        const double old = stage.centre[c], mean = __dmul_rn(0.25, stage.partial[c] + row[c]);
        const bool moves = inner_row < moving[c];
        result[c] = moves ? mean : old;
        const Bits change = magnitude(mean - old);
        stage.residual = is_measured & moves & (change > stage.residual) ? change : stage.residual;
        stage.partial[c] = (c + 1 < each ? row[c + 1] : right) + (c > 0 ? row[c - 1] : left) + old;
      }
#pragma unroll
      for (int c = 0; c < each; c++) stage.centre[c] = row[c], row[c] = result[c];
    }
    if (keeps && y - depth >= begin) store(next + size_t(y - depth - first) * pitch + x, row);
  }

#pragma unroll
  for (int t = 0; t < depth; t++) {
    Bits residual = stages[t].residual;
    for (int step = 16; step > 0; step /= 2) residual = max(residual, __shfl_down_sync(~0u, residual, step));
    if (threadIdx.x == 0 && t < sweeps) atomicMax(residuals + t, residual);
  }
}
