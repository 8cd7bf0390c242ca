// One Jacobi iteration with OpenACC: it writes the interior of `next`, and returns the largest change.
#include "laplace_openacc.h"

#include <math.h>

double relax_openacc(const double* restrict now, double* restrict next, size_t size) {
  double residual = 0;
#pragma acc parallel loop gang deviceptr(now, next) reduction(max : residual) copy(residual) vector_length(128)
  for (size_t y = 1; y < size - 1; y++) {
#pragma acc loop vector reduction(max : residual)
    for (size_t at = y * size + 1; at < y * size + size - 1; at++) {
      next[at] = 0.25 * (now[at + 1] + now[at - 1] + now[at - size] + now[at + size]);
      const double change = fabs(next[at] - now[at]);
      residual = change > residual ? change : residual;
    }
  }
  return residual;
}
