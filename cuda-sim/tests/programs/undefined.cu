// Operations that C++ leaves undefined. A comment names the case and the start of its report.
#include <cooperative_groups.h>

#include <climits>

#include "cases.h"

#ifdef __NVCC__
#pragma nv_diag_suppress set_but_not_used
#endif

static __device__ int result;

template <class... P, class... A>
void run(void (*kernel)(P...), A... arguments) {
    kernel<<<1, 1>>>(arguments...);
    cudaDeviceSynchronize();
}

__global__ void keep(int at, int from) {
    float top[4] = {};
    top[at] = 1;  // just_past_local, far_past_local, before_local: out-of-bounds access
    result = top[from];
}
CASE(just_past_local) { run(keep, bug ? 5 : 3, 0); }
CASE(far_past_local) { run(keep, bug ? 39 : 0, 1); }
CASE(before_local) { run(keep, bug ? -1 : 0, 1); }

inline __device__ int peek(const int* values, int at) {
    return values[at];  // local_through_pointer: out-of-bounds access
}
__global__ void lend(int at) {
    const int values[3] = {at, 2 * at, 3 * at};
    result = peek(values, at);
}
CASE(local_through_pointer) { run(lend, bug ? 3 : 2); }

__global__ void look_up(int at) {
    static const int primes[] = {2, 3, 5, 7};
    __shared__ int rows[2][4];
    rows[0][at + 2] = 1;
    result = primes[at];  // past_constant: out-of-bounds access
}
CASE(past_constant) { run(look_up, bug ? 4 : 3); }

__global__ void shift(int left, int right) {
    result = (1u << left) - 1;  // shift_by_32: shift out of range, of `unsigned int` by 32 bits
    result += -8ll >> right;    // shift_by_negative: shift out of range
}
CASE(shift_by_32) { run(shift, bug ? 32 : 31, 63); }
CASE(shift_by_negative) { run(shift, 0, bug ? -1 : 0); }

__global__ void convert(float x, double y) {
    result = int(x);        // cast_nan, cast_too_large: conversion out of range, of a `float` that `int` cannot hold
    result ^= unsigned(y);  // cast_negative: conversion out of range
}
CASE(cast_nan) { run(convert, bug ? NAN : -2e9f, 0); }
CASE(cast_too_large) { run(convert, bug ? 3e9f : 2e9f, 3e9); }
CASE(cast_negative) { run(convert, 0, bug ? -1.5 : -0.5); }

template <class T>
__global__ void divide(T a, T b, T* out) {
    *out = a / b + a % b;  // divide_by_zero: division by zero
}
template <class T>
void check_division(T a, T b, T expected) {
    Buffer<T> out(1);
    run(divide<T>, a, b, out.data);
    if (b) CHECK(out.read()[0] == expected, true);
}
// The kernel goes on after either, as on a GPU.
CASE(divide_by_zero) {
    check_division<int>(7, bug ? 0 : 2, 4);
    check_division<unsigned char>(7, bug ? 0 : 2, 4);
    check_division<size_t>(7, bug ? 0 : 2, 4);
    check_division<int>(INT_MIN, -1, INT_MIN);
    check_division<long>(LONG_MIN, -1, LONG_MIN);
    check_division<long>(-9, -1, 9);
    OK(cudaDeviceSynchronize());
}

__global__ void print(size_t n, int way) {
    if (way == 1) printf("%zu\n", n);       // print_size: bad format for printf, at `%z`
    if (way == 2) printf("%.*f\n", 2, 0.5);  // print_precision: bad format for printf, at `%.*`
    if (way == 0) printf("%.0s%*.0llu", "known", 0, 0ull);
}
CASE(print_size) { run(print, 7, bug); }
CASE(print_precision) { run(print, 7, 2 * bug); }

__global__ void cut(unsigned size) {
    cooperative_groups::tiled_partition(cooperative_groups::this_thread_block(), size).sync();  // tile_of_3, tile_of_64: a tile's size
}
CASE(tile_of_3) { run(cut, bug ? 3 : 4); }
CASE(tile_of_64) { run(cut, bug ? 64 : 32); }

__global__ void meet(bool whole_grid) {
    if (whole_grid) cooperative_groups::this_grid().sync();  // ordinary_launch: a grid's barrier needs a cooperative launch
}
CASE(ordinary_launch) { run(meet, bug); }

#ifndef __NVCC__  // nvcc refuses this.
__host__ __device__ void start() {
    shift<<<1, 1>>>(0, 0);  // launch_from_either_side: dynamic parallelism
}
__global__ void parent() { start(); }
CASE(launch_from_either_side) { bug ? run(parent) : (start(), void(cudaDeviceSynchronize())); }
#endif

__device__ __noinline__ int descend(int depth) {
    volatile int frame[64] = {depth};
    return depth ? descend(depth - 1) + frame[0] : 0;
}
__global__ void recurse(int depth) { result = descend(depth); }
CASE(stack_overflow) { run(recurse, bug ? 1 << 20 : 3); }

__global__ void sprawl() {
    volatile char frame[800 << 10];
    frame[threadIdx.x] = 1;
}
CASE(huge_frame) { bug ? run(sprawl) : run(recurse, 0); }

__global__ void call(void (*function)()) {
    if (function) function();
}
CASE(bad_function) { run(call, reinterpret_cast<void (*)()>(bug ? 8 : 0)); }

// The simulator's handler must leave the host's own crashes as they were.
CASE(host_crash) {
    run(recurse, 3);
    if (bug) abort();
}
