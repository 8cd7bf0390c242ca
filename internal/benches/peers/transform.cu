#include <cub/version.cuh>

#if CUB_VERSION >= 200800
#include <cub/device/device_transform.cuh>

struct Plus {
  __device__ float operator()(float x, float y) const { return x + y; }
};
#endif

// c = a + b with CUB, whose DeviceTransform came with CUDA 12.9.
extern "C" cudaError_t peer_cub_add(const float* a, const float* b, float* c, size_t n, cudaStream_t stream) {
#if CUB_VERSION >= 200800
  return cub::DeviceTransform::Transform(cuda::std::make_tuple(a, b), c, n, Plus{}, stream);
#else
  return cudaErrorNotSupported;
#endif
}
