// Reductions over a group of lanes.
#pragma once

#include "scan.h"

namespace cooperative_groups {

template <class T, class Operation>
inline T reduce(const coalesced_group& group, T value, Operation operation, details::Line at = {}) {
    return group.shfl(inclusive_scan(group, value, operation, at), group.size() - 1, at);
}

}  // namespace cooperative_groups
