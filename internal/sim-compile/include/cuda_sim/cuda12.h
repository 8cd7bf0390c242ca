// Forms that CUDA 13 removed or deprecates, for programs that were written for CUDA 12.
#pragma once

#define cudaDeviceBlockingSync cudaDeviceScheduleBlockingSync

namespace cuda_sim {
inline cudaMemLocation location(int device) {
    return {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}
}  // namespace cuda_sim

inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
inline cudaError_t cudaMemPrefetchAsync(const void* address, size_t size, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(address, size, cuda_sim::location(device), 0, stream);
}
inline cudaError_t cudaMemAdvise(const void* address, size_t size, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(address, size, advice, cuda_sim::location(device));
}
