#include <stddef.h>

double relax_openacc(const double* now, double* next, size_t size);
