// Kernels that get their memory in structs, in tables and with a pitch.
struct Particles {
    int* position;
    const int* velocity;
    const int* charge;
    int n;
};

struct System {
    int dt;
    Particles particles;
    const bool* frozen;
};

__global__ void drift(Particles p, int dt) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.n) p.position[i] += dt * p.velocity[i] * (p.charge ? p.charge[i] : 1);
}

__global__ void step(System system) {
    const Particles& p = system.particles;
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.n && !system.frozen[i]) p.position[i] += system.dt * p.velocity[i];
}

struct Table {
    const int* values;
    size_t n;
};

__global__ void last_of(int* out, Table table) { *out = table.values[table.n - 1]; }

__global__ void add_all(int* sum, const int** terms, int count, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int term = 0; term < count && i < n; term++) sum[i] += terms[term][i];
}

// One block for each array. With a `slack` it goes past their ends.
__global__ void scale_each(float* const* arrays, const unsigned* lengths, float factor, unsigned slack) {
    for (unsigned i = threadIdx.x; i < lengths[blockIdx.x] + slack; i += blockDim.x) arrays[blockIdx.x][i] *= factor;
}

__global__ void mirror(int* out, size_t out_pitch, const int* input, int input_pitch, int width, int height) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) ((int*)((char*)out + y * out_pitch))[x] = input[y * input_pitch + width - 1 - x];
}
