//! Carries the compiled C++ peers in `peers/` to the benchmark in `ratios/`.

// The peers call the CUDA runtime.
use cuda_sys as _;
