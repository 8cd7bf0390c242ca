// What options.cu uses from another file.
#include <settings.cuh>

__device__ int from_other_file(int x) { return x * 7 * blockDim.x; }
int host_helper() { return 1; }
