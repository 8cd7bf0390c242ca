// Runs until the host tells it to stop, and counts its rounds meanwhile. Launch one thread for each block.
__global__ void search(const volatile bool* stop, unsigned long long* progress, unsigned long long* rounds) {
    unsigned long long own = 0;
    for (; !*stop; own++) {
        atomicAdd_system(progress, 1ull);
    }
    rounds[blockIdx.x] = own;
}
