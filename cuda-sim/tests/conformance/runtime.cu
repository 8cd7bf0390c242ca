// The runtime used rightly: memory, streams, events, pools, graphs, and sharing with another process.
#include <string>

#include "check.h"

__global__ void add(int* data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

void check_properties() {
    cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
#define AGREES(field, name) \
    do { \
        int value = -1; \
        OK(cudaDeviceGetAttribute(&value, cudaDevAttr##name, 0)); \
        CHECK(properties.field, value); \
    } while (0)
    AGREES(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    AGREES(memPitch, MaxPitch);
    AGREES(totalConstMem, TotalConstantMemory);
    AGREES(major, ComputeCapabilityMajor);
    AGREES(multiProcessorCount, MultiProcessorCount);
    AGREES(pciBusID, PciBusId);
    AGREES(l2CacheSize, L2CacheSize);
    AGREES(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    AGREES(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    AGREES(cooperativeLaunch, CooperativeLaunch);
    AGREES(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    AGREES(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    AGREES(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    AGREES(memoryPoolsSupported, MemoryPoolsSupported);
    AGREES(clusterLaunch, ClusterLaunch);
    CHECK(properties.warpSize * 10000 + properties.maxThreadsPerBlock, 321024);
    CHECK(properties.maxThreadsDim[2] + properties.maxGridSize[1], 64 + 65535);
    size_t free, total;
    OK(cudaMemGetInfo(&free, &total));
    CHECK(total == properties.totalGlobalMem && free <= total, true);
}

int type_of(const void* pointer) {
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

void check_memory() {
    int *pinned, *managed, *mapped, *registered = static_cast<int*>(aligned_alloc(4096, 4096));
    OK(cudaHostAlloc(&pinned, 4096, cudaHostAllocPortable | cudaHostAllocMapped));
    OK(cudaMallocManaged(&managed, 4096));
    CHECK(type_of(registered), cudaMemoryTypeUnregistered);
    OK(cudaHostRegister(registered, 4096, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&mapped, registered + 1, 0));
    CHECK(type_of(pinned + 5) * 100 + type_of(registered) * 10 + type_of(managed + 1023), 113);
    pinned[0] = 1, managed[0] = 2, registered[1] = 3;
    for (int* pointer : {pinned, managed, mapped}) add<<<1, 1>>>(pointer, 10);
    OK(cudaDeviceSynchronize());
    CHECK(pinned[0] * 10000 + managed[0] * 100 + registered[1], 111213);
    OK(cudaHostUnregister(registered));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
    free(registered);

    char *rows, host[3][8] = {"abcdefg", "hijklmn", "opqrstu"}, back[3][5];
    size_t pitch;
    OK(cudaMallocPitch(&rows, &pitch, 7, 3));
    CHECK(pitch * 10 + type_of(rows + pitch), 5120 + cudaMemoryTypeDevice);
    OK(cudaMemcpy2D(rows, pitch, host, 8, 7, 3, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(rows + pitch + 2, pitch, '-', 2, 2));
    OK(cudaMemcpy2D(back, 5, rows + 1, pitch, 5, 3, cudaMemcpyDefault));
    CHECK(memcmp(back, "bcdefi--lmp--st", 15), 0);
    OK(cudaFree(rows));

    void* nothing = &nothing;
    OK(cudaMalloc(&nothing, 0));
    CHECK(nothing == nullptr, true);
    OK(cudaMemcpy(nothing, nothing, 0, cudaMemcpyDefault));
    OK(cudaMemset(nothing, 0, 0));
    OK(cudaFree(nothing));
    OK(cudaFreeHost(nothing));
}

void check_default_stream_rules(cudaStream_t blocking, cudaStream_t apart) {
    Buffer<int> data(2, 0);
    {
        Gate gate(blocking);
        CHECK(cudaStreamQuery(0), cudaErrorNotReady);
        add<<<1, 1>>>(data, 1);
        add<<<1, 1, 0, apart>>>(data + 1, 5);
        OK(cudaStreamSynchronize(apart));
        CHECK(cudaStreamQuery(blocking), cudaErrorNotReady);
    }
    {
        Gate gate(0);
        add<<<1, 1, 0, blocking>>>(data, 2);
        add<<<1, 1, 0, cudaStreamPerThread>>>(data + 1, 6);
        CHECK(cudaStreamQuery(blocking), cudaErrorNotReady);
        CHECK(cudaStreamQuery(cudaStreamPerThread), cudaErrorNotReady);
        OK(cudaStreamQuery(apart));
        // Not being ready is no error.
        OK(cudaGetLastError());
    }
    CHECK(data.read() == std::vector<int>({3, 11}), true);
}

void check_events(cudaStream_t first, cudaStream_t second) {
    Buffer<int> data(1, 0);
    cudaEvent_t start, done;
    OK(cudaEventCreate(&start));
    OK(cudaEventCreateWithFlags(&done, cudaEventBlockingSync));
    OK(cudaEventQuery(done));
    OK(cudaStreamWaitEvent(second, done));
    OK(cudaEventRecord(start, first));
    Gate gate(first);
    int pageable = 20, calls = 0;
    OK(cudaMemcpyAsync(data, &pageable, sizeof pageable, cudaMemcpyHostToDevice, first));
    pageable = -1;
    OK(cudaEventRecord(done, first));
    OK(cudaStreamWaitEvent(second, done));
    add<<<1, 1, 0, second>>>(data, 3);
    OK(cudaLaunchHostFunc(second, [](void* calls) { *static_cast<int*>(calls) += 1; }, &calls));
    OK(cudaStreamAddCallback(second, [](cudaStream_t, cudaError_t e, void* calls) { *static_cast<int*>(calls) *= 7 + e; }, &calls, 0));
    CHECK(cudaEventQuery(done), cudaErrorNotReady);
    // The wait keeps the record that it was given.
    OK(cudaEventRecord(done, first));
    CHECK(cudaStreamQuery(second), cudaErrorNotReady);
    gate.open();
    OK(cudaMemcpyAsync(&pageable, data, sizeof pageable, cudaMemcpyDeviceToHost, second));
    OK(cudaStreamSynchronize(second));
    CHECK(pageable * 10 + calls, 237);
    float milliseconds = -1;
    OK(cudaEventSynchronize(done));
    OK(cudaEventElapsedTime(&milliseconds, start, done));
    CHECK(milliseconds > 0, true);
    OK(cudaEventDestroy(start));
    OK(cudaEventDestroy(done));
}

void check_pool(cudaStream_t stream) {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, 0};
    cudaMemPool_t pool;
    OK(cudaMemPoolCreate(&pool, &properties));
    const auto get = [&](cudaMemPoolAttr attribute) {
        unsigned long long value = 1;
        OK(cudaMemPoolGetAttribute(pool, attribute, &value));
        return value;
    };
    unsigned long long keep_all = ~0ull, size = 3 << 20;
    for (const bool keeps : {false, true}) {
        if (keeps) OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
        void *first, *second;
        OK(cudaMallocFromPoolAsync(&first, size, pool, stream));
        OK(cudaMemsetAsync(first, 0, size, stream));
        CHECK(get(cudaMemPoolAttrUsedMemCurrent), size);
        OK(cudaFreeAsync(first, stream));
        OK(cudaMallocFromPoolAsync(&second, size, pool, stream));
        CHECK(first == second, true);
        OK(cudaFreeAsync(second, stream));
        OK(cudaStreamSynchronize(stream));
        CHECK(get(cudaMemPoolAttrUsedMemCurrent), 0);
        CHECK(get(cudaMemPoolAttrUsedMemHigh), size);
        CHECK(get(cudaMemPoolAttrReservedMemCurrent) >= size, keeps);
    }
    OK(cudaMemPoolTrimTo(pool, 0));
    CHECK(get(cudaMemPoolAttrReservedMemCurrent), 0);
    OK(cudaMemPoolDestroy(pool));
}

void check_graphs(cudaStream_t stream, cudaStream_t side) {
    Buffer<int> data(3, 0);
    cudaEvent_t event;
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    const auto capture = [&](int amount) {
        cudaGraph_t graph;
        cudaStreamCaptureStatus status;
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(cudaMemsetAsync(data, 0, sizeof(int), stream));
        OK(cudaEventRecord(event, stream));
        OK(cudaStreamWaitEvent(side, event));
        OK(cudaStreamIsCapturing(side, &status));
        CHECK(status, cudaStreamCaptureStatusActive);
        add<<<1, 2, 0, side>>>(data, amount);
        OK(cudaEventRecord(event, side));
        OK(cudaStreamWaitEvent(stream, event));
        OK(cudaMemcpyAsync(data + 2, data, sizeof(int), cudaMemcpyDeviceToDevice, stream));
        OK(cudaStreamEndCapture(stream, &graph));
        return graph;
    };
    const cudaGraph_t first = capture(5), second = capture(100);
    size_t nodes;
    OK(cudaGraphGetNodes(first, nullptr, &nodes));
    CHECK(nodes * 10 + data.read()[1], 30);
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo info;
    OK(cudaGraphInstantiateWithFlags(&executable, first, 0));
    OK(cudaGraphDestroy(first));
    for (int replay = 0; replay < 2; ++replay) OK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphExecUpdate(executable, second, &info));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphExecDestroy(executable));
    OK(cudaStreamSynchronize(stream));
    CHECK(data.read() == std::vector<int>({100, 110, 100}), true);
    OK(cudaGraphDestroy(second));
    OK(cudaEventDestroy(event));
}

void check_sharing() {
    Buffer<int> data(4, 1);
    cudaIpcMemHandle_t handle;
    OK(cudaIpcGetMemHandle(&handle, data));
    std::string letters;
    for (const unsigned char byte : handle.reserved) letters += {char('a' + byte / 16), char('a' + byte % 16)};
    CHECK(run_again({letters.c_str()}), 0);
    CHECK(data.read()[3], 0x01010108);
}

void add_to_shared(const char* letters) {
    cudaIpcMemHandle_t handle;
    for (char& byte : handle.reserved) byte = (letters[0] - 'a') * 16 + letters[1] - 'a', letters += 2;
    void* data;
    OK(cudaIpcOpenMemHandle(&data, handle, cudaIpcMemLazyEnablePeerAccess));
    add<<<1, 4>>>(static_cast<int*>(data), 7);
    OK(cudaDeviceSynchronize());
    OK(cudaIpcCloseMemHandle(data));
}

// Even the asynchronous function has made such a copy, after the stream's earlier work, when it returns.
void check_host_to_host_copy() {
    cudaStream_t stream;
    int* pinned;
    OK(cudaStreamCreate(&stream));
    OK(cudaMallocHost(&pinned, 2 * sizeof(int)));
    pinned[0] = pinned[1] = 0;
    OK(cudaLaunchHostFunc(stream, [](void* first) { usleep(20000), *static_cast<int*>(first) = 7; }, pinned));
    OK(cudaMemcpyAsync(pinned + 1, pinned, sizeof(int), cudaMemcpyDefault, stream));
    CHECK(pinned[1], 7);
    OK(cudaStreamDestroy(stream));
    OK(cudaFreeHost(pinned));
}

int main(int count, char** arguments) {
    if (count > 1) return add_to_shared(arguments[1]), verdict();
    cudaStream_t blocking, apart;
    int least, greatest, priority;
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    OK(cudaStreamCreate(&blocking));
    OK(cudaStreamCreateWithPriority(&apart, cudaStreamNonBlocking, greatest - 1));
    OK(cudaStreamGetPriority(apart, &priority));
    CHECK(priority == greatest && greatest < least, true);
    check_properties();
    check_memory();
    if (getenv("CUDA_SAFE_SANITIZER")) {
        // The sanitizer may run one kernel at a time, and takes another process's memory for unset.
        puts("held streams and sharing were not tried under compute-sanitizer");
    } else {
        check_default_stream_rules(blocking, apart);
        check_events(blocking, apart);
        check_sharing();
    }
    check_pool(apart);
    check_graphs(apart, blocking);
    OK(cudaStreamDestroy(blocking));
    OK(cudaStreamDestroy(apart));
    check_host_to_host_copy();
    return verdict();
}
