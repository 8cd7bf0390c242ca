// The kernels of one decoding step of a GPT-2 model, beside the products that BLAS does. They store `T` and compute in float.
//
// The step's position and token are on the device, so that one graph serves every step. Since they could be anything,
// each is clamped before it is used as an index.
#include <cuda_bf16.h>

#include <cmath>
#include <cstddef>

#include "pack.cuh"

constexpr int THREADS = 256;  // in a block of `attend`
constexpr int HEAD = 64;      // the width of an attention head
constexpr int CONTEXT = 1024;

template <class Combine> __device__ float across_warp(float value, Combine combine) {
  for (int distance = 16; distance > 0; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

// Gives every thread of the block the combination of all their values.
template <class Combine> __device__ float across_block(float value, Combine combine) {
  __shared__ float warps[THREADS / 32];
  value = across_warp(value, combine);
  __syncthreads();  // The last call's readers have finished.
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = warps[0];
  for (int warp = 1; warp < THREADS / 32; warp++) value = combine(value, warps[warp]);
  return value;
}

__device__ float warp_sum(float value) { return across_warp(value, [](float a, float b) { return a + b; }); }
__device__ float block_sum(float value) { return across_block(value, [](float a, float b) { return a + b; }); }
__device__ float block_max(float value) { return across_block(value, [](float a, float b) { return fmaxf(a, b); }); }

template <class T> __global__ void convert(T* to, const float* from, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) to[i] = T(from[i]);
}

// x = the token's embedding + the position's.
template <class T>
__global__ void embed(T* x, size_t width, const T* of_tokens, size_t token_cells, const T* of_positions, const unsigned* token,
                      const unsigned* position) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = *token % (token_cells / width);
  if (i < width) x[i] = T(float(of_tokens[row * width + i]) + float(of_positions[*position % CONTEXT * width + i]));
}

// out = weights * LayerNorm(x) + bias, through GPT-2's GELU if `activates`. Launch a warp for each row of the weights.
// It also starts the next residual sum, `carry` = x + `carry_bias`, to which BLAS then adds a product.
//
// For one token, a kernel takes longer to start and to wait for memory than to work. So each warp takes the norm anew, in the
// same pass as its product: the sum of w ((x - mean) scale gain + shift) splits into three sums that need no mean.
template <class Out, class T>
__global__ void project(Out* out, size_t rows, const T* weights, const T* bias, bool activates, const T* x, const T* gain,
                        const T* shift, int width, T* carry, const T* carry_bias) {
  constexpr int EACH = Pack<T>::width;
  const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = thread / 32;
  if (row >= rows) return;
  const float added = bias ? float(bias[row]) : 0;
  float sum = 0, squares = 0, of_x = 0, of_gain = 0, of_shift = 0;
#pragma unroll 3
  for (int i = thread % 32 * EACH; i < width; i += 32 * EACH) {
    const auto load = [=](const T* from) { return *reinterpret_cast<const Pack<T>*>(from + i); };
    const Pack<T> ws = load(weights + row * width), xs = load(x), gains = load(gain), shifts = load(shift);
#pragma unroll
    for (int k = 0; k < EACH; k++) {
      const float w = float(ws.at[k]), value = float(xs.at[k]), gained = w * float(gains.at[k]);
      sum += value, squares += value * value;
      of_x += gained * value, of_gain += gained, of_shift += w * float(shifts.at[k]);
    }
  }
  const float mean = warp_sum(sum) / width, scale = rsqrtf(fmaxf(warp_sum(squares) / width - mean * mean, 0) + 1e-5f);
  const float y = warp_sum(scale * (of_x - mean * of_gain) + of_shift) + added;
  if (thread % 32 == 0) out[row] = Out(activates ? 0.5f * y * (1 + tanhf(0.7978845608f * (y + 0.044715f * y * y * y))) : y);
  if (carry && thread < size_t(width)) carry[thread] = T(float(x[thread]) + float(carry_bias[thread]));
}

// Appends this position's key and value to the cache, and attends to all positions so far. Launch a block for each head.
// A head's cache holds its keys with the positions side by side, and its values with the features side by side, so that
// neighbouring threads read neighbouring elements of both.
template <class T> __global__ void attend(T* out, size_t width, const T* qkv, T* cache, const unsigned* position) {
  __shared__ float query[HEAD], weights[CONTEXT], sums[THREADS];
  const int now = *position % CONTEXT, feature = threadIdx.x % HEAD, group = threadIdx.x / HEAD;
  T *const keys = cache + size_t(blockIdx.x) * 2 * CONTEXT * HEAD, *const values = keys + CONTEXT * HEAD;
  if (group < 3) {
    const T own = qkv[group * width + size_t(blockIdx.x) * HEAD + feature];
    if (group == 0) query[feature] = float(own) * 0.125f;  // 1 / sqrt(HEAD)
    else (group == 1 ? keys[feature * CONTEXT + now] : values[now * HEAD + feature]) = own;
  }
  __syncthreads();

  float most = -INFINITY, total = 0, sum = 0;
  for (int past = threadIdx.x; past <= now; past += THREADS) {
    float score = 0;
#pragma unroll
    for (int i = 0; i < HEAD; i++) score += query[i] * float(keys[i * CONTEXT + past]);
    most = fmaxf(most, weights[past] = score);
  }
  most = block_max(most);
  for (int past = threadIdx.x; past <= now; past += THREADS) total += weights[past] = expf(weights[past] - most);
  total = block_sum(total);

#pragma unroll 32
  for (int past = group; past <= now; past += THREADS / HEAD) sum += weights[past] * float(values[past * HEAD + feature]);
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (group > 0) return;
  for (int other = 1; other < THREADS / HEAD; other++) sum += sums[other * HEAD + feature];
  out[size_t(blockIdx.x) * HEAD + feature] = T(sum / total);
}

// Appends the chosen token to the text, and moves on. Launch one thread.
__global__ void append(unsigned* text, const unsigned* token, unsigned* position) { text[(*position)++ % CONTEXT] = *token; }
