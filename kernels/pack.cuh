// What the kernels that are written for several element types share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace {

// Integers wrap: signed overflow would be undefined.
__device__ inline float plus(float x, float y) { return x + y; }
__device__ inline double plus(double x, double y) { return x + y; }
__device__ inline int32_t plus(int32_t x, int32_t y) { return int32_t(uint32_t(x) + uint32_t(y)); }
__device__ inline int64_t plus(int64_t x, int64_t y) { return int64_t(uint64_t(x) + uint64_t(y)); }

// The elements that one load or store can move.
template <class T> struct alignas(16) Pack {
  static constexpr size_t width = 16 / sizeof(T);
  T at[width];
};

}  // namespace
