#include <stddef.h>

#ifdef __cplusplus
extern "C"
#endif
double relax_openacc(const double* now, double* next, size_t size);
