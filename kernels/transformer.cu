// The kernels of one decoding step of a GPT-2 model, around its matrix products. They store `T` and compute in float.
//
// The step's position and token are on the device, so that one graph serves every step. Since they could be anything,
// each is clamped before it is used as an index.
#include <cuda_bf16.h>

#include <cmath>
#include <cstddef>

constexpr int THREADS = 256;  // in a block of `normalize` and `attend`
constexpr int HEAD = 64;      // the width of an attention head
constexpr int CONTEXT = 1024, WIDEST = 1024;

// Gives every thread of the block the combination of all their values.
template <class Combine> __device__ float across_block(float value, Combine combine) {
  __shared__ float warps[THREADS / 32];
  for (int distance = 16; distance > 0; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  __syncthreads();  // The last call's readers have finished.
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = warps[0];
  for (int warp = 1; warp < THREADS / 32; warp++) value = combine(value, warps[warp]);
  return value;
}

__device__ float block_sum(float value) { return across_block(value, [](float a, float b) { return a + b; }); }
__device__ float block_max(float value) { return across_block(value, [](float a, float b) { return fmaxf(a, b); }); }

template <class To, class From> __global__ void convert(To* to, const From* from, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) to[i] = To(float(from[i]));
}

// x = the token's embedding + the position's.
template <class T>
__global__ void embed(T* x, size_t width, const T* of_tokens, size_t token_cells, const T* of_positions, const unsigned* token,
                      const unsigned* position) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = *token % (token_cells / width);
  if (i < width) x[i] = T(float(of_tokens[row * width + i]) + float(of_positions[*position % CONTEXT * width + i]));
}

// Adds the `pending` bias of the product that last wrote `x`, and then takes the layer norm. Launch one block.
// A step's time goes on waiting for memory, so all the loads come first, and the rest is in registers.
template <class T> __global__ void normalize(T* out, T* x, const T* pending, const T* gain, const T* bias, int width) {
  constexpr int EACH = WIDEST / THREADS;
  T loaded[EACH][4] = {};
#pragma unroll
  for (int k = 0; k < EACH; k++) {
    const int i = k * THREADS + threadIdx.x;
    if (i < width) loaded[k][0] = x[i], loaded[k][1] = gain[i], loaded[k][2] = bias[i];
    if (i < width && pending) loaded[k][3] = pending[i];
  }
  float values[EACH], sum = 0, squares = 0;
#pragma unroll
  for (int k = 0; k < EACH; k++) sum += values[k] = float(T(float(loaded[k][0]) + float(loaded[k][3])));
  const float mean = block_sum(sum) / width;
#pragma unroll
  for (int k = 0; k < EACH; k++)
    if (int(k * THREADS + threadIdx.x) < width) squares += (values[k] - mean) * (values[k] - mean);
  const float scale = rsqrtf(block_sum(squares) / width + 1e-5f);
#pragma unroll
  for (int k = 0; k < EACH; k++) {
    const int i = k * THREADS + threadIdx.x;
    if (i < width) x[i] = T(values[k]), out[i] = T((values[k] - mean) * scale * float(loaded[k][1]) + float(loaded[k][2]));
  }
}

// Appends this position's key and value to the cache, and attends to all positions so far. Launch a block for each head.
// A head's cache holds its keys with the positions side by side, and its values with the features side by side, so that
// neighbouring threads read neighbouring elements of both.
template <class T> __global__ void attend(T* out, size_t width, const T* qkv, const T* bias, T* cache, const unsigned* position) {
  __shared__ float query[HEAD], weights[CONTEXT], sums[THREADS];
  const int now = *position % CONTEXT, feature = threadIdx.x % HEAD, group = threadIdx.x / HEAD;
  T *const keys = cache + size_t(blockIdx.x) * 2 * CONTEXT * HEAD, *const values = keys + CONTEXT * HEAD;
  if (group < 3) {
    const size_t at = group * width + size_t(blockIdx.x) * HEAD + feature;
    const T own = T(float(qkv[at]) + float(bias[at]));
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

// x = GELU(x + bias), in GPT-2's form with a tanh.
template <class T> __global__ void activate(T* x, const T* bias, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float sum = float(x[i]) + float(bias[i]);
  x[i] = T(0.5f * sum * (1 + tanhf(0.7978845608f * (sum + 0.044715f * sum * sum * sum))));
}

// Appends the chosen token to the text, and moves on. Launch one thread.
__global__ void append(unsigned* text, const unsigned* token, unsigned* position) { text[(*position)++ % CONTEXT] = *token; }
