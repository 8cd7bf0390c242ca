// Inline PTX, with no guard: the simulator must leave the whole file out. Launch with one thread.
__global__ void seven(unsigned* out) { asm("mov.u32 %0, 7;" : "=r"(out[0])); }
