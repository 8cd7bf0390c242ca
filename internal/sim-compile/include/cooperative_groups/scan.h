// Prefix sums over a group of lanes, and the operations that scans and reductions take.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {

#define CUDA_SIM_OPERATION(name, result) \
    template <class T> \
    struct name { T operator()(T a, T b) const { return result; } };
CUDA_SIM_OPERATION(plus, a + b) CUDA_SIM_OPERATION(less, b < a ? b : a) CUDA_SIM_OPERATION(greater, a < b ? b : a)
CUDA_SIM_OPERATION(bit_and, a & b) CUDA_SIM_OPERATION(bit_or, a | b) CUDA_SIM_OPERATION(bit_xor, a ^ b)

template <class T, class Operation = plus<T>>
inline T inclusive_scan(const coalesced_group& group, T value, Operation operation = {}, details::Line at = {}) {
    for (unsigned by = 1; by < group.size(); by *= 2) {
        const T earlier = group.shfl_up(value, by, at);
        if (group.thread_rank() >= by) value = operation(value, earlier);
    }
    return value;
}

template <class T, class Operation = plus<T>>
inline T exclusive_scan(const coalesced_group& group, T value, Operation operation = {}, details::Line at = {}) {
    const T earlier = group.shfl_up(inclusive_scan(group, value, operation, at), 1, at);
    return group.thread_rank() ? earlier : T{};
}

}  // namespace cooperative_groups
