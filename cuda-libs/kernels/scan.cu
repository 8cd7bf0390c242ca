// Prefix sums, and the selections that are built on them.
#include "algorithms.cuh"

#ifndef PLAIN_LOOPS
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#endif

// `output` may be `input`.
template <class T> cudaError_t scan(T* output, const T* input, int n, bool is_inclusive, Scratch scratch, cudaStream_t stream) {
  const auto from = (const Wrapping<T>*)input;
  const auto to = (Wrapping<T>*)output;
#ifdef PLAIN_LOOPS
  return serially(stream, [=] {
    // One running sum in the floats' own precision would lose far more than a GPU's tree does.
    std::conditional_t<std::is_integral_v<T>, Wrapping<T>, long double> sum = 0;
    for (int i = 0; i < n; i++) {
      const auto before = sum;
      sum += from[i];
      to[i] = is_inclusive ? sum : before;
    }
  });
#else
  return scratch.run([=](void* memory, size_t& bytes) {
    return is_inclusive ? cub::DeviceScan::InclusiveSum(memory, bytes, from, to, n, stream)
                        : cub::DeviceScan::ExclusiveSum(memory, bytes, from, to, n, stream);
  });
#endif
}

// The items have `size` bytes each. Selecting their indices first makes one instance of CUB serve every type.
cudaError_t select_flagged(const uint8_t* items, size_t size, const bool* flags, uint32_t* indices, int n, uint8_t* output,
                           uint32_t* count, Scratch scratch, cudaStream_t stream) {
#ifdef PLAIN_LOOPS
  const cudaError_t error = serially(stream, [=] {
    *count = 0;
    for (int i = 0; i < n; i++)
      if (flags[i]) indices[(*count)++] = i;
  });
#else
  const cudaError_t error = scratch.run([=](void* memory, size_t& bytes) {
    return cub::DeviceSelect::Flagged(memory, bytes, thrust::counting_iterator<uint32_t>(0), flags, indices, count, n, stream);
  });
#endif
  if (!error && scratch.suffices()) gather(items, indices, count, n, size, output, stream);
  return error;
}

template <class T> cudaError_t unique(const T* input, int n, T* output, uint32_t* count, Scratch scratch, cudaStream_t stream) {
#ifdef PLAIN_LOOPS
  return serially(stream, [=] {
    *count = 0;
    for (int i = 0; i < n; i++)
      if (i == 0 || input[i] != input[i - 1]) output[(*count)++] = input[i];
  });
#else
  return scratch.run([=](void* memory, size_t& bytes) {
    return cub::DeviceSelect::Unique(memory, bytes, (const Wrapping<T>*)input, (Wrapping<T>*)output, count, n, stream);
  });
#endif
}
