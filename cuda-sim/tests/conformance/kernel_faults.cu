// A kernel's fault has its own error, which every later call on the device returns. Each runs in its own process.
#include <cassert>
#include <string>

#include "check.h"

const cudaError_t ERRORS[] = {cudaErrorLaunchFailure, cudaErrorAssert, cudaErrorIllegalAddress, cudaErrorIllegalAddress,
                              cudaErrorMisalignedAddress};

__global__ void fault(int kind, float* data, float* null) {
    __syncthreads();
    if (threadIdx.x != 37) return;
    if (kind == 0) __trap();
    assert(kind != 1);
    if (kind == 2) *null = 1;
    if (kind == 3) data[1ll << 44] = 1;
    if (kind == 4) *reinterpret_cast<float4*>(data + kind / 2) = make_float4(1, 2, 3, 4);
}

int run(int kind) {
    const cudaError_t error = ERRORS[kind];
    Buffer<float> data(64);
    cudaStream_t stream, other;
    cudaEvent_t event;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamCreate(&other));
    OK(cudaEventCreate(&event));
    fault<<<1, 1>>>(-1, data, nullptr);
    OK(cudaDeviceSynchronize());
    static volatile int told = -1, calls = 0;
    int* flag;
    OK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    wait_for<<<1, 1, 0, stream>>>(flag);
    fault<<<2, 64, 0, stream>>>(kind, data, nullptr);
    OK(cudaGetLastError());
    OK(cudaLaunchHostFunc(stream, [](void*) { calls = 1; }, nullptr));
    OK(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t status, void*) { told = status; }, nullptr, 0));
    OK(cudaEventRecord(event, stream));
    *static_cast<volatile int*>(flag) = 1;

    void* pointer;
    int number;
    CHECK(cudaStreamSynchronize(stream), error);
    for (int tries = 0; told == -1 && tries < 300; ++tries) usleep(10000);
    CHECK(told, error);
    CHECK(calls, 0);
    CHECK(cudaGetLastError(), error);
    OK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize(), error);
    CHECK(cudaStreamQuery(other), error);
    CHECK(cudaEventQuery(event), error);
    CHECK(cudaEventSynchronize(event), error);
    CHECK(cudaMalloc(&pointer, 8), error);
    CHECK(cudaMemcpy(&number, data, sizeof number, cudaMemcpyDeviceToHost), error);
    CHECK((fault<<<1, 1>>>(-1, data, nullptr), cudaGetLastError()), error);
    CHECK(cudaEventDestroy(event), error);
    CHECK(cudaStreamDestroy(other), error);
    CHECK(cudaFree(data), error);
    data.data = nullptr;
    OK(cudaGetDevice(&number));
    OK(cudaSetDevice(0));
    OK(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));

    // Not even a reset brings the device back.
    OK(cudaDeviceReset());
    CHECK(cudaMalloc(&pointer, 8), cudaErrorDevicesUnavailable);
    return host_failures != 0;
}

int main(int count, char** arguments) {
    if (count > 1) return run(atoi(arguments[1]));
    for (int kind = 0; kind < 5; ++kind) CHECK(run_again({std::to_string(kind).c_str()}), 0);
    return verdict();
}
