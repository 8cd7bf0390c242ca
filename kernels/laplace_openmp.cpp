// One Jacobi iteration with OpenMP: it writes the interior of `next`, and returns the largest change.
#include <cmath>
#include <cstddef>

double relax_openmp(const double* now, double* next, size_t size) {
  double residual = 0;
  // gcc gives each OpenMP thread a warp, and only `simd` uses its lanes.
#pragma omp target teams distribute parallel for is_device_ptr(now, next) reduction(max : residual) map(tofrom : residual)
  for (size_t y = 1; y < size - 1; y++) {
#pragma omp simd reduction(max : residual)
    for (size_t at = y * size + 1; at < y * size + size - 1; at++) {
      next[at] = 0.25 * (now[at + 1] + now[at - 1] + now[at - size] + now[at + size]);
      const double change = std::fabs(next[at] - now[at]);
      residual = change > residual ? change : residual;
    }
  }
  return residual;
}
