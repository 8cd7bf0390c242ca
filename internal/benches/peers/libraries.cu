// The libraries as a C++ program calls them: with a handle, a plan and scratch memory that it made beforehand.
//
// cuBLAS and cuFFT are those that cuda-libs has loaded. Their few types are written out, so that this needs no headers.
#include <dlfcn.h>

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

template <class... Arguments> static auto function(std::initializer_list<const char*> files, const char* name) {
  void* library = nullptr;
  for (const char* file : files) library = library ? library : dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
}

template <class... Arguments> static int cublas(const char* name, Arguments... arguments) {
  return function<Arguments...>({"libcublas.so.13", "libcublas.so.12"}, name)(arguments...);
}

template <class... Arguments> static int cufft(const char* name, Arguments... arguments) {
  return function<Arguments...>({"libcufft.so.12", "libcufft.so.11"}, name)(arguments...);
}

extern "C" int peer_cublas_start(void** handle, cudaStream_t stream) {
  return cublas("cublasCreate_v2", handle) || cublas("cublasSetStream_v2", *handle, stream);
}

// c = a b for square matrices in row-major order, with sums in float.
extern "C" int peer_gemm(void* handle, int n, bool is_bf16, const void* a, const void* b, void* c, size_t times) {
  static const auto gemm = function<void*, int, int, int, int, int, const float*, const void*, int, int, const void*, int, int,
                                    const float*, void*, int, int, int, int>({"libcublas.so.13", "libcublas.so.12"}, "cublasGemmEx");
  constexpr int AS_IS = 0, COMPUTE_32F = 68, ANY_ALGORITHM = -1;
  const int type = is_bf16 ? CUDA_R_16BF : CUDA_R_32F;
  const float one = 1, zero = 0;
  for (size_t i = 0; i < times; i++)
    if (int status = gemm(handle, AS_IS, AS_IS, n, n, n, &one, b, type, n, a, type, n, &zero, c, type, n, COMPUTE_32F, ANY_ALGORITHM))
      return status;
  return 0;
}

extern "C" int peer_cufft_start(int* plan, int n, cudaStream_t stream) {
  constexpr int COMPLEX_TO_COMPLEX = 0x29;
  return cufft("cufftPlan2d", plan, n, n, COMPLEX_TO_COMPLEX) || cufft("cufftSetStream", *plan, stream);
}

extern "C" int peer_fft(int plan, const void* input, void* output, size_t times) {
  static const auto execute = function<int, const void*, void*, int>({"libcufft.so.12", "libcufft.so.11"}, "cufftExecC2C");
  for (size_t i = 0; i < times; i++)
    if (int status = execute(plan, input, output, -1)) return status;
  return 0;
}

// Sorts a fresh copy of `input`. An even number of passes leaves the result in `keys`.
extern "C" int peer_sort(const uint32_t* input, uint32_t* keys, uint32_t* spare, int n, void* scratch, size_t bytes, cudaStream_t stream) {
  cub::DoubleBuffer<uint32_t> both(keys, spare);
  return cudaMemcpyAsync(keys, input, n * sizeof *keys, cudaMemcpyDefault, stream) ||
         cub::DeviceRadixSort::SortKeys(scratch, bytes, both, n, 0, 32, stream) || both.selector;
}

extern "C" int peer_scan(const uint32_t* input, uint32_t* output, int n, void* scratch, size_t bytes, cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSum(scratch, bytes, input, output, n, stream);
}
