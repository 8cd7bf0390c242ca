// Kernels over each kind of parameter. Each needs a thread for every element.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ inline int position() { return blockIdx.x * blockDim.x + threadIdx.x; }

namespace geometry {
struct Affine {
    float scale;
    double shift;
    bool flip;
};
struct __align__(16) Particle {
    float3 at;
    int tags[2];
};
} // namespace geometry

struct Span {
    int n;
    float* data;
};

enum class Mode : int { keep, clear };

__global__ void transform(double* data, geometry::Affine by, int n) {
    if (int i = position(); i < n) data[i] = (by.flip ? -data[i] : data[i]) * by.scale + by.shift;
}

__global__ void drift(geometry::Particle* particles, float3 by, int n) {
    if (int i = position(); i < n) {
        particles[i].at.x += by.x;
        particles[i].at.z += by.z;
        particles[i].tags[1] = particles[i].tags[0];
    }
}

__global__ void swizzle(uchar4* out, const float4* in, int n) {
    if (int i = position(); i < n) out[i] = make_uchar4(in[i].w, in[i].z, in[i].y, in[i].x);
}

__global__ void widen(float* out, const __half* a, const __nv_bfloat16* b, __half scale, int n) {
    if (int i = position(); i < n) out[i] = __half2float(a[i]) * __half2float(scale) + __bfloat162float(b[i]);
}

__global__ void biased(float* out, const float* bias, float* copy, int n, int biases) {
    if (int i = position(); i < n) {
        out[i] = bias ? bias[i] + biases : -1 - biases;
        if (copy) copy[i] = out[i];
    }
}

__global__ void fill_span(Span span, const float* value) {
    if (int i = position(); i < span.n) span.data[i] = *value;
}

__global__ void row_sums(int* out, const int (*rows)[3], Mode mode, bool twice, int n) {
    if (int i = position(); i < n) out[i] = mode == Mode::clear ? 0 : (rows[i][0] + rows[i][1] + rows[i][2]) << twice;
}

// Launch with one thread.
__global__ void scalars(long long* out, char a, unsigned char b, short c, unsigned short d, long e, unsigned long long f) {
    out[0] = (signed char)a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f;
}

// Its declaration proves the layout of each vector type. Launch with one thread.
struct Vectors {
    char2 a; char3 b; char4 c; uchar2 d; uchar3 e; uchar4 f;
    short2 g; short3 h; short4 i; ushort2 j; ushort3 k; ushort4 l;
    int2 m; int3 n; int4 o; uint2 p; uint3 q; uint4 r;
    longlong2 s; longlong3 t; ulonglong2 u; ulonglong3 v;
    float2 w; float3 x; float4 y; double2 z; double3 aa; __half2 bb; __nv_bfloat162 cc;
};
__global__ void last_vector(float* out, Vectors all) { out[0] = all.aa.z; }
