// A template's instance, a launcher and a module's kernel, each called `times` times from C++.
#include <cuda.h>
#include <dlfcn.h>

#include "declared.cuh"

extern "C" int peer_generic(const float* a, const float* b, float* c, size_t n, size_t times, cudaStream_t stream) {
  for (size_t i = 0; i < times; i++) add_generic<float><<<1, n, 0, stream>>>(a, b, c, n);
  return cudaGetLastError();
}

extern "C" int peer_host(const float* a, const float* b, float* c, size_t n, size_t times, cudaStream_t stream) {
  for (size_t i = 0; i < times; i++)
    if (cudaError_t error = run_add(a, b, c, n, stream)) return error;
  return 0;
}

// The driver's function of this name. The benchmarks link only the runtime.
#define DRIVER(name) reinterpret_cast<decltype(&name)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name))

static CUfunction loaded;

extern "C" int peer_load(const void* cubin) {
  CUmodule module;
  if (CUresult error = DRIVER(cuModuleLoadData)(&module, cubin)) return error;
  return DRIVER(cuModuleGetFunction)(&loaded, module, "add_plain");
}

extern "C" int peer_module(const float* a, const float* b, float* c, size_t n, size_t times, cudaStream_t stream) {
  static const auto launch = DRIVER(cuLaunchKernel);
  void* arguments[] = {&a, &b, &c, &n};
  for (size_t i = 0; i < times; i++)
    if (CUresult error = launch(loaded, 1, 1, 1, n, 1, 1, 0, stream, arguments, nullptr)) return error;
  return 0;
}
