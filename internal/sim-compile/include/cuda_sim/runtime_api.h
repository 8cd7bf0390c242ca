// The runtime's functions. The `cuda-sim` crate defines them.
#pragma once

extern "C" void cudaSimCalledFrom(cuda_sim::Line) noexcept;

namespace cuda_sim {
// As a last, default argument, lets a report give the line of a copy. It is empty, so the callee never sees it.
struct Caller {
    Caller(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) { cudaSimCalledFrom({file, line}); }
};
}  // namespace cuda_sim
#define CUDA_SIM_CALLER cuda_sim::Caller = {}

extern "C" {
cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
const char* cudaGetErrorName(cudaError_t);
const char* cudaGetErrorString(cudaError_t);
cudaError_t cudaDriverGetVersion(int*);
cudaError_t cudaRuntimeGetVersion(int*);
cudaError_t cudaProfilerStart();
cudaError_t cudaProfilerStop();

cudaError_t cudaGetDeviceCount(int*);
cudaError_t cudaGetDevice(int*);
cudaError_t cudaSetDevice(int);
cudaError_t cudaGetDeviceFlags(unsigned*);
cudaError_t cudaSetDeviceFlags(unsigned);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int device);
cudaError_t cudaDeviceGetAttribute(int*, cudaDeviceAttr, int device);
cudaError_t cudaDeviceGetPCIBusId(char*, int length, int device);
cudaError_t cudaDeviceGetLimit(size_t*, cudaLimit);
cudaError_t cudaDeviceSetLimit(cudaLimit, size_t);
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache);
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaDeviceReset();
cudaError_t cudaDeviceCanAccessPeer(int*, int device, int peer);
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags);
cudaError_t cudaDeviceDisablePeerAccess(int peer);

cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMalloc(void**, size_t);
cudaError_t cudaMallocPitch(void**, size_t* pitch, size_t width, size_t height);
cudaError_t cudaMallocManaged(void**, size_t, unsigned flags = cudaMemAttachGlobal);
cudaError_t cudaMallocHost(void**, size_t);
cudaError_t cudaHostAlloc(void**, size_t, unsigned flags);
cudaError_t cudaFree(void*);
cudaError_t cudaFreeHost(void*);
cudaError_t cudaHostRegister(void*, size_t, unsigned flags);
cudaError_t cudaHostUnregister(void*);
cudaError_t cudaHostGetDevicePointer(void**, void* host, unsigned flags);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes*, const void*);
cudaError_t cudaMemPrefetchAsync(const void*, size_t, cudaMemLocation, unsigned flags, cudaStream_t = 0);
cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, cudaMemLocation);
cudaError_t cudaGetSymbolAddress(void**, const void* symbol);
cudaError_t cudaGetSymbolSize(size_t*, const void* symbol);
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t*, void*);
cudaError_t cudaIpcOpenMemHandle(void**, cudaIpcMemHandle_t, unsigned flags);
cudaError_t cudaIpcCloseMemHandle(void*);

cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*);
cudaError_t cudaMemPoolDestroy(cudaMemPool_t);
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t*, int device);
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t*, int device);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void* value);
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t, cudaMemPoolAttr, void* value);
cudaError_t cudaMemPoolSetAccess(cudaMemPool_t, const cudaMemAccessDesc*, size_t count);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t keep);
cudaError_t cudaMallocAsync(void**, size_t, cudaStream_t, CUDA_SIM_CALLER);
cudaError_t cudaMallocFromPoolAsync(void**, size_t, cudaMemPool_t, cudaStream_t, CUDA_SIM_CALLER);
cudaError_t cudaFreeAsync(void*, cudaStream_t, CUDA_SIM_CALLER);

cudaError_t cudaMemcpy(void* to, const void* from, size_t, cudaMemcpyKind, CUDA_SIM_CALLER);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t, cudaMemcpyKind, cudaStream_t = 0, CUDA_SIM_CALLER);
cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t, CUDA_SIM_CALLER);
cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t, cudaStream_t = 0,
                                CUDA_SIM_CALLER);
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind, CUDA_SIM_CALLER);
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind, cudaStream_t = 0, CUDA_SIM_CALLER);
cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t, size_t offset = 0,
                               cudaMemcpyKind = cudaMemcpyHostToDevice, CUDA_SIM_CALLER);
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t, size_t offset = 0,
                                 cudaMemcpyKind = cudaMemcpyDeviceToHost, CUDA_SIM_CALLER);
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t, size_t offset, cudaMemcpyKind,
                                    cudaStream_t = 0, CUDA_SIM_CALLER);
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t, size_t offset, cudaMemcpyKind,
                                      cudaStream_t = 0, CUDA_SIM_CALLER);
cudaError_t cudaMemset(void*, int value, size_t, CUDA_SIM_CALLER);
cudaError_t cudaMemsetAsync(void*, int value, size_t, cudaStream_t = 0, CUDA_SIM_CALLER);
cudaError_t cudaMemset2D(void*, size_t pitch, int value, size_t width, size_t height, CUDA_SIM_CALLER);
cudaError_t cudaMemset2DAsync(void*, size_t pitch, int value, size_t width, size_t height, cudaStream_t = 0,
                              CUDA_SIM_CALLER);

cudaError_t cudaStreamCreate(cudaStream_t*);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, unsigned flags);
cudaError_t cudaStreamCreateWithPriority(cudaStream_t*, unsigned flags, int priority);
cudaError_t cudaStreamDestroy(cudaStream_t);
cudaError_t cudaStreamGetFlags(cudaStream_t, unsigned*);
cudaError_t cudaStreamGetPriority(cudaStream_t, int*);
cudaError_t cudaStreamGetDevice(cudaStream_t, int*);
cudaError_t cudaStreamSynchronize(cudaStream_t);
cudaError_t cudaStreamQuery(cudaStream_t);
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned flags = 0);
cudaError_t cudaStreamAddCallback(cudaStream_t, cudaStreamCallback_t, void* data, unsigned flags);
cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t, void* data);

cudaError_t cudaEventCreate(cudaEvent_t*);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t);
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t = 0);
cudaError_t cudaEventQuery(cudaEvent_t);
cudaError_t cudaEventSynchronize(cudaEvent_t);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared = 0,
                             cudaStream_t = 0);
cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared = 0,
                                        cudaStream_t = 0);
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void* kernel, void** arguments);
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void* kernel);
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute, int value);
cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int*, const void* kernel, int threads, size_t shared);

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode);
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t*);
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus*);
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*);
cudaError_t cudaGraphGetNodes(cudaGraph_t, cudaGraphNode_t*, size_t* count);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t*, cudaGraph_t, unsigned long long flags = 0);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t*, cudaGraph_t, unsigned long long flags = 0);
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t);
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t, cudaGraph_t, cudaGraphExecUpdateResultInfo*);
cudaError_t cudaGraphDestroy(cudaGraph_t);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t);
}

// The C++ overloads.

template <class T>
inline cudaError_t cudaMalloc(T** out, size_t size) { return cudaMalloc((void**)out, size); }
template <class T>
inline cudaError_t cudaMallocPitch(T** out, size_t* pitch, size_t width, size_t height) {
    return cudaMallocPitch((void**)out, pitch, width, height);
}
template <class T>
inline cudaError_t cudaMallocManaged(T** out, size_t size, unsigned flags = cudaMemAttachGlobal) {
    return cudaMallocManaged((void**)out, size, flags);
}
template <class T>
inline cudaError_t cudaHostAlloc(T** out, size_t size, unsigned flags) { return cudaHostAlloc((void**)out, size, flags); }
template <class T>
inline cudaError_t cudaMallocHost(T** out, size_t size, unsigned flags = 0) { return cudaHostAlloc(out, size, flags); }
template <class T>
inline cudaError_t cudaHostGetDevicePointer(T** out, void* host, unsigned flags) {
    return cudaHostGetDevicePointer((void**)out, host, flags);
}
template <class T>
inline cudaError_t cudaMallocAsync(T** out, size_t size, cudaStream_t stream, cuda_sim::Caller caller = {}) {
    return cudaMallocAsync((void**)out, size, stream, caller);
}
template <class T>
inline cudaError_t cudaMallocFromPoolAsync(T** out, size_t size, cudaMemPool_t pool, cudaStream_t stream,
                                           cuda_sim::Caller caller = {}) {
    return cudaMallocFromPoolAsync((void**)out, size, pool, stream, caller);
}
inline cudaError_t cudaEventCreate(cudaEvent_t* out, unsigned flags) { return cudaEventCreateWithFlags(out, flags); }
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* out, cudaGraph_t graph, cudaGraphNode_t*, char*, size_t) {
    return cudaGraphInstantiate(out, graph);
}

template <class T>
inline cudaError_t cudaGetSymbolAddress(void** out, T& symbol) {
    return cudaGetSymbolAddress(out, cuda_sim::symbol(symbol));
}
template <class T>
inline cudaError_t cudaGetSymbolSize(size_t* out, T& symbol) { return cudaGetSymbolSize(out, cuda_sim::symbol(symbol)); }
template <class T>
inline cudaError_t cudaMemcpyToSymbol(T& symbol, const void* from, size_t size, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice, cuda_sim::Caller caller = {}) {
    return cudaMemcpyToSymbol(cuda_sim::symbol(symbol), from, size, offset, kind, caller);
}
template <class T>
inline cudaError_t cudaMemcpyFromSymbol(void* to, T& symbol, size_t size, size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cuda_sim::Caller caller = {}) {
    return cudaMemcpyFromSymbol(to, cuda_sim::symbol(symbol), size, offset, kind, caller);
}
template <class T>
inline cudaError_t cudaMemcpyToSymbolAsync(T& symbol, const void* from, size_t size, size_t offset = 0,
                                           cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0,
                                           cuda_sim::Caller caller = {}) {
    return cudaMemcpyToSymbolAsync(cuda_sim::symbol(symbol), from, size, offset, kind, stream, caller);
}
template <class T>
inline cudaError_t cudaMemcpyFromSymbolAsync(void* to, T& symbol, size_t size, size_t offset = 0,
                                             cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0,
                                             cuda_sim::Caller caller = {}) {
    return cudaMemcpyFromSymbolAsync(to, cuda_sim::symbol(symbol), size, offset, kind, stream, caller);
}
