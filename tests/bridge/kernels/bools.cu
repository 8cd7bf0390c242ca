// Flags that live in device memory. Needs a thread for every element.
__device__ bool inverted;
__device__ bool first_chosen;

__global__ void choose(const bool* mask, const bool* also, bool* chosen, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    chosen[i] = (mask[i] && (!also || also[i])) != inverted;
    if (i == 0) first_chosen = chosen[0];
}
