// The small kernels of the course, as one unit: most of nvcc's time for a small file goes to CUDA's own headers.
#include "hello.cu"
#include "saxpy.cu"
#include "square.cu"
#include "stencil.cu"
