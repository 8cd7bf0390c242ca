#pragma once
#include "nested/base.cuh"

__device__ int from_other_file(int x);
int host_helper();
