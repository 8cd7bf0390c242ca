// The CUDA runtime and the device's built-in functions, for the simulator. Included before every `.cu` file, as by
// nvcc. A `.cpp` file that includes it gets only the runtime and the vector types.
#pragma once

#ifndef __cplusplus
#error "the simulator's CUDA headers are C++: give this file the ending .cpp"
#endif

// These declarations tell the driver program which compiler and target preprocessed the file.
#if defined(__linux__) && defined(__x86_64__)
struct cuda_sim_built_for_x86_64;
#elif defined(__linux__) && defined(__aarch64__)
struct cuda_sim_built_for_aarch64;
#endif
#if defined(__x86_64__) && defined(CUDA_SIM_HOST_HAS_FMA)
struct cuda_sim_built_with_fma;
#endif
#ifdef __clang__
struct cuda_sim_built_by_clang;
#endif

// The standard library has paths of its own for nvcc, which must not be taken.
#pragma push_macro("__CUDACC__")
#undef __CUDACC__
#include <assert.h>
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>
#include <type_traits>
#include <utility>
#pragma pop_macro("__CUDACC__")

#ifdef __CUDACC__
// Host and device code are compiled in one pass, which takes the device's side of each `#ifdef`.
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 900
#endif
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
// The rewriter reads these, so they survive preprocessing.
#define __host__ __host__
#define __global__ __global__
#define __device__ __device__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __managed__
#else
#define __host__
#define __global__
#define __device__
#define __shared__
#define __constant__
#define __managed__
#define __launch_bounds__(...)
#endif

#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define CUDART_CB
#define CUDARTAPI
#define __grid_constant__
#define __forceinline__ __inline__
#define __inline_hint__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif

#include "cuda_sim/vectors.h"
#include "cuda_sim/common.h"
#include "cuda_sim/enums.h"
#include "cuda_sim/structs.h"
#include "cuda_sim/runtime_api.h"
#include "cuda_sim/cuda12.h"
#ifdef __CUDACC__
#include "cuda_sim/builtins.h"
#include "cuda_sim/arguments.h"
#include "cuda_sim/launch.h"
#include "cuda_sim/bits.h"
#include "cuda_sim/simd.h"
#include "cuda_sim/math.h"
#include "cuda_sim/fast_math.h"
#include "cuda_sim/sync.h"
#include "cuda_sim/atomics.h"
#endif
