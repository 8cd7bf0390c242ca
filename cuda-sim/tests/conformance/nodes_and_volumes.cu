// Graphs that are built node by node, and three-dimensional copies. On the simulator they need the PTX front end.
#include "check.h"

__global__ void scale_and_add(int* data, int factor, int term) { data[threadIdx.x] = data[threadIdx.x] * factor + term; }

static cudaError_t add_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
#if CUDART_VERSION >= 13000
    return cudaGraphAddDependencies(graph, &from, &to, nullptr, 1);
#else
    return cudaGraphAddDependencies(graph, &from, &to, 1);
#endif
}

void check_nodes() {
    Buffer<int> data(32);
    static int *host, seen;
    OK(cudaMallocHost(&host, 32 * sizeof(int)));
    int factor = 3, term = 1;
    void* arguments[] = {&data.data, &factor, &term};
    cudaKernelNodeParams kernel = {(void*)scale_and_add, 1, 32, 0, arguments, nullptr};
    const cudaMemsetParams fill = {data, 0, 0x0102, 2, 64, 1};
    const cudaHostNodeParams look = {[](void* out) { *(int*)out = host[31]; }, &seen};

    // The nodes are added in another order than they must run in.
    cudaGraph_t graph, child, clone;
    cudaGraphNode_t second, first, set, inner, join, copy, last;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphCreate(&child, 0));
    OK(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &kernel));
    factor = 2, term = 5;
    OK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &kernel));
    OK(cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &fill));
    OK(cudaGraphAddChildGraphNode(&first, graph, &set, 1, child));
    OK(add_edge(graph, first, second));
    FAILS(add_edge(graph, first, second), cudaErrorInvalidValue);
    FAILS(cudaGraphAddEmptyNode(&join, graph, &inner, 1), cudaErrorInvalidValue);
    OK(cudaGraphAddEmptyNode(&join, graph, &second, 1));
    OK(cudaGraphAddMemcpyNode1D(&copy, graph, &join, 1, host, data, 32 * sizeof(int), cudaMemcpyDeviceToHost));
    OK(cudaGraphAddHostNode(&last, graph, &copy, 1, &look));

    size_t count = 8;
    cudaGraphNode_t nodes[8];
    OK(cudaGraphGetNodes(graph, nodes, &count));
    CHECK(count, 6);
    int kinds = 0;
    for (size_t n = 0; n < count; ++n) {
        cudaGraphNodeType kind;
        OK(cudaGraphNodeGetType(nodes[n], &kind));
        kinds |= 1 << kind;
    }
    CHECK(kinds, 63);

    const auto result_of = [](cudaGraphExec_t executable) {
        OK(cudaGraphUpload(executable, 0));
        OK(cudaGraphLaunch(executable, 0));
        OK(cudaDeviceSynchronize());
        return seen;
    };
    const int before_second = 0x01020102 * 2 + 5;
    cudaGraphExec_t executable, cloned;
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(result_of(executable), before_second * 3 + 1);
    factor = 1, term = -7;
    OK(cudaGraphExecKernelNodeSetParams(executable, second, &kernel));
    CHECK(result_of(executable), before_second - 7);
    term = 9;
    OK(cudaGraphKernelNodeSetParams(second, &kernel));
    CHECK(result_of(executable), before_second - 7);
    cudaGraphExecUpdateResultInfo outcome;
    OK(cudaGraphExecUpdate(executable, graph, &outcome));
    CHECK(result_of(executable), before_second + 9);
    const cudaMemsetParams other_fill = {data, 0, 0x0304, 2, 64, 1};
    const cudaHostNodeParams other_look = {[](void* out) { *(int*)out = -host[31]; }, &seen};
    OK(cudaGraphExecMemsetNodeSetParams(executable, set, &other_fill));
    OK(cudaGraphExecHostNodeSetParams(executable, last, &other_look));
    CHECK(result_of(executable), -(0x03040304 * 2 + 5 + 9));
    Buffer<int> zeros(32, 0);
    OK(cudaGraphExecMemcpyNodeSetParams1D(executable, copy, host, zeros, 32 * sizeof(int), cudaMemcpyDeviceToHost));
    CHECK(result_of(executable), 0);
    FAILS(cudaGraphMemsetNodeSetParams(second, &fill), cudaErrorInvalidValue);
    OK(cudaGraphInstantiate(&cloned, clone, 0));
    CHECK(result_of(cloned), before_second * 3 + 1);

    OK(add_edge(graph, last, set));
    FAILS(cudaGraphInstantiate(&cloned, graph, 0), cudaErrorInvalidValue);
    OK(cudaFreeHost(host));
}

void check_volumes() {
    constexpr int X = 13, Y = 6, Z = 5;
    static unsigned char source[Z][Y][X], result[Z][Y][X];
    for (int n = 0; n < X * Y * Z; ++n) source[n / X / Y][n / X % Y][n % X] = noise(n);
    cudaPitchedPtr volume;
    OK(cudaMalloc3D(&volume, make_cudaExtent(X, Y, Z)));
    CHECK(volume.pitch >= X && volume.xsize == X && volume.ysize == Y, true);
    OK(cudaMemset3D(volume, 7, make_cudaExtent(X, Y, Z)));
    OK(cudaMemset3DAsync(volume, 9, make_cudaExtent(2, 3, 4)));

    cudaMemcpy3DParms in = {}, out = {};
    in.srcPtr = make_cudaPitchedPtr(source, X, X, Y), in.srcPos = make_cudaPos(1, 2, 0);
    in.dstPtr = volume, in.dstPos = make_cudaPos(4, 1, 2);
    in.extent = make_cudaExtent(8, 4, 3), in.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3DAsync(&in));
    out.srcPtr = volume, out.dstPtr = make_cudaPitchedPtr(result, X, X, Y);
    out.extent = make_cudaExtent(X, Y, Z), out.kind = cudaMemcpyDeviceToHost;
    const auto check_result = [] {
        for (int n = 0; n < X * Y * Z; ++n) {
            const int x = n % X, y = n / X % Y, z = n / X / Y;
            const bool is_copied = x >= 4 && x < 12 && y >= 1 && y < 5 && z >= 2;
            CHECK(result[z][y][x], is_copied ? source[z - 2][y + 1][x - 3] : x < 2 && y < 3 && z < 4 ? 9 : 7);
        }
        memset(result, 0, sizeof result);
    };
    OK(cudaMemcpy3D(&out));
    check_result();

    cudaMemcpy3DPeerParms across = {};
    across.srcPtr = volume, across.extent = out.extent;
    OK(cudaMalloc3D(&across.dstPtr, across.extent));
    OK(cudaMemcpy3DPeer(&across));
    out.srcPtr = across.dstPtr;

    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemcpyNode(&node, graph, nullptr, 0, &out));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, 0));
    OK(cudaDeviceSynchronize());
    check_result();

    out.extent.width = X + 1;
    FAILS(cudaMemcpy3D(&out), cudaErrorInvalidPitchValue);
    out.extent = make_cudaExtent(X, Y + 1, 2);
    FAILS(cudaMemcpy3D(&out), cudaErrorInvalidPitchValue);
    OK(cudaFree(volume.ptr));
    OK(cudaFree(across.dstPtr.ptr));
}

// These have another form in CUDA 12, or are only in NVIDIA's headers.
void check_other_calls() {
    cudaDeviceProp properties;
    int device = -1, processors;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    CHECK(properties.multiProcessorCount, processors);
    CHECK(properties.maxThreadsPerMultiProcessor % 512 + properties.unifiedAddressing + properties.cooperativeLaunch, 2);
    CHECK(properties.reservedSharedMemPerBlock, properties.major >= 8 ? 1024 : 0);
    OK(cudaChooseDevice(&device, &properties));
    CHECK(device, 0);

    int* managed;
    cudaStream_t stream;
    cudaEvent_t event;
    OK(cudaMallocManaged(&managed, 128));
    OK(cudaStreamCreate(&stream));
    OK(cudaEventCreate(&event));
    struct { cudaPointerAttributes attributes; int after = 5; } pointer;
    OK(cudaPointerGetAttributes(&pointer.attributes, managed));
    CHECK(pointer.attributes.type * 10 + pointer.after, cudaMemoryTypeManaged * 10 + 5);
    OK(cudaStreamAttachMemAsync(stream, managed));
    FAILS(cudaStreamAttachMemAsync(stream, Buffer<int>(1).data), cudaErrorInvalidValue);
#if CUDART_VERSION < 13000
    OK(cudaMemAdvise(managed, 128, cudaMemAdviseSetAccessedBy, cudaCpuDeviceId));
    OK(cudaMemPrefetchAsync(managed, 128, 0, stream));
#endif
    OK(cudaEventRecordWithFlags(event, stream, 0));
    OK(cudaEventSynchronize(event));
    unsigned long long ids[2];
    OK(cudaStreamGetId(stream, ids));
    OK(cudaStreamGetId(0, ids + 1));
    CHECK(ids[0] != ids[1], true);
    OK(cudaFree(managed));
}

int main() {
    check_nodes();
    check_volumes();
    check_other_calls();
    return verdict();
}
