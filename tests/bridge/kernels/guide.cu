// Smooths a signal with three weights. Needs a thread for each element.

__constant__ float weights[3];

__global__ void smooth(float* out, const float* in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float left = in[i > 0 ? i - 1 : i], right = in[i < n - 1 ? i + 1 : i];
    out[i] = weights[0] * left + weights[1] * in[i] + weights[2] * right;
}

extern "C" void smooth_in_c(const float* signal, float* result, int n) {
    const float w[3] = {0.25f, 0.5f, 0.25f};
    float *in, *out;
    cudaMalloc(&in, n * sizeof(float));
    cudaMalloc(&out, n * sizeof(float));
    cudaMemcpy(in, signal, n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(weights, w, sizeof w);
    smooth<<<(n + 255) / 256, 256>>>(out, in, n);
    cudaMemcpy(result, out, n * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(in);
    cudaFree(out);
}
