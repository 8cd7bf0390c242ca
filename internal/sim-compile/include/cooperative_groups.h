// Cooperative groups: grids, clusters, blocks, and groups of lanes within a warp.
#pragma once

extern "C" {
uint3 cudaSimClusterShape() noexcept;
bool cudaSimIsCooperative() noexcept;
}

namespace cooperative_groups {

namespace details {
using cuda_sim::Line;
using cuda_sim::Scope;
inline unsigned long long volume(dim3 shape) { return 1ull * shape.x * shape.y * shape.z; }
inline unsigned long long rank(dim3 index, dim3 shape) { return (1ull * index.z * shape.y + index.y) * shape.x + index.x; }
}  // namespace details

// Any group. It is the lanes in `mask_` of the caller's warp or, if there are none, all the threads of `scope_`.
class thread_group {
public:
    constexpr explicit thread_group(details::Scope scope, unsigned mask = 0) : scope_(scope), mask_(mask) {}

    void sync(details::Line at = {}) const {
        if (mask_) __syncwarp(mask_, at);
        else cudaSimBarrier(scope_, false, at);
    }
    unsigned long long num_threads() const {
        return mask_ ? __popc(mask_) : details::volume(blockDim) * details::volume(blocks());
    }
    unsigned long long thread_rank() const {
        if (mask_) return __popc(mask_ & ((1u << cuda_sim::lane()) - 1));
        return details::rank(block(), blocks()) * details::volume(blockDim) + cuda_sim::thread_rank();
    }
    unsigned long long size() const { return num_threads(); }

    // The lanes of the caller's tile, when this group is cut into tiles of `size`. The last tile may be short.
    unsigned tile_mask(unsigned size) const {
        const unsigned from_warp = details::volume(blockDim) - (cuda_sim::thread_rank() - cuda_sim::lane());
        unsigned tile = 0, lanes = mask_ ? mask_ : from_warp < 32 ? (1u << from_warp) - 1 : ~0u;
        const unsigned own = __popc(lanes & ((1u << cuda_sim::lane()) - 1)) / size;
        for (unsigned rank = 0; lanes; lanes &= lanes - 1, ++rank)
            if (rank / size == own) tile |= lanes & -lanes;
        return tile;
    }

protected:
    dim3 blocks() const {
        return scope_ == details::Scope::grid ? gridDim : scope_ == details::Scope::block ? dim3() : dim3(cudaSimClusterShape());
    }
    dim3 block() const {
        const dim3 shape = blocks();
        return {blockIdx.x % shape.x, blockIdx.y % shape.y, blockIdx.z % shape.z};
    }

    details::Scope scope_;
    unsigned mask_;
};

struct thread_block : thread_group {
    constexpr thread_block() : thread_group(details::Scope::block) {}
    static void sync(details::Line at = {}) { __syncthreads(at); }
    static unsigned thread_rank() { return cuda_sim::thread_rank(); }
    static unsigned num_threads() { return details::volume(blockDim); }
    static unsigned size() { return num_threads(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 dim_threads() { return blockDim; }
    static dim3 group_dim() { return blockDim; }
};

struct cluster_group : thread_group {
    constexpr cluster_group() : thread_group(details::Scope::cluster) {}
    unsigned thread_rank() const { return thread_group::thread_rank(); }
    unsigned num_threads() const { return thread_group::num_threads(); }
    unsigned size() const { return num_threads(); }
    unsigned block_rank() const { return details::rank(block(), blocks()); }
    unsigned num_blocks() const { return details::volume(blocks()); }
    dim3 block_index() const { return block(); }
    dim3 dim_blocks() const { return blocks(); }
};

struct grid_group : thread_group {
    constexpr grid_group() : thread_group(details::Scope::grid) {}
    static bool is_valid() { return cudaSimIsCooperative(); }
    static unsigned long long block_rank() { return details::rank(blockIdx, gridDim); }
    static unsigned long long num_blocks() { return details::volume(gridDim); }
    static dim3 block_index() { return blockIdx; }
    static dim3 dim_blocks() { return gridDim; }
    static dim3 group_dim() { return gridDim; }
};

// Lanes of one warp. Ranks and the bits of a ballot count the group's own lanes.
class coalesced_group : public thread_group {
public:
    explicit coalesced_group(unsigned mask, unsigned meta_rank = 0, unsigned meta_size = 1)
        : thread_group(details::Scope::block, mask), meta_rank_(meta_rank), meta_size_(meta_size) {}
    coalesced_group(const thread_group& parent, unsigned size, unsigned mask)
        : coalesced_group(mask, parent.thread_rank() / size, (parent.size() + size - 1) / size) {}

    unsigned thread_rank() const { return thread_group::thread_rank(); }
    unsigned num_threads() const { return __popc(mask_); }
    unsigned size() const { return num_threads(); }
    unsigned meta_group_rank() const { return meta_rank_; }
    unsigned meta_group_size() const { return meta_size_; }
    unsigned get_mask() const { return mask_; }

    template <class T>
    T shfl(T value, unsigned rank, details::Line at = {}) const {
        return cuda_sim::from_lane(mask_, value, __fns(mask_, 0, rank % size() + 1), at);
    }
    template <class T>
    T shfl_up(T value, unsigned by, details::Line at = {}) const { return from_or_own(value, thread_rank() - by, at); }
    template <class T>
    T shfl_down(T value, unsigned by, details::Line at = {}) const { return from_or_own(value, thread_rank() + by, at); }
    template <class T>
    T shfl_xor(T value, unsigned bits, details::Line at = {}) const { return from_or_own(value, thread_rank() ^ bits, at); }

    int any(int predicate, details::Line at = {}) const { return __any_sync(mask_, predicate, at); }
    int all(int predicate, details::Line at = {}) const { return __all_sync(mask_, predicate, at); }
    unsigned ballot(int predicate, details::Line at = {}) const { return ranks(__ballot_sync(mask_, predicate, at)); }
    template <class T>
    unsigned match_any(T value, details::Line at = {}) const { return ranks(__match_any_sync(mask_, value, at)); }
    template <class T>
    unsigned match_all(T value, int& same, details::Line at = {}) const {
        return ranks(__match_all_sync(mask_, value, &same, at));
    }

private:
    template <class T>
    T from_or_own(T value, unsigned rank, details::Line at) const { return shfl(value, rank < size() ? rank : thread_rank(), at); }

    unsigned ranks(unsigned lanes) const {
        unsigned result = 0;
        for (unsigned rest = mask_, rank = 0; rest; rest &= rest - 1, ++rank)
            if (lanes & rest & -rest) result |= 1u << rank;
        return result;
    }

    unsigned meta_rank_, meta_size_;
};

template <unsigned Size, class Parent = void>
struct thread_block_tile : coalesced_group {
    static_assert(Size <= 32, "the simulator does not model tiles of more than 32 threads");
    static_assert(Size && (Size & (Size - 1)) == 0, "a tile's size is a power of two");

    // Its size is `Size` even where the block ends within it.
    explicit thread_block_tile(const thread_group& parent)
        : coalesced_group(parent, Size, ~0u >> (32 - Size) << (cuda_sim::lane() & -Size)) {}
    template <class Other>
    thread_block_tile(const thread_block_tile<Size, Other>& other) : coalesced_group(other) {}
    static unsigned thread_rank() { return cuda_sim::lane() % Size; }
    static constexpr unsigned num_threads() { return Size; }
    static constexpr unsigned size() { return Size; }
};

inline thread_block this_thread_block() { return {}; }
inline cluster_group this_cluster() { return {}; }
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads(details::Line at = {}) { return coalesced_group(__activemask(at)); }
inline thread_block_tile<1> this_thread() { return thread_block_tile<1>(this_thread_block()); }

template <unsigned Size, class Parent>
inline thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) { return thread_block_tile<Size, Parent>(parent); }
inline coalesced_group tiled_partition(const thread_group& parent, unsigned size, details::Line at = {}) {
    if (size == 0 || size > 32 || size & (size - 1)) cudaSimRefuse("a tile's size must be 1, 2, 4, 8, 16 or 32", at);
    return {parent, size, parent.tile_mask(size)};
}
// A group that fits in one tile stays as it is, with its place among the parts of its own parent.
inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned size, details::Line at = {}) {
    const coalesced_group tile = tiled_partition(static_cast<const thread_group&>(parent), size, at);
    return parent.size() <= size ? parent : tile;
}

inline coalesced_group binary_partition(const coalesced_group& parent, bool side, details::Line at = {}) {
    const unsigned lanes = __match_any_sync(parent.get_mask(), side, at);
    return lanes == parent.get_mask() ? coalesced_group(lanes) : coalesced_group(lanes, side, 2);
}
// The parts are ranked by their first lanes.
template <class Label>
inline coalesced_group labeled_partition(const coalesced_group& parent, Label label, details::Line at = {}) {
    if constexpr (std::is_same<Label, bool>::value) return binary_partition(parent, label, at);
    const unsigned lanes = __match_any_sync(parent.get_mask(), label, at), first = lanes & -lanes;
    const unsigned firsts = __ballot_sync(parent.get_mask(), first == 1u << cuda_sim::lane(), at);
    return coalesced_group(lanes, __popc(firsts & (first - 1)), __popc(firsts));
}

inline void sync(const thread_group& group, details::Line at = {}) { group.sync(at); }
template <class Group>
inline auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group>
inline auto group_size(const Group& group) { return group.size(); }

}  // namespace cooperative_groups
