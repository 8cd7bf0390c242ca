// The parts of a cooperative group: their sizes, and their places among each other.
#include <cooperative_groups.h>

#include "check.h"

namespace cg = cooperative_groups;

// For a block of 48 threads, whose second warp is half full.
__global__ void short_tile() {
    const cg::thread_block block = cg::this_thread_block();
    const cg::thread_group tile = cg::tiled_partition(block, 32);
    VERIFY(tile.size(), threadIdx.x < 32 ? 32 : 16);
    VERIFY(tile.thread_rank(), threadIdx.x % 32);
    VERIFY(cg::tiled_partition(tile, 8).size(), 8);
    const auto fixed = cg::tiled_partition<32>(block);
    VERIFY(fixed.size() * 100 + fixed.meta_group_size() * 10 + fixed.meta_group_rank(), 3220 + threadIdx.x / 32);
}

__global__ void by_value() {
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    const unsigned lane = warp.thread_rank();
    const cg::coalesced_group side = cg::binary_partition(warp, lane < 5), whole = cg::binary_partition(warp, lane < 99);
    VERIFY(side.size() * 100 + side.meta_group_size() * 10 + side.meta_group_rank(), lane < 5 ? 521 : 2720);
    VERIFY(whole.size() * 100 + whole.meta_group_size() * 10 + whole.meta_group_rank(), 3210);

    const cg::coalesced_group tile = cg::tiled_partition(side, 8);
    VERIFY(tile.size(), lane < 5 ? 5 : lane < 29 ? 8 : 3);
    VERIFY(tile.meta_group_size() * 10 + tile.meta_group_rank(), lane < 5 ? 21 : 40 + (lane - 5) / 8);
#if __CUDA_ARCH__ >= 700
    const cg::coalesced_group part = cg::labeled_partition(warp, 9 - int(lane % 3));
    VERIFY(part.size() * 100 + part.meta_group_size() * 10 + part.meta_group_rank(), (lane % 3 < 2 ? 1130 : 1030) + lane % 3);
#endif
}

int main() {
    short_tile<<<1, 48>>>();
    by_value<<<1, 64>>>();
    return verdict();
}
