#include <cstddef>
#include <cstdint>

namespace {

constexpr int depth = 8;                       // the most sweeps in a pass, and so the halo on each side
constexpr int each = 4;                        // columns that a thread holds
constexpr int useful = 32 * each - 2 * depth;  // columns that a warp writes

using Bits = unsigned long long;
using Row = double[each];

// What one sweep keeps of the rows that have passed through it.
struct Stage {
  Row centre;       // the last row that it was given
  Row partial;      // right + left + above, for that row
  double residual;  // the largest change so far, with its sign
};

// The bits of |x| order as the numbers do, with NaN above them all. `fmax` would drop a NaN.
__device__ Bits magnitude(double x) { return Bits(__double2hiint(x) & 0x7fffffff) << 32 | unsigned(__double2loint(x)); }

// Whether |x| is below about 1e285, so that no sweep can make an infinity or a NaN of it. A double's high word, read as a
// float, orders as the double does, and comparing that leaves the double unit to the sweeps.
__device__ bool is_moderate(double x) { return fabsf(__int_as_float(__double2hiint(x))) < 1e36f; }

__device__ void load(Row& row, const double* from) {
#pragma unroll
  for (int c = 0; c < each; c += 2) {
    const double2 pair = *reinterpret_cast<const double2*>(from + c);
    row[c] = pair.x, row[c + 1] = pair.y;
  }
}

__device__ void store(double* to, const Row& row) {
#pragma unroll
  for (int c = 0; c < each; c += 2) *reinterpret_cast<double2*>(to + c) = make_double2(row[c], row[c + 1]);
}

// Gives a stage its next row, and replaces that with the row before it, one sweep later. In the `plain` case every cell
// moves and is moderate, which takes half the instructions. Tests are joined with `&`, since branches would keep the stages
// from overlapping.
template <bool plain>
__device__ __forceinline__ void advance(Stage& stage, Row& row, const bool (&column_moves)[each], bool row_moves, bool is_right) {
  const double left = __shfl_up_sync(~0u, row[each - 1], 1), right = __shfl_down_sync(~0u, row[0], 1);
  Row result;
#pragma unroll
  for (int c = 0; c < each; c++) {
    // A plain `*` could be fused into the next sum, which changes subnormal results.
    const double old = stage.centre[c], mean = __dmul_rn(0.25, stage.partial[c] + row[c]), change = mean - old;
    const bool moves = plain | (column_moves[c] & row_moves);
    result[c] = moves ? mean : old;
    const bool is_larger = plain ? fabs(change) > fabs(stage.residual) : magnitude(change) > magnitude(stage.residual);
    stage.residual = is_right & moves & is_larger ? change : stage.residual;
    stage.partial[c] = (c + 1 < each ? row[c + 1] : right) + (c > 0 ? row[c - 1] : left) + old;
  }
#pragma unroll
  for (int c = 0; c < each; c++) stage.centre[c] = row[c], row[c] = result[c];
}

}  // namespace

// Does `sweeps` Jacobi iterations, at most 8, on the `rows` rows of `now`, whose outermost cells stay fixed. Writes the
// `count` rows from `first` on to `next`, and raises residuals[t] to the bits of the largest change in iteration t, in those
// rows and in some others of `now`. Rows are `pitch` apart, a multiple of 4. Launch blocks of one warp: x covers the width in
// strips of 112 columns, with two blocks more, and y the `count` rows in bands of `band`.
//
// One sweep for each pass over memory would be bound by memory. Here a warp walks down its strip, and each row that it
// loads falls through 8 stages in registers. Stage t is one sweep: given row y it can finish row y - 1, which it hands to
// stage t + 1. Neighbours to the side come by shuffle. A warp cannot know what lies past its strip and band, and that
// error creeps in by one cell a sweep, so it computes 8 more on each side and throws them away. Each cell that it keeps
// has been through the same operations as in the plain method.
__global__ void __launch_bounds__(32, 8)
    jacobi(const double* __restrict__ now, double* __restrict__ next, int width, int pitch, int rows, int first, int count,
           int band, Bits* residuals, int sweeps) {
  // The first and the last strip hold fixed cells, and so are slower. Two blocks share each of their bands.
  const int block = blockIdx.x, strips = gridDim.x - 2, strip = min(max(block - 1, 0), strips - 1);
  const int top = first + int(blockIdx.y) * band, bottom = min(top + band, first + count), middle = (top + bottom) / 2;
  const int begin = block == 1 || block == strips + 1 ? middle : top, end = block == 0 || block == strips ? middle : bottom;
  const int offset = int(threadIdx.x) * each - depth, x = strip * useful + offset;
  const bool keeps = offset >= 0 && offset < useful && x < width;

  bool column_moves[each], all_move = true;
#pragma unroll
  for (int c = 0; c < each; c++) all_move &= column_moves[c] = unsigned(x + c - 1) < unsigned(max(width - 2, 0));
  bool is_plain = sweeps == depth && __all_sync(~0u, all_move);

  // Rows go two at a time, which saves moving them from register to register. Cells outside the grid are read from its
  // edge instead. They are never used, since the edge does not move.
  const double* column = now + min(max(x, 0), pitch - each);
  const int last = min(end + depth, rows) - 1;
  const auto address = [=](int y) { return column + size_t(min(max(y, 0), last)) * pitch; };
  Row ahead[2];
  const auto fetch = [&](int y) {
#pragma unroll
    for (int r = 0; r < 2; r++) {
      load(ahead[r], address(y + r));
#ifndef __CUDA_SIM__
      // There are no registers left to load further ahead.
      asm volatile("prefetch.global.L2 [%0];" : : "l"(address(y + r + 6)));
#endif
    }
  };

  Stage stages[depth] = {};
  fetch(begin - depth);
#pragma unroll 1
  for (int y = begin - depth; y < end + depth; y += 2) {
    Row row[2];
    bool all_moderate = true;
#pragma unroll
    for (int r = 0; r < 2; r++)
#pragma unroll
      for (int c = 0; c < each; c++) all_moderate &= is_moderate(row[r][c] = ahead[r][c]);
    fetch(y + 2);
    is_plain &= __all_sync(~0u, all_moderate);

    // Stage t gives right rows once 2t + 2 have been loaded. Those of another band may be measured twice.
    const int given = y - (begin - depth);
    if (is_plain & (y > depth) & (y < last)) {
#pragma unroll
      for (int t = 0; t < depth; t++)
#pragma unroll
        for (int r = 0; r < 2; r++) advance<true>(stages[t], row[r], column_moves, true, given >= 2 * t + 2);
    } else {
#pragma unroll
      for (int t = 0; t < depth; t++)
#pragma unroll
        for (int r = 0; r < 2; r++) {
          const int finished = y + r - t - 1;
          const bool row_moves = (t < sweeps) & (finished > 0) & (finished < rows - 1);
          advance<false>(stages[t], row[r], column_moves, row_moves, (given >= 2 * t + 2) & (y + r < end + depth));
        }
    }
#pragma unroll
    for (int r = 0; r < 2; r++)
      if (const int done = y + r - depth; keeps && done >= begin && done < end) store(next + size_t(done - first) * pitch + x, row[r]);
  }

#pragma unroll
  for (int t = 0; t < depth; t++) {
    Bits residual = keeps ? magnitude(stages[t].residual) : 0;
    for (int step = 16; step > 0; step /= 2) residual = max(residual, __shfl_down_sync(~0u, residual, step));
    if (threadIdx.x == 0 && t < sweeps) atomicMax(residuals + t, residual);
  }
}
