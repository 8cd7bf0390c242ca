// Grids, shared memory, barriers, warps, atomics and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "check.h"

namespace cg = cooperative_groups;

__device__ int value(int thread) { return int(noise(thread) % 2001) - 1000; }

__global__ void number_threads(unsigned* out) {
    const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] = block << 16 | thread;
    // Warps are made of consecutive threads, with x varying fastest.
    if (thread < 96) VERIFY(__shfl_sync(~0u, thread, 0), thread & ~31);
}

__device__ int from_neighbour(int own) {
    __shared__ int box[64];
    box[threadIdx.x] = own;
    __syncthreads();
    return box[threadIdx.x ^ 1];
}

__global__ void shared_memory() {
    struct Pair { char tag; double number; };
    __shared__ __align__(16) float tile[8][9], single;
    static __shared__ Pair pairs[64];
    extern __shared__ int first[];
    extern __shared__ unsigned char alias[];
    const int t = threadIdx.x, seed = blockIdx.x * 64;
    tile[t / 8][t % 8] = value(seed + t);
    pairs[t] = {char(t), 0.5 * value(seed + t)};
    first[t] = t + 256;
    if (t == 0) single = blockIdx.x;
    __syncthreads();
    VERIFY(tile[t % 8][t / 8], value(seed + t % 8 * 8 + t / 8));
    VERIFY(pairs[63 - t].number, 0.5 * value(seed + 63 - t));
    VERIFY(alias[4 * (63 - t)], 63 - t);
    VERIFY([=] { return single; }(), blockIdx.x);
    VERIFY(from_neighbour(seed + t), seed + (t ^ 1));
}

__global__ void barriers_after_early_returns() {
    const int t = threadIdx.x;
    VERIFY(__syncthreads_count(t % 3 == 0), 34);
    if (t >= 70) return;
    VERIFY(__syncthreads_count(t % 2), 35);
    VERIFY(__syncthreads_and(t < 70) != 0, true);
    VERIFY(__syncthreads_and(t != 69), 0);
    VERIFY(__syncthreads_or(t == 41) != 0, true);
    VERIFY(__syncthreads_or(t == 71), 0);
}

__global__ void shuffles() {
    const int t = threadIdx.x, lane = t % 32, own = value(t);
    for (int width = 2; width <= 32; width *= 4) {
        const int first = t / width * width, place = t - first;
        VERIFY(__shfl_sync(~0u, own, 37, width), value(first + 37 % width));
        VERIFY(__shfl_sync(~0u, own, place - 1, width), value(first + (place + width - 1) % width));
        VERIFY(__shfl_up_sync(~0u, own, 3, width), value(place >= 3 ? t - 3 : t));
        VERIFY(__shfl_down_sync(~0u, own, 3, width), value(place + 3 < width ? t + 3 : t));
        // A lane may read an earlier segment, but not a later one.
        VERIFY(__shfl_xor_sync(~0u, own, 9, width), value((t ^ 9) < first + width ? t ^ 9 : t));
    }
    VERIFY(__shfl_xor_sync(~0u, own * 1e100, 1), value(t ^ 1) * 1e100);
    VERIFY(__shfl_xor_sync(~0u, own * (1ll << 33), 2), value(t ^ 2) * (1ll << 33));
    if (lane % 2) VERIFY(__shfl_sync(0xaaaaaaaa, own, 31), value(t | 31));
    else VERIFY(__shfl_sync(0x55555555, own, 0), value(t & ~31));
}

__global__ void votes() {
    const int t = threadIdx.x, lane = t % 32, first = t - lane;
    unsigned positive = 0, same = 0, bits = 0;
    int sum = 0, least = 1000;
    for (int other = 0; other < 32; ++other) {
        const int v = value(first + other);
        positive |= unsigned(v > 0) << other;
        same |= unsigned(v % 3 == value(t) % 3) << other;
        if (other < 20) sum += v, least = min(least, v), bits ^= v;
    }
    VERIFY(__ballot_sync(~0u, value(t) > 0), positive);
    VERIFY(__any_sync(~0u, lane == 7) != 0, true);
    VERIFY(__all_sync(~0u, lane != 7), 0);
#if __CUDA_ARCH__ >= 700
    int agree;
    VERIFY(__match_any_sync(~0u, value(t) % 3), same);
    VERIFY(__match_all_sync(~0u, first, &agree), ~0u);
    VERIFY(__match_all_sync(~0u, lane, &agree) + agree, 0);
#endif
    if (lane >= 20) return;
    VERIFY(__ballot_sync(0xfffff, value(t) > 0), positive & 0xfffff);
    VERIFY(__ballot_sync(~0u, true), 0xfffff);
    VERIFY(__activemask() >> lane & 1, 1);
#if __CUDA_ARCH__ >= 800
    VERIFY(__reduce_add_sync(0xfffff, value(t)), sum);
    VERIFY(__reduce_min_sync(0xfffff, value(t)), least);
    VERIFY(__reduce_xor_sync(0xfffff, unsigned(value(t))), bits);
#endif
}

struct Totals {
    int sum, difference, least, most, exchanged, taken;
    unsigned ring_up, ring_down, all, any, odd;
    unsigned long long wide, squares;
    float real;
    double precise;
};

__global__ void atomics(Totals* totals) {
    __shared__ int local;
    const int t = blockIdx.x * blockDim.x + threadIdx.x, v = int(noise(t) % 2001) - 1000;
    if (threadIdx.x == 0) local = 0;
    __syncthreads();
    atomicAdd(&local, v);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&totals->sum, local);
    atomicSub(&totals->difference, v);
    atomicMin(&totals->least, v);
    atomicMax(&totals->most, v);
    atomicAdd(&totals->taken, atomicExch(&totals->exchanged, v));
    atomicInc(&totals->ring_up, 99);
    atomicDec(&totals->ring_down, 99);
    atomicOr(&totals->any, 1u << t % 20);
    atomicXor(&totals->odd, unsigned(v));
    atomicAdd(&totals->wide, 1ull << 33);
    atomicAdd(&totals->real, float(v));
    atomicAdd(&totals->precise, v * 0.25);
    for (unsigned long long seen = totals->squares, tried = ~seen; seen != tried;)
        tried = seen, seen = atomicCAS(&totals->squares, tried, tried + v * v);
}

// The last block to finish adds up what the others have published.
__global__ void last_block_sums(int* partial, unsigned* finished, int* total) {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        partial[blockIdx.x] = blockIdx.x * 3;
        __threadfence();
        is_last = atomicInc(finished, gridDim.x) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (is_last && threadIdx.x < gridDim.x) atomicAdd(total, partial[threadIdx.x]);
}

// Each block waits for the one after it, so they must all be resident at once.
__global__ void count_down(int* turn) {
    while (atomicAdd(turn, 0) != gridDim.x - 1 - blockIdx.x) {}
    atomicAdd(turn, 1);
}

__global__ void locked_sum(int* lock, volatile int* total) {
    for (bool done = false; !done;)
        if (atomicCAS(lock, 0, 1) == 0) {
            __threadfence();
            *total = *total + threadIdx.x;
            __threadfence();
            atomicExch(lock, 0);
            done = true;
        }
}

__device__ int group_sum(cg::thread_group group, int* scratch, int own) {
    for (int step = group.size() / 2; step; step /= 2) {
        scratch[group.thread_rank()] = own;
        group.sync();
        if (group.thread_rank() < step) own += scratch[group.thread_rank() + step];
        cg::sync(group);
    }
    return own;
}

__global__ void groups(int* counter) {
    __shared__ int scratch[64];
    const cg::thread_block block = cg::this_thread_block();
    const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    const auto tile = cg::tiled_partition<8>(warp);
    const int t = block.thread_rank(), first = t / 8 * 8;
    int sum = 0, before = 0, most = -1000;
    for (int other = first; other < first + 8; ++other)
        sum += value(other), before += other < t ? value(other) : 0, most = max(most, value(other));
    VERIFY(block.size() * 100 + block.group_index().x, 6400 + blockIdx.x);
    VERIFY(warp.meta_group_size() * 100 + warp.meta_group_rank(), 200 + t / 32);
    VERIFY(tile.meta_group_size() * 100 + tile.meta_group_rank(), 400 + t % 32 / 8);
    VERIFY(tile.shfl(t, 3), first + 3);
    VERIFY(tile.shfl_down(t, 5), t % 8 < 3 ? t + 5 : t);
    VERIFY(tile.shfl_up(t, 5), t % 8 >= 5 ? t - 5 : t);
    VERIFY(tile.shfl_xor(make_float2(0, t), 4).y, t ^ 4);
    VERIFY(tile.ballot(t % 4 == 1), 0x22);
    VERIFY(cg::reduce(tile, value(t), cg::plus<int>()), sum);
    VERIFY(cg::reduce(tile, value(t), cg::greater<int>()), most);
    VERIFY(cg::inclusive_scan(tile, value(t)), before + value(t));
    VERIFY(cg::exclusive_scan(tile, value(t)), before);
    const int by_tile = group_sum(cg::tiled_partition(block, 8), scratch + first, value(t));
    if (t == first) VERIFY(by_tile, sum);
    block.sync();
    const int by_block = group_sum(block, scratch, t);
    if (t == 0) VERIFY(by_block, 63 * 32);
    if (t % 3 == 0) {
        const cg::coalesced_group active = cg::coalesced_threads();
        if (active.thread_rank() == 0) atomicAdd(counter, active.size());
    }
}

__global__ void rotate_grid(int* cells, int rounds) {
    const cg::grid_group grid = cg::this_grid();
    const int t = grid.thread_rank(), size = grid.size();
    cells[t] = t;
    for (int round = 0; round < rounds; ++round) {
        grid.sync();
        const int next = cells[(t + 70) % size];
        grid.sync();
        cells[t] = next;
    }
}

__global__ void swap_in_clusters(int* cells) {
#if __CUDA_ARCH__ >= 900
    const cg::cluster_group cluster = cg::this_cluster();
    const int block = blockIdx.y * gridDim.x + blockIdx.x;
    VERIFY(cluster.num_blocks() * 10 + cluster.block_rank(), 40 + blockIdx.y % 2 * 2 + blockIdx.x % 2);
    if (threadIdx.x == 0) cells[block] = value(block);
    cluster.sync();
    VERIFY(cells[block ^ 1 ^ gridDim.x], value(block ^ 1 ^ gridDim.x));
#endif
}

void check_atomics() {
    Buffer<Totals> totals(1, 0);
    atomics<<<10, 123>>>(totals);
    int sum = 0, least = 0, most = 0, odd = 0, squares = 0;
    for (int t = 0; t < 1230; ++t) {
        const int v = int(noise(t) % 2001) - 1000;
        sum += v, least = min(least, v), most = max(most, v), odd ^= v, squares += v * v;
    }
    const Totals got = totals.read()[0];
    CHECK(got.sum, sum);
    CHECK(got.difference, -sum);
    CHECK(got.least, least);
    CHECK(got.most, most);
    CHECK(got.taken + got.exchanged, sum);
    CHECK(got.ring_up * 100 + got.ring_down, 3070);
    CHECK(got.any, 0xfffff);
    CHECK(got.odd, unsigned(odd));
    CHECK(got.wide, 1230ull << 33);
    CHECK(got.real, sum);
    CHECK(got.precise, sum * 0.25);
    CHECK(got.squares, squares);

    Buffer<int> partial(40), words(5, 0);
    last_block_sums<<<40, 64>>>(partial, reinterpret_cast<unsigned*>(words.data), words + 1);
    count_down<<<4, 1>>>(words + 2);
    locked_sum<<<3, 40>>>(words + 3, words + 4);
    CHECK(words.read() == std::vector<int>({40, 3 * 20 * 39, 4, 0, 3 * 20 * 39}), true);
}

void check_groups() {
    Buffer<int> counter(1, 0), cells(4 * 64);
    groups<<<2, 64>>>(counter);
    CHECK(counter.read()[0], 2 * 22);

    int rounds = 3;
    void* arguments[] = {&cells.data, &rounds};
    OK(cudaLaunchCooperativeKernel((void*)rotate_grid, 4, 64, arguments));
    const std::vector<int> rotated = cells.read();
    for (int t = 0; t < 256; ++t) CHECK(rotated[t], (t + 210) % 256);

    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, swap_in_clusters));
    if (attributes.ptxVersion < 90) return void(puts("clusters were not tried: they need compute capability 9.0"));
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 2, 1};
    const cudaLaunchConfig_t config = {dim3(4, 4), 40, 0, nullptr, &cluster, 1};
    OK(cudaLaunchKernelEx(&config, swap_in_clusters, cells.data));
}

int main() {
    Buffer<unsigned> numbers(24 * 105);
    number_threads<<<dim3(2, 3, 4), dim3(7, 5, 3)>>>(numbers);
    const std::vector<unsigned> got = numbers.read();
    for (unsigned n = 0; n < got.size(); ++n) CHECK(got[n], n / 105 << 16 | n % 105);
    shared_memory<<<5, 64, 256>>>();
    barriers_after_early_returns<<<3, 100>>>();
    shuffles<<<2, 96>>>();
    votes<<<2, 64>>>();
    check_atomics();
    check_groups();
    return verdict();
}
