// Runtime calls with bad arguments: each has its error, and none harms later calls.
#include "check.h"

__constant__ int table[4];

// Tested here, where compute-sanitizer does not look, because it counts a managed variable as a leak.
__managed__ int shared_with_host = 11;
__global__ void increment() { shared_with_host += 1; }

__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded(int* out) {
    __shared__ int cells[1024];
    cells[threadIdx.x] = 1;
    __syncthreads();
    if (out) *out = cells[*out];
}

#define LAUNCH_FAILS(launch, error) FAILS((launch, cudaPeekAtLastError()), error)

void check_devices() {
    int count, value;
    cudaDeviceProp properties;
    OK(cudaGetDeviceCount(&count));
    FAILS(cudaGetDeviceCount(nullptr), cudaErrorInvalidValue);
    FAILS(cudaSetDevice(count), cudaErrorInvalidDevice);
    FAILS(cudaSetDevice(-1), cudaErrorInvalidDevice);
    FAILS(cudaGetDeviceProperties(&properties, count), cudaErrorInvalidDevice);
    FAILS(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, count), cudaErrorInvalidDevice);
    FAILS(cudaDeviceGetAttribute(&value, cudaDeviceAttr(0), 0), cudaErrorInvalidValue);
    FAILS(cudaDeviceCanAccessPeer(&value, 0, count), cudaErrorInvalidDevice);
    FAILS(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessUnsupported);
    CHECK(strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation"), 0);
    CHECK(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"), 0);
    // A success does not clear an error.
    CHECK(cudaSetDevice(-1), cudaErrorInvalidDevice);
    OK(cudaSetDevice(0));
    FAILS(cudaPeekAtLastError(), cudaErrorInvalidDevice);
}

void check_memory() {
    Buffer<char> device(1000);
    void *pointer, *pinned, *page = aligned_alloc(4096, 8192);
    char host[2000] = {};
    FAILS(cudaMalloc(&pointer, 1ull << 50), cudaErrorMemoryAllocation);
    FAILS(cudaMalloc(&pointer, ~0ull), cudaErrorMemoryAllocation);
    FAILS(cudaMalloc(static_cast<void**>(nullptr), 8), cudaErrorInvalidValue);
    FAILS(cudaMallocManaged(&pointer, 8, 7), cudaErrorInvalidValue);
    FAILS(cudaHostAlloc(&pointer, 8, 0x100), cudaErrorInvalidValue);
    FAILS(cudaMallocAsync(&pointer, 1ull << 50, 0), cudaErrorMemoryAllocation);
    OK(cudaMallocHost(&pinned, 4096));
    OK(cudaMalloc(&pointer, 8));
    OK(cudaFree(pointer));
    FAILS(cudaFree(pointer), cudaErrorInvalidValue);
    FAILS(cudaFree(host), cudaErrorInvalidValue);
    FAILS(cudaFree(device + 8), cudaErrorInvalidValue);
    FAILS(cudaFree(pinned), cudaErrorInvalidValue);
    FAILS(cudaFreeHost(device), cudaErrorInvalidValue);
    FAILS(cudaFreeHost(host), cudaErrorInvalidValue);
    FAILS(cudaFreeAsync(host, 0), cudaErrorInvalidValue);

    FAILS(cudaHostRegister(page, 0, 0), cudaErrorInvalidValue);
    FAILS(cudaHostRegister(pinned, 4096, 0), cudaErrorInvalidValue);
    FAILS(cudaHostUnregister(page), cudaErrorHostMemoryNotRegistered);
    FAILS(cudaHostGetDevicePointer(&pointer, page, 0), cudaErrorInvalidValue);
    OK(cudaHostRegister(page, 1000, 0));
    FAILS(cudaHostRegister(static_cast<char*>(page) + 500, 1000, 0), cudaErrorHostMemoryAlreadyRegistered);
    OK(cudaHostRegister(static_cast<char*>(page) + 1000, 100, 0));
    OK(cudaHostUnregister(static_cast<char*>(page) + 1000));
    FAILS(cudaHostUnregister(static_cast<char*>(page) + 8), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(device, static_cast<char*>(page) + 500, 1000, cudaMemcpyDefault), cudaErrorInvalidValue);
    OK(cudaHostUnregister(page));

    FAILS(cudaMemcpy(device, host, 1001, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(host, device + 1, 1000, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(nullptr, host, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(device, host, 8, cudaMemcpyKind(7)), cudaErrorInvalidMemcpyDirection);
    FAILS(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(host, device, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue);
    OK(cudaMemcpy(device, device + 8, 8, cudaMemcpyHostToDevice));
    FAILS(cudaMemcpy2D(device, 4, host, 8, 8, 2, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);
    FAILS(cudaMemcpy2D(device, 512, host, 8, 8, 3, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    FAILS(cudaMemset(device, 0, 1001), cudaErrorInvalidValue);
    FAILS(cudaMemset(host, 0, 8), cudaErrorInvalidValue);
    FAILS(cudaMemset2D(device, 4, 0, 8, 2), cudaErrorInvalidValue);
    FAILS(cudaMemcpyToSymbol(table, host, 17), cudaErrorInvalidValue);
    FAILS(cudaMemcpyToSymbol(table, host, 8, 12), cudaErrorInvalidValue);
    FAILS(cudaMemcpyToSymbol(table, host, 8, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
    FAILS(cudaMemcpyToSymbol(host, host, 8), cudaErrorInvalidSymbol);
    cudaIpcMemHandle_t handle;
    FAILS(cudaIpcGetMemHandle(&handle, host), cudaErrorInvalidValue);
    OK(cudaIpcGetMemHandle(&handle, device));
    FAILS(cudaIpcOpenMemHandle(&pointer, handle, cudaIpcMemLazyEnablePeerAccess), cudaErrorDeviceUninitialized);
    cudaMemPool_t pool;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    FAILS(cudaMemPoolDestroy(pool), cudaErrorInvalidValue);
    OK(cudaFreeHost(pinned));
    free(page);
}

void check_launches() {
#if CUDART_VERSION >= 13000 || defined(__CUDA_SIM__)
    const cudaError_t bad_shape = cudaErrorInvalidValue;
#else
    const cudaError_t bad_shape = cudaErrorInvalidConfiguration;
#endif
    LAUNCH_FAILS((nothing<<<0, 1>>>()), bad_shape);
    LAUNCH_FAILS((nothing<<<1, 0>>>()), bad_shape);
    LAUNCH_FAILS((nothing<<<1, 1025>>>()), bad_shape);
    LAUNCH_FAILS((nothing<<<1, dim3(33, 32)>>>()), bad_shape);
    LAUNCH_FAILS((nothing<<<1, dim3(1, 1, 65)>>>()), bad_shape);
    LAUNCH_FAILS((nothing<<<dim3(1, 65536), 1>>>()), bad_shape);
    LAUNCH_FAILS((nothing<<<1u << 31, 1>>>()), bad_shape);
    FAILS(cudaLaunchKernel((void*)nothing, 1, 1025, nullptr, 0, nullptr), bad_shape);
    LAUNCH_FAILS((nothing<<<1, 1, 49153>>>()), cudaErrorInvalidValue);
    LAUNCH_FAILS((bounded<<<1, 65>>>(nullptr)), cudaErrorInvalidValue);
    LAUNCH_FAILS((bounded<<<1, 64, 49152 - 4095>>>(nullptr)), cudaErrorInvalidValue);
    bounded<<<1, 64, 49152 - 4096>>>(nullptr);
    nothing<<<dim3(1, 1, 65535), 1>>>();
    OK(cudaGetLastError());
    FAILS(cudaLaunchKernel(static_cast<const void*>(nullptr), 1, 1, nullptr, 0, nullptr), cudaErrorInvalidDeviceFunction);
    FAILS(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20), cudaErrorInvalidValue);
    int blocks, processors;
    FAILS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 0, 0), cudaErrorInvalidValue);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 1025, 0));
    CHECK(blocks, 0);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 32, 49153));
    CHECK(blocks, 0);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 512, 0));
    OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    OK(cudaLaunchCooperativeKernel((void*)nothing, blocks * processors, 512, nullptr, 0, nullptr));
    FAILS(cudaLaunchCooperativeKernel((void*)nothing, blocks * processors + 1, 512, nullptr, 0, nullptr), cudaErrorCooperativeLaunchTooLarge);

    int has_clusters;
    OK(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, 0));
    if (!has_clusters) return void(puts("clusters were not tried: they need compute capability 9.0"));
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    const cudaLaunchConfig_t config = {32, 1, 0, nullptr, &cluster, 1};
    cluster.val.clusterDim = {3, 1, 1};
    FAILS(cudaLaunchKernelEx(&config, nothing), cudaErrorInvalidClusterSize);
    cluster.val.clusterDim = {16, 1, 1};
    FAILS(cudaLaunchKernelEx(&config, nothing), cudaErrorInvalidClusterSize);
}

void check_events() {
    cudaStream_t stream;
    cudaEvent_t timed, untimed;
    float milliseconds;
    FAILS(cudaStreamCreateWithFlags(&stream, 2), cudaErrorInvalidValue);
    FAILS(cudaStreamDestroy(nullptr), cudaErrorInvalidResourceHandle);
    FAILS(cudaEventCreateWithFlags(&timed, 8), cudaErrorInvalidValue);
    FAILS(cudaEventCreateWithFlags(&timed, cudaEventInterprocess), cudaErrorInvalidValue);
    FAILS(cudaEventRecord(nullptr), cudaErrorInvalidResourceHandle);
    FAILS(cudaEventDestroy(nullptr), cudaErrorInvalidResourceHandle);
    OK(cudaEventCreate(&timed));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    FAILS(cudaEventElapsedTime(&milliseconds, timed, timed), cudaErrorInvalidResourceHandle);
    Gate gate(0);
    OK(cudaEventRecord(timed));
    OK(cudaEventRecord(untimed));
    CHECK(cudaEventElapsedTime(&milliseconds, timed, timed), cudaErrorNotReady);
    OK(cudaGetLastError());
    gate.open();
    OK(cudaEventSynchronize(untimed));
    FAILS(cudaEventElapsedTime(&milliseconds, timed, untimed), cudaErrorInvalidResourceHandle);
}

// `call` is made during a capture. If it fails, it must spoil the capture.
#define DURING_CAPTURE(mode, call, error) \
    do { \
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureMode##mode)); \
        FAILS(call, error); \
        FAILS(cudaStreamEndCapture(stream, &graph), error ? cudaErrorStreamCaptureInvalidated : cudaSuccess); \
    } while (0)

void check_captures() {
    cudaStream_t stream, side;
    cudaEvent_t event;
    cudaGraph_t graph, longer;
    void *pointer, *other;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    OK(cudaEventCreate(&event));
    OK(cudaMalloc(&other, 8));
    FAILS(cudaStreamBeginCapture(0, cudaStreamCaptureModeRelaxed), cudaErrorStreamCaptureUnsupported);
    FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorIllegalState);
    DURING_CAPTURE(Relaxed, cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
    DURING_CAPTURE(Relaxed, cudaStreamQuery(stream), cudaErrorStreamCaptureUnsupported);
    DURING_CAPTURE(Relaxed, cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported);
    DURING_CAPTURE(Relaxed, cudaMemset(other, 0, 8), cudaErrorStreamCaptureImplicit);
    DURING_CAPTURE(Global, cudaMalloc(&pointer, 8), cudaErrorStreamCaptureUnsupported);
    DURING_CAPTURE(Global, cudaStreamSynchronize(side), cudaErrorStreamCaptureUnsupported);
    DURING_CAPTURE(Relaxed, cudaStreamSynchronize(side), cudaSuccess);
    DURING_CAPTURE(Relaxed, cudaMalloc(&pointer, 8), cudaSuccess);
    DURING_CAPTURE(Relaxed, cudaFree(pointer), cudaSuccess);
    DURING_CAPTURE(Relaxed, cudaMemcpyPeerAsync(other, 0, static_cast<char*>(other) + 4, 0, 4, stream), cudaErrorStreamCaptureUnsupported);
    OK(cudaEventRecord(event, side));
    OK(cudaEventSynchronize(event));
    DURING_CAPTURE(Global, cudaEventQuery(event), cudaErrorStreamCaptureUnsupported);
    DURING_CAPTURE(Relaxed, cudaStreamWaitEvent(stream, event), cudaErrorStreamCaptureIsolation);
    DURING_CAPTURE(Relaxed, (cudaEventRecord(event, stream), cudaEventQuery(event)), cudaErrorCapturedEvent);
    FAILS(cudaEventQuery(event), cudaErrorInvalidValue);
    FAILS(cudaStreamWaitEvent(side, event), cudaErrorInvalidValue);

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    FAILS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), cudaErrorIllegalState);
    OK(cudaEventRecord(event, stream));
    OK(cudaStreamWaitEvent(side, event));
    nothing<<<1, 1, 0, side>>>();
    FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);

    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo info;
    DURING_CAPTURE(Relaxed, (nothing<<<1, 1, 0, stream>>>(), nothing<<<1, 1, 0, stream>>>(), cudaSuccess), cudaSuccess);
    longer = graph;
    DURING_CAPTURE(Relaxed, (nothing<<<1, 1, 0, stream>>>(), cudaSuccess), cudaSuccess);
    OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    FAILS(cudaGraphExecUpdate(executable, longer, &info), cudaErrorGraphExecUpdateFailure);
    CHECK(info.result, cudaGraphExecUpdateErrorTopologyChanged);
    DURING_CAPTURE(Relaxed, cudaMemsetAsync(other, 0, 8, stream), cudaSuccess);
    FAILS(cudaGraphExecUpdate(executable, graph, &info), cudaErrorGraphExecUpdateFailure);
    CHECK(info.result, cudaGraphExecUpdateErrorNodeTypeChanged);
    FAILS(cudaGraphDestroy(nullptr), cudaErrorInvalidValue);
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    increment<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    CHECK(shared_with_host, 12);
    check_devices();
    check_memory();
    check_launches();
    check_events();
    check_captures();
    return verdict();
}
