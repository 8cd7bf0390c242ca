// A virtual call, which some releases of ptxas cannot give line information. Launch with one thread.
struct Shape {
    __device__ virtual int outline() const { return 0; }
};
struct Square : Shape {
    int side;
    __device__ Square(int side) : side{side} {}
    __device__ int outline() const override { return 4 * side; }
};
__device__ __noinline__ int outline_of(const Shape& shape) { return shape.outline(); }

__global__ void square_outline(int* out, int side) { *out = outline_of(Square(side)); }
