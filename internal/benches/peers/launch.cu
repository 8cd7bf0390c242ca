#include "add_plain.cuh"

// Launches one block `times` times, as C++ does.
extern "C" cudaError_t peer_launch(const float* a, const float* b, float* c, unsigned n, size_t times,
                                   cudaStream_t stream) {
  for (size_t i = 0; i < times; i++) add_plain<<<1, n, 0, stream>>>(a, b, c, n);
  return cudaGetLastError();
}

// The same launches as a graph. Returns null on a failure.
extern "C" cudaGraphExec_t peer_graph(const float* a, const float* b, float* c, unsigned n, size_t times,
                                      cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  if (cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal) || peer_launch(a, b, c, n, times, stream) ||
      cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiateWithFlags(&executable, graph, 0) ||
      cudaGraphDestroy(graph))
    return nullptr;
  return executable;
}
